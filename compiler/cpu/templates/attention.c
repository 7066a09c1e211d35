/* The descriptor of kernels/cpu/attention.c. */
#include "codegen/attention.h"

#include <math.h>

#include "cpu/templates/templates.h"
#include "cpu/templates/tile.h"

/* With fewer queries than this, packing the keys and values costs more than fusing saves. */
enum { FEWEST_QUERIES = 4, MOST_WIDTH = 1024 };

/* The parameters, and what follows from them. */
typedef struct {
    Tile tile;
    int64_t block_rows, parts;
    int64_t panel, key_span, value_span;
} Blocks;

static int64_t width_of(const Problem *problem, int operand)
{
    return sym_value(problem->operands[operand].sizes[HEADS_COLUMN]);
}

static bool applies(const Problem *problem)
{
    DType dtype = problem->operands[QUERY].dtype;
    return (dtype == HONE_F32 || dtype_is_half(dtype)) && attention_widths_fit(problem, MOST_WIDTH) &&
           attention_sizes(problem).queries >= FEWEST_QUERIES;
}

static Blocks blocks_of(const Problem *problem, const int *values)
{
    const Machine *machine = problem->machine;
    Tile tile = tile_of_width(machine, values[0]);
    int64_t queries = typical(problem->operands[QUERY].sizes[HEADS_ROW]),
            panel = (int64_t)values[0] * machine->lanes;
    if (tile.rows)
        tile.rows = (int)ceil_div(queries, ceil_div(queries, tile.rows));
    tile.heights = 1U << tile.rows;
    tile.pairs = machine->bf16_dot && problem->operands[QUERY].dtype == HONE_BF16;
    tile.right = tile.pairs ? HONE_BF16 : HONE_F32;
    return (Blocks){tile,
                    (int64_t)values[1] * tile.rows,
                    values[2],
                    panel,
                    ceil_div(width_of(problem, KEY), machine->lanes) * machine->lanes,
                    ceil_div(width_of(problem, VALUE), panel) * panel};
}

static double task_cycles(const Problem *problem, const Blocks *blocks)
{
    const Machine *machine = problem->machine;
    const double tile_overhead = 30, row_overhead = 30, exp_cycles = 6, packing_cycles = 5;
    AttentionSizes sizes = attention_sizes(problem);
    double panel = (double)blocks->panel, block_rows = (double)blocks->block_rows,
           step = blocks->tile.pairs ? 2 : 1;
    double seen = (attention_keys_seen(problem, 0) + attention_keys_seen(problem, sizes.queries - 1)) / 2;
    double key_panels = problem->at->diagonal.count ? seen / panel + 0.5 : ceil(seen / panel);
    double steps = (key_panels * sizes.key_width + (double)blocks->value_span / panel * seen) / step;
    double tile = steps * tile_step_cycles(&blocks->tile, blocks->tile.rows) +
                  2 * key_panels * tile_overhead +
                  blocks->tile.rows * (row_overhead + seen / machine->lanes * exp_cycles);

    double count = ceil(sizes.queries / block_rows / (double)blocks->parts);
    double tiles =
        fmin(count * block_rows, sizes.queries / (double)blocks->parts + block_rows / 2) / blocks->tile.rows;
    double width = (double)(blocks->key_span + blocks->value_span);
    double packed = seen * width * 4 / step, scores = block_rows * seen * 4;
    double fetching = count * (fetch_cycles(machine, packed, packed + scores) +
                               fetch_cycles(machine, 2 * scores, packed + scores) *
                                   (scores > (double)machine->l1_bytes / 2));
    return overlapped(tiles * tile, fetching) + sizes.keys * width / machine->lanes * packing_cycles;
}

