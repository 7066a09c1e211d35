/* What a program takes and gives, and the checks that every call makes. */
#ifndef HONE_RUNTIME_INTERFACE_H
#define HONE_RUNTIME_INTERFACE_H

#include "graph/graph.h"

typedef struct {
    const char *name;
    Type type;     /* with its axes in the order that they have in memory */
    void *initial; /* an input's first value, in host memory, or NULL */
} Port;

typedef LIST(Port) PortList;

typedef struct {
    PortList inputs, outputs;
    const Graph *graph; /* for its size symbols and guards */
} Interface;

Interface interface_of_graph(Arena *arena, const Graph *graph);

/* Checks the inputs' types, sizes and the guards, and finds the value of each size symbol. It neither
 * allocates nor fails. */
bool interface_bind(const Interface *interface, const hone_tensor *inputs, int64_t *sizes, hone_error *error);

/* A port's type and sizes, with `initial` for data. NULL `sizes` stands for the hints. */
hone_tensor port_tensor(const Port *port, const int64_t *sizes);

/* Whether a tensor that the caller supplies for an output fits it. */
bool port_accepts(const Port *port, const hone_tensor *wanted, const hone_tensor *given, hone_error *error);

bool tensors_alike(const hone_tensor *a, const hone_tensor *b);

#endif
