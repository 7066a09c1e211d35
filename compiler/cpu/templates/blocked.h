/* The blocking that matmul and direct convolution share; see kernels/cpu/blocked.h. */
#ifndef HONE_CPU_TEMPLATES_BLOCKED_H
#define HONE_CPU_TEMPLATES_BLOCKED_H

#include "cpu/templates/tile.h"

/* The width of a tile in vectors, the most tiles in a block, and the most steps in a chunk. */
enum { BLOCKED_VECTORS, BLOCKED_TILES, BLOCKED_STEPS };
#define BLOCKED_PARAMETERS                                                   \
    {                                                                        \
        PARAMETER("vectors", 1, 2, 3, 4), PARAMETER("tiles", 2, 8, 32, 128), \
            PARAMETER("steps", 128, 512, 2048)                               \
    }

/* A product of [batch][rows][taps][depth] and [batch][taps][depth][columns]. */
typedef struct {
    Sym batch, rows, columns, depth;
    int64_t taps;
    double tap_cycles; /* for each row, to find where a tap begins */
    double row_bytes;  /* of the left operand, for each row, not counting what rows share */
} Product;

typedef struct {
    const Problem *problem;
    Product product;
    Tile tile;
    int64_t block_rows;
    int64_t chunk; /* elements of each tap's depth */
    double seconds;
} Blocking;

/* Whether the bf16 dot product will do a product of this depth. */
bool blocked_uses_pairs(const Problem *problem, Sym depth);

/* The type in which the kernel reads the left operand. */
DType blocked_left_type(const Problem *problem, Sym depth);

/* Its `seconds` are INFINITY if the values are of no use. */
Blocking blocked_plan(const Problem *problem, const Product *product, const int *values);

/* Defines right_at, for a right operand that is seen as [batch][taps][depth][columns]. */
Uses blocked_right(Instance *instance, const Blocking *blocking, const Operand *right);

/* Finishes the prelude and launches. The result is seen as [batch][rows][columns]. */
void blocked_launch(Instance *instance, const Blocking *blocking, const Operand *result, Uses reads);

#endif
