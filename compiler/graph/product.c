/* One blocked matrix product serves both primitives.
 *
 * In each group of a convolution, the result's rows are the output channels, its columns are the
 * positions in all images, and each sum runs over the kernel's taps and the input channels. A batched
 * matrix product is the case of one image and one tap, with a group per matrix. A task computes one
 * block of the result: it widens a slab of terms from each operand, multiplies the slabs, and repeats. */
#include "graph/product.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "graph/elements.h"

enum {
    LANES = 4,
    TILE_ROWS = 6, /* twelve accumulators, which leave four of AVX2's registers for the operands */
    TILE_COLUMNS = 2 * LANES,
    BLOCK_ROWS = 22 * TILE_ROWS, /* just over 128, as channels often come in powers of two */
    BLOCK_COLUMNS = ELEMENT_RUN,
    SLAB_TERMS = 128,
    KEPT_TAPS = 128,
    ROW_LENGTH = BLOCK_COLUMNS + 8, /* an odd number of cache lines, so that rows fall in different sets */
    WORK_PER_THREAD = 1 << 20,      /* multiplications that repay starting one */
};

typedef struct {
    const Tensor *x, *w, *result;           /* [N, C, *], [K, C / groups, *] and [N, K, *] */
    int64_t x_group_stride, w_group_stride; /* the tensors' own strides hold only within a group */
    ConvGeometry geometry;
    int spatial;
    int64_t rows, positions, columns, channels, taps; /* of one group */
    int64_t row_blocks, task_count;
    atomic_llong next_task;
} Product;

typedef struct {
    int64_t group, first_row, first_column;
    int rows, columns;
} Block;

typedef struct {
    Product *product;
    pthread_t thread;
    /* For each column of the block, its image's offset and the corner of its window. */
    int64_t images[BLOCK_COLUMNS], corners[MAX_SPATIAL_AXES][BLOCK_COLUMNS];
    /* Where each tap lies in each column's first channel. Finding that would be most of the work of a
     * depthwise convolution, so it is kept for the next block with the same columns. */
    int64_t in_x[KEPT_TAPS][BLOCK_COLUMNS], columns_end;
    Scalar w_slab[SLAB_TERMS][BLOCK_ROWS], x_slab[SLAB_TERMS][ROW_LENGTH], sums[BLOCK_ROWS][ROW_LENGTH];
} Worker;

/* ---- Multiplying slabs ---- */

typedef double Vector
    __attribute__((vector_size(LANES * sizeof(double)), aligned(sizeof(double)), may_alias));

#ifdef __x86_64__
#define WIDEST_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