static double cost(const Problem *problem, const int *values)
{
    Blocks blocks = blocks_of(problem, values);
    AttentionSizes sizes = attention_sizes(problem);
    double rows = (double)(blocks.block_rows * blocks.parts);
    bool is_least = values[1] == 1 && blocks.parts == 1;
    if (!blocks.tile.rows || (!is_least && rows >= 2 * sizes.queries) ||
        (blocks.parts > 1 && sizes.heads * (double)blocks.parts > 8 * problem->machine->info.threads))
        return INFINITY;
    return tasks_seconds(problem->machine, (int64_t)sizes.heads * blocks.parts,
                         task_cycles(problem, &blocks));
}

/* In the order of the kernel's Task. Rows of scores are an odd number of cache lines apart. */
static Sym define_scratch(Instance *instance, const Problem *problem, const Blocks *blocks)
{
    const int64_t line = LINE_BYTES / sizeof(float);
    Sym keys = problem->operands[KEY].sizes[HEADS_ROW];
    Sym span = sym_scale(sym_ceil_div(keys, sym_const(blocks->panel)), blocks->panel);
    Sym pitch = sym_offset(sym_scale(sym_ceil_div(span, sym_const(2 * line)), 2 * line), line);
    instance_define(instance, "KEYS_SPAN", span);
    instance_define(instance, "SCORE_PITCH", pitch);
    instance_define_int(instance, "KEY_SPAN", blocks->key_span);
    instance_define_int(instance, "VALUE_SPAN", blocks->value_span);
    Sym packed = sym_scale(span, (blocks->key_span + blocks->value_span) * dtype_bytes(blocks->tile.right));
    Sym row = sym_offset(pitch, blocks->panel + blocks->key_span);
    return sym_add(packed, sym_scale(row, blocks->block_rows * (int64_t)sizeof(float)));
}

static Uses provide_operands(Instance *instance, const Problem *problem)
{
    static const char *const HOOKS[][2] = {
        {"load_query", "query_at"}, {"load_key", "key_at"}, {"load_value", "value_at"}};
    const Operand *operands = problem->operands;
    bool prefetches = true;
    for (int i = QUERY; i <= VALUE; i++)
        prefetches &= operands[i].direct && operands[i].strides[HEADS_COLUMN] == sym_const(1);
    prefetches &= 3 * operand_bytes(&operands[QUERY]) > (double)problem->machine->l2_bytes;
    instance_define_int(instance, "PREFETCHES", prefetches);
    Uses reads = 0;
    for (int i = QUERY; i <= VALUE; i++) {
        reads |= instance_load_hook(instance, HOOKS[i][0], &operands[i], problem->machine->lanes);
        reads |= prefetches ? instance_address_hook(instance, HOOKS[i][1], &operands[i]) : 0;
    }
    return reads;
}

static void instantiate(Instance *instance, const Problem *problem, const int *values)
{
    Blocks blocks = blocks_of(problem, values);
    int lanes = problem->machine->lanes;
    tile_define(instance, &blocks.tile);
    instance_define_int(instance, "BLOCK_ROWS", blocks.block_rows);
    instance_define_int(instance, "PARTS", blocks.parts);
    Uses reads = attention_prelude(instance, problem, lanes);
    reads |= provide_operands(instance, problem);

    Sym heads = sym_product(problem->operands[QUERY].sizes, HEADS_ROW);
    Geometry geometry =
        tasks_geometry(problem->machine, sym_scale(heads, blocks.parts), cost(problem, values));
    geometry.scratch_bytes = define_scratch(instance, problem, &blocks);
    instance_launch(instance, "attend", &geometry, reads,
                    instance_store_hook(instance, "store", &problem->result, lanes));
}

const Template CPU_ATTENTION = {
    .name = "attention",
    .file = "cpu/attention.c",
    .parameters = {PARAMETER("vectors", 1, 2, 3, 4, 5), PARAMETER("tiles", 1, 2, 4, 8, 16),
                   PARAMETER("parts", 1, 2, 4, 8, 16)},
    .applies = applies,
    .cost = cost,
    .instantiate = instantiate,
    .attends = true,
};
