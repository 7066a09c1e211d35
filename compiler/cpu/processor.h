/* What this processor is and can do, and the architectures that code can be generated for. */
#ifndef HONE_CPU_PROCESSOR_H
#define HONE_CPU_PROCESSOR_H

#include "base/arena.h"
#include "codegen/machine.h"

typedef struct {
    const char *name;
    int lanes, registers;
    bool (*is_present)(void);
    const char *const *flags; /* for the C compiler, up to a NULL */
} Architecture;

/* The best that this processor has if `name` is NULL. Fails for an unknown name. */
const Architecture *processor_architecture(const char *name);

/* Fills in all but the compiler and the threads. Only a `native` machine has optional extensions. */
Machine processor_describe(Arena *arena, const Architecture *architecture, bool native);

/* The cores that this process may keep busy, going by its affinity mask and its cgroups' quotas. */
int processor_count_cores(Arena *arena);

/* The tightest CPU quota, in cores, of the cgroups that a file like /proc/self/cgroup lists and of their
 * ancestors, under the mount point `root`. INFINITY if there is none. */
double processor_quota(Arena *arena, const char *membership_path, const char *root);

#endif