/* A tile that overhangs the block reads stale values, into sums that are never stored. */
WIDEST_VECTORS static void multiply_tile(Worker *worker, int row, int column, int terms)
{
    Vector tile[TILE_ROWS][2] = {0};
    for (int term = 0; term < terms; term++) {
        const Vector *x = (const Vector *)&worker->x_slab[term][column];
#pragma GCC unroll 8
        for (int i = 0; i < TILE_ROWS; i++) {
            double w = worker->w_slab[term][row + i].real;
            tile[i][0] += w * x[0];
            tile[i][1] += w * x[1];
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++) {
        Vector *sums = (Vector *)&worker->sums[row + i][column];
        sums[0] += tile[i][0];
        sums[1] += tile[i][1];
    }
}

static void multiply_reals(Worker *worker, const Block *block, int terms)
{
    for (int column = 0; column < block->columns; column += TILE_COLUMNS)
        for (int row = 0; row < block->rows; row += TILE_ROWS)
            multiply_tile(worker, row, column, terms);
}

static void multiply_integers(Worker *worker, const Block *block, int terms)
{
    for (int row = 0; row < block->rows; row++) {
        for (int term = 0; term < terms; term++) {
            uint64_t w = (uint64_t)worker->w_slab[term][row].integer;
            for (int column = 0; column < block->columns; column++) {
                int64_t *sum = &worker->sums[row][column].integer;
                *sum = (int64_t)((uint64_t)*sum + w * (uint64_t)worker->x_slab[term][column].integer);
            }
        }
    }
}

static void multiply(Worker *worker, const Block *block, int terms)
{
    if (dtype_is_float(worker->product->result->dtype))
        multiply_reals(worker, block, terms);
    else
        multiply_integers(worker, block, terms);
}

/* ---- One block ---- */

static void locate_windows(Worker *worker, const Block *block)
{
    const Product *product = worker->product;
    for (int column = 0; column < block->columns; column++) {
        int64_t rest = block->first_column + column;
        for (int i = product->spatial - 1; i >= 0; i--) {
            int64_t size = product->result->sizes[2 + i];
            worker->corners[i][column] =
                rest % size * product->geometry.step[i] - product->geometry.before[i];
            rest /= size;
        }
        worker->images[column] = rest * product->x->strides[0];
    }
}

static void locate_in_x(const Worker *worker, const Block *block, int64_t tap, int64_t *offsets)
{
    const Product *product = worker->product;
    memcpy(offsets, worker->images, (size_t)block->columns * sizeof *offsets);
    for (int i = product->spatial - 1; i >= 0; tap /= product->w->sizes[2 + i--]) {
        int64_t shift = tap % product->w->sizes[2 + i] * product->geometry.dilation[i];
        int64_t size = product->x->sizes[2 + i], stride = product->x->strides[2 + i];
        for (int column = 0; column < block->columns; column++) {
            int64_t at = worker->corners[i][column] + shift;
            bool inside = offsets[column] != NO_ELEMENT && at >= 0 && at < size;
            offsets[column] = inside ? offsets[column] + at * stride : NO_ELEMENT;
        }
    }
}

static void locate_in_w(const Tensor *w, const Block *block, int64_t tap, int64_t *offsets)
{
    int64_t within_row = 0;
    for (int axis = w->rank - 1; axis >= 2; tap /= w->sizes[axis--])
        within_row += tap % w->sizes[axis] * w->strides[axis];
    for (int row = 0; row < block->rows; row++)
        offsets[row] = (block->first_row + row) * w->strides[0] + within_row;
}

static void sum_block(Worker *worker, const Block *block)
{
    const Product *product = worker->product;
    const Tensor *x = product->x, *w = product->w;
    bool kept = worker->columns_end == block->first_column + block->columns && product->taps <= KEPT_TAPS;
    worker->columns_end = block->first_column + block->columns;
    if (!kept)
        locate_windows(worker, block);
    int terms = 0;
    for (int64_t tap = 0; tap < product->taps; tap++) {
        int64_t in_w[BLOCK_ROWS], *in_x = worker->in_x[tap % KEPT_TAPS];
        locate_in_w(w, block, tap, in_w);
        if (!kept)
            locate_in_x(worker, block, tap, in_x);
        for (int64_t channel = 0; channel < product->channels; channel++) {
            elements_pick(w, block->group * product->w_group_stride + channel * w->strides[1], in_w,
                          block->rows, worker->w_slab[terms]);
            elements_pick(x, block->group * product->x_group_stride + channel * x->strides[1], in_x,
                          block->columns, worker->x_slab[terms]);
            if (++terms == SLAB_TERMS) {
                multiply(worker, block, terms);
                terms = 0;
            }
        }
    }
    multiply(worker, block, terms);
}

static void store_block(const Worker *worker, const Block *block)
{
    const Product *product = worker->product;
    const Tensor *result = product->result;
    int64_t first_channel = block->group * product->rows + block->first_row;
    for (int64_t done = 0, run; done < block->columns; done += run) {
        int64_t column = block->first_column + done;
        int64_t image = column / product->positions, position = column % product->positions;
        run = MIN(block->columns - done, product->positions - position);
        for (int row = 0; row < block->rows; row++) {
            int64_t offset =
                image * result->strides[0] + (first_channel + row) * result->strides[1] + position;
            dtype_store(result->dtype, elements_at(result, offset), 1, run, &worker->sums[row][done]);
        }
    }
}

static void run_task(Worker *worker, int64_t task)
{
    const Product *product = worker->product;
    Block block = {.first_row = task % product->row_blocks * BLOCK_ROWS};
    task /= product->row_blocks;
    block.group = task % product->geometry.groups;
    block.first_column = task / product->geometry.groups * BLOCK_COLUMNS;
    block.rows = (int)MIN(BLOCK_ROWS, product->rows - block.first_row);
    block.columns = (int)MIN(BLOCK_COLUMNS, product->columns - block.first_column);

    for (int row = 0; row < block.rows; row++)
        memset(worker->sums[row], 0, (size_t)block.columns * sizeof(Scalar));
    sum_block(worker, &block);
    store_block(worker, &block);
}

/* ---- The whole product ---- */

static void *work(void *data)
{
    Worker *worker = data;
    for (int64_t task;
         (task = atomic_fetch_add(&worker->product->next_task, 1)) < worker->product->task_count;)
        run_task(worker, task);
    return NULL;
}

static void measure(Product *product)
{
    const Tensor *result = product->result;
    product->spatial = result->rank - 2;
    product->rows = result->sizes[1] / product->geometry.groups;
    product->channels = product->w->sizes[1];
    product->positions = product->taps = 1;
    for (int axis = 2; axis < result->rank; axis++) {
        product->positions *= result->sizes[axis];
        product->taps *= product->channels ? product->w->sizes[axis] : 0;
    }
    product->columns = result->sizes[0] * product->positions;
    product->row_blocks = (product->rows + BLOCK_ROWS - 1) / BLOCK_ROWS;
    int64_t column_blocks = (product->columns + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS;
    product->task_count = product->geometry.groups * product->row_blocks * column_blocks;
}

static void run_product(Arena *scratch, Product *product, int threads)
{
    measure(product);
    double multiplications =
        (double)tensor_count(product->result) * (double)(product->channels * product->taps);
    double worthwhile = MIN((double)product->task_count, multiplications / WORK_PER_THREAD);
    int count = (int)MAX(1, MIN(threads, worthwhile));
    Worker *workers = NEW_ARRAY(scratch, Worker, count);
    for (int i = 0; i < count; i++)
        workers[i].product = product;

    /* Nothing may fail from here on. The others take the tasks of a thread that does not start. */
    int started = 1;
    while (started < count && pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0)
        started++;
    work(&workers[0]);
    for (int i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);
}

void product_conv(Arena *scratch, const Tensor *x, const Tensor *w, const ConvGeometry *geometry,
                  const Tensor *result, int threads)
{
    Product product = {x,
                       w,
                       result,
                       .x_group_stride = w->sizes[1] * x->strides[1],
                       .w_group_stride = w->sizes[0] / geometry->groups * w->strides[0],
                       .geometry = *geometry};
    run_product(scratch, &product, threads);
}

void product_contract(Arena *scratch, const Tensor *a, const Tensor *b, const Tensor *result, int threads)
{
    int64_t batch = a->sizes[0], m = a->sizes[1], k = a->sizes[2], n = b->sizes[2];
    Tensor x = {b->data, b->dtype, 3, {1, batch * k, n}, {0, b->strides[1], b->strides[2]}};
    Tensor w = {a->data, a->dtype, 3, {batch * m, k, 1}, {a->strides[1], a->strides[2], 0}};
    Tensor image = tensor_dense(result->data, result->dtype, 3, (int64_t[]){1, batch * m, n});
    Product product = {&x,
                       &w,
                       &image,
                       .x_group_stride = b->strides[0],
                       .w_group_stride = a->strides[0],
                       .geometry = {.step = {1}, .dilation = {1}, .groups = batch}};
    run_product(scratch, &product, threads);
}
