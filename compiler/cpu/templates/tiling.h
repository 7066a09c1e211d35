/* Cutting a convolution into Winograd tiles and blocks; see kernels/cpu/winograd.h. */
#ifndef HONE_CPU_TEMPLATES_TILING_H
#define HONE_CPU_TEMPLATES_TILING_H

#include "cpu/templates/toom_cook.h"
#include "cpu/templates/window.h"

typedef struct {
    /* With `patches`, a stride-1 convolution whose pixels are 2 x 2 patches of the true input. */
    Convolution convolution;
    bool patches;
    Algorithms algorithms[SPATIAL_AXES]; /* for Y and X */
    Sym tiles[SPATIAL_AXES];             /* in an image, along Y and X */

    /* The template's own choices. */
    Tile tile;
    Sym blocks;
    int64_t block_tiles; /* the most in a block */
    int64_t grain;       /* blocks hold multiples of this many tiles */
    double seconds;
} Tiling;

bool tiling_applies(const Problem *problem);

/* Tiles of up to `size` outputs each way. Returns false if a smaller size gives the same. */
bool tiling_start(Tiling *tiling, const Problem *problem, int size);

/* Of all images. */
Sym tiling_tile_count(const Tiling *tiling);
int64_t tiling_positions(const Tiling *tiling);
int64_t tiling_panels(const Tiling *tiling);

/* Of a full block's factors, and of its products for one panel. */
int64_t tiling_scratch_bytes(const Tiling *tiling);

/* Whether weights of this many bytes a panel had better bypass the last cache. */
bool tiling_reads_once(const Tiling *tiling, double weight_bytes);

/* The time of a call, from what one task's multiplications compute and the weights that they read. */
double tiling_seconds(const Tiling *tiling, double multiplying_cycles, double weight_bytes);

/* Writes the prelude of winograd.h but for the weights, and returns what it reads. For `scaled`, see
 * toom_cook.h. */
Uses tiling_define(Instance *instance, const Tiling *tiling, bool scaled);

/* Defines weights_at. */
Uses tiling_weights(Instance *instance, const Tiling *tiling);

void tiling_launch(Instance *instance, const Tiling *tiling, Uses reads);

#endif
