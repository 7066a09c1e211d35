/* One step per primitive: each draws operands, adds its node and bounds the result's error. */
#include "support/random_graph.h"

#include <math.h>

#include "support/random_arithmetic.h"

enum { MOST_OUTPUTS = 8 };

static void add_steps(Generator *g, int count);

/* ---- Views ---- */

/* Splits sizes into factors, and merges neighbouring factors again at other places. */
static void step_reshape(Generator *g)
{
    Item x = item_pick(g, false);
    Type type = item_type(g, x);
    Sym sizes[MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < type.rank; axis++) {
        int factor = roll(g, 1, 4);
        Sym part = sym_const(sym_divisor(type.sizes[axis]) % factor ? 1 : factor);
        Sym parts[] = {sym_div(type.sizes[axis], part), part};
        for (int i = 0; i < COUNT_OF(parts); i++) {
            if (rank && !one_in(g, sym_is(parts[i], 1) ? 6 : 2))
                sizes[rank - 1] = sym_mul(sizes[rank - 1], parts[i]);
            else
                sizes[rank++] = parts[i];
        }
    }
    item_keep(g, item_resize(g, OP_RESHAPE, x, sizes, rank));
}

static void step_permute(Generator *g)
{
    Item x = item_pick(g, false);
    int rank = item_type(g, x).rank;
    Sym axes[MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        int other = roll(g, 0, i);
        axes[i] = axes[other];
        axes[other] = sym_const(i);
    }
    item_keep(g, item_view(g, OP_PERMUTE, x, (Attributes){.axes = {axes, rank}}));
}

static void step_expand(Generator *g)
{
    Item x = item_pick(g, false);
    Type type = item_type(g, x);
    Sym sizes[MAX_RANK];
    int rank = type.rank + one_in(g, 2), added = roll(g, 0, type.rank);
    for (int axis = 0, old = 0; axis < rank; axis++)
        sizes[axis] = rank > type.rank && axis == added ? sym_const(1) : type.sizes[old++];
    if (rank > type.rank)
        x = item_resize(g, OP_RESHAPE, x, sizes, rank);
    for (int axis = 0; axis < rank; axis++)
        if (sym_is(sizes[axis], 1) && !one_in(g, 3))
            sizes[axis] = random_size(g);
    item_keep(g, item_resize(g, OP_EXPAND, x, sizes, rank));
}

static void step_slice(Generator *g)
{
    Item x = item_pick(g, false);
    Type type = item_type(g, x);
    Sym start[MAX_RANK], step[MAX_RANK], sizes[MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++) {
        Sym size = type.sizes[axis];
        bool whole = one_in(g, 2), backward = !whole && one_in(g, 3);
        int skipped = whole || largest(size) < 3 ? 0 : roll(g, 0, 2), stride = whole ? 1 : roll(g, 1, 3);
        start[axis] = backward ? sym_offset(size, -1 - skipped) : sym_const(skipped);
        step[axis] = sym_const(backward ? -stride : stride);
        sizes[axis] = sym_ceil_div(sym_max(sym_offset(size, -skipped), sym_const(0)), sym_const(stride));
    }
    Attributes at = {.start = {start, type.rank}, .step = {step, type.rank}, .sizes = {sizes, type.rank}};
    item_keep(g, item_view(g, OP_SLICE, x, at));
}

static Item pad(Generator *g, Item x, const Sym *before, const Sym *after)
{
    Type type = item_type(g, x);
    Attributes at = {.before = {before, type.rank},
                     .after = {after, type.rank},
                     .value = dice_scalar(&g->dice, type.dtype, g->options.special)};
    x.bound = fmax(x.bound, DICE_BOUND);
    return item_view(g, OP_PAD, x, at);
}

static void step_pad(Generator *g)
{
    Item x = item_pick(g, false);
    Sym before[MAX_RANK], after[MAX_RANK];
    for (int axis = 0; axis < item_type(g, x).rank; axis++) {
        int most = one_in(g, 2) ? 2 : 0;
        before[axis] = sym_const(roll(g, 0, most));
        after[axis] = sym_const(roll(g, 0, most));
    }
    item_keep(g, pad(g, x, before, after));
}

static void step_window(Generator *g)
{
    Item x = item_pick(g, false);
    Type type = item_type(g, x);
    Sym axes[2], sizes[2], step[2], dilation[2], before[MAX_RANK], after[MAX_RANK];
    int count = 0, padding = 0;
    for (int axis = 0; axis < type.rank; axis++) {
        before[axis] = after[axis] = sym_const(0);
        if (count == COUNT_OF(axes) || one_in(g, 2))
            continue;
        axes[count] = sym_const(axis);
        sizes[count] = sym_const(roll(g, 1, 3));
        step[count] = sym_const(roll(g, 1, 3));
        dilation[count] = sym_const(1 + one_in(g, 4));
        int missing = shortfall(type.sizes[axis], sizes[count], dilation[count]);
        after[axis] = sym_const(missing);
        padding += missing;
        count++;
    }
    Attributes at = {
        .axes = {axes, count}, .sizes = {sizes, count}, .step = {step, count}, .dilation = {dilation, count}};
    item_keep(g, item_view(g, OP_WINDOW, padding ? pad(g, x, before, after) : x, at));
}

/* ---- Moving data ---- */

/* Widens the bounds of `result` to cover `part`. */
static void cover(Item *result, Item part)
{
    result->bound = fmax(result->bound, part.bound);
    result->error = fmax(result->error, part.error);
}

static void step_concat(Generator *g)
{
    Item result = item_pick(g, false);
    if (!item_type(g, result).rank)
        result = item_resize(g, OP_RESHAPE, result, (Sym[]){sym_const(1)}, 1);
    Type type = item_type(g, result);
    Sym *sizes = COPY_ARRAY(g->arena, type.sizes, type.rank);
    Value parts[4] = {result.value};
    int axis = roll(g, 0, type.rank - 1), count = roll(g, 1, COUNT_OF(parts));
    for (int i = 1; i < count; i++) {
        sizes[axis] = one_in(g, 2) ? type.sizes[axis] : random_size(g);
        Item part = item_of_type(g, (Type){type.dtype, type.rank, sizes}, false);
        parts[i] = part.value;
        cover(&result, part);
    }
    result.value = graph_add(g->graph, OP_CONCAT, parts, count, &(Attributes){.axis = axis});
    item_keep(g, result);
}

static Item iota(Generator *g, Sym size)
{
    return (Item){graph_add(g->graph, OP_IOTA, NULL, 0, &(Attributes){.sizes = {&size, 1}})};
}

static Item size_item(Generator *g, Sym size)
{
    return (Item){graph_add(g->graph, OP_SIZE, NULL, 0, &(Attributes){.sizes = {&size, 1}})};
}

/* Mostly inside the axis, and sometimes anywhere at all. */
static Item random_index(Generator *g, Type type, Sym size)
{
    Item index = item_of_type(g, type, true);
    if (one_in(g, 8))
        return index;
    index = item_binary(g, SCALAR_REM, index, item_spread(g, size_item(g, size), type));
    return item_view(g, OP_MAP, index, (Attributes){.scalar = SCALAR_ABS});
}

/* Each element's position along one axis. */
static Item positions(Generator *g, Type type, int along)
{
    Sym sizes[MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++)
        sizes[axis] = axis == along ? type.sizes[axis] : sym_const(1);
    Item column = item_resize(g, OP_RESHAPE, iota(g, type.sizes[along]), sizes, type.rank);
    return item_resize(g, OP_EXPAND, column, type.sizes, type.rank);
}

/* Axes are either indexed at random, or kept as they are. */
static void step_gather(Generator *g)
{
    Item x = item_pick(g, false);
    Type type = item_type(g, x);
    Sym sizes[MAX_RANK];
    bool kept[MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++) {
        kept[axis] = one_in(g, 2);
        sizes[axis] = kept[axis] ? type.sizes[axis] : sym_const(roll(g, 1, 5));
    }
    Type index_type = {HONE_I64, type.rank, sizes};
    Value operands[1 + MAX_RANK] = {x.value};
    for (int axis = 0; axis < type.rank; axis++)
        operands[1 + axis] =
            (kept[axis] ? positions(g, index_type, axis) : random_index(g, index_type, type.sizes[axis]))
                .value;
    item_keep(g, (Item){graph_add(g->graph, OP_GATHER, operands, 1 + type.rank, NULL), x.bound, x.error});
}

static void step_copy(Generator *g)
{
    item_keep(g, item_view(g, OP_COPY, item_pick(g, false), (Attributes){0}));
}

static void step_source(Generator *g)
{
    Sym sizes[4];
    int rank = roll(g, 0, COUNT_OF(sizes));
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = random_size(g);
    if (one_in(g, 3))
        item_keep(g, (rank ? iota : size_item)(g, random_size(g)));
    else
        item_keep(g, item_of_type(g, (Type){random_dtype(g, TAKES_ANY), rank, sizes}, false));
}

/* ---- Control ---- */

static Item random_condition(Generator *g)
{
    return item_of_type(g, (Type){HONE_BOOL}, true);
}

static void step_assert(Generator *g)
{
    Item condition = random_condition(g);
    Item opposite = item_view(g, OP_MAP, condition, (Attributes){.scalar = SCALAR_NOT});
    Value operands[] = {item_binary(g, SCALAR_OR, condition, opposite).value,
                        item_of_type(g, (Type){HONE_I64}, true).value};
    graph_add(g->graph, OP_ASSERT, operands, 2, &(Attributes){.text = "a tautology failed at {}"});
}

/* A sum over a length that depends on data. Only the sum is stocked, as no input may have that size. */
static void step_item(Generator *g)
{
    Type scalar = {HONE_I64};
    Item number = item_of_type(g, scalar, true);
    Item length = item_binary(g, SCALAR_AND, number, item_uniform(g, scalar, 31));
    Item terms = iota(g, graph_add_item(g->graph, length.value, (Interval){0, 31}, 8));
    terms = item_binary(g, SCALAR_MUL, terms, item_spread(g, number, item_type(g, terms)));
    item_keep(g, item_view(g, OP_REDUCE, terms,
                           (Attributes){.reducer = REDUCE_SUM, .axes = {(Sym[]){sym_const(0)}, 1}}));
}

/* The first region chooses the results' types, and a second one follows it. */
static const Region *random_region(Generator *g, Item *results, int count)
{
    int stocked = g->stock.count;
    graph_open_region(g->graph);
    add_steps(g, roll(g, 0, 3));
    Value values[2];
    for (int i = 0; i < count; i++) {
        Item item = results[i].value ? item_of_type(g, item_type(g, results[i]), false) : item_pick(g, false);
        values[i] = results[i].value = item.value;
        cover(&results[i], item);
    }
    g->stock.count = stocked;
    return graph_close_region(g->graph, values, count);
}

static void step_regions(Generator *g)
{
    bool branches = one_in(g, 2);
    Value condition = branches ? random_condition(g).value : 0;
    Item results[2] = {0};
    int count = 1 + one_in(g, 2);
    const Region *regions[MAX_REGIONS] = {random_region(g, results, count)};
    if (branches)
        regions[1] = random_region(g, results, count);
    Value first = graph_add_with_regions(g->graph, branches ? OP_COND : OP_CALL, &condition, branches,
                                         &(Attributes){.text = "part"}, regions);
    for (int i = 0; i < count; i++)
        item_keep(g, (Item){first + (Value)i, results[i].bound, results[i].error});
}

/* ---- Graphs and calls ---- */

static void add_steps(Generator *g, int count)
{
    enum { CONTROL_STEPS = 3 }; /* they come last */
    static Step *const STEPS[] = {
        step_map,     step_map,      step_map,     step_map,     step_map,     step_map,
        step_map,     step_map,      step_cast,    step_neutral, step_reduce,  step_reduce,
        step_conv,    step_contract, step_reshape, step_reshape, step_permute, step_permute,
        step_expand,  step_slice,    step_pad,     step_window,  step_concat,  step_gather,
        step_ordered, step_copy,     step_source,  step_item,    step_assert,  step_regions,
    };
    for (int i = 0; i < count; i++)
        STEPS[roll(g, 0, COUNT_OF(STEPS) - 1 - (g->options.straight ? CONTROL_STEPS : 0))](g);
}

static void add_first_input(Generator *g)
{
    Sym sizes[4];
    int rank = 0;
    if (g->options.symbolic) {
        sizes[rank++] = sym_size(g->graph->pool, "n", (Interval){0, 6}, 3);
        sizes[rank++] = sym_size(g->graph->pool, "m", (Interval){1, 19}, 8);
    }
    for (int wanted = roll(g, 1, COUNT_OF(sizes)); rank < wanted; rank++)
        sizes[rank] = sym_const(roll(g, 1, rank == wanted - 1 ? 21 : 7));
    item_keep(g, item_input(g, (Type){random_dtype(g, TAKES_NUMBER), rank, sizes}));
}

RandomGraph random_graph(Arena *arena, RandomGraphOptions options)
{
    Graph *graph = graph_create(arena, sym_pool_create(arena));
    Generator g = {arena, graph, options, dice_seeded(options.seed)};
    add_first_input(&g);
    add_steps(&g, options.steps);

    double *tolerances = NEW_ARRAY(arena, double, MOST_OUTPUTS);
    for (int i = g.stock.count - 1, count = 0; i >= 0 && count < MOST_OUTPUTS; i--) {
        Item item = g.stock.items[i];
        if (count == 0 || !item.used || one_in(&g, 8)) {
            graph_add_output(graph, arena_printf(arena, "output_%d", count), item.value);
            tolerances[count++] = item.error;
        }
    }
    return (RandomGraph){options, graph, tolerances};
}

RandomCall random_call(Arena *arena, const RandomGraph *random, uint64_t seed)
{
    const Graph *graph = random->graph;
    Dice dice = dice_seeded(~seed);
    Syms symbols = sym_pool_sizes(graph->pool);
    int64_t *sizes = NEW_ARRAY(arena, int64_t, symbols.count);
    for (int i = 0; i < symbols.count; i++)
        sizes[i] = dice_between(&dice, (int)sym_bounds(symbols.items[i]).low, (int)largest(symbols.items[i]));

    Tensor *inputs = NEW_ARRAY(arena, Tensor, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        Type type = graph_type(graph, graph->inputs.items[i]);
        int64_t known[MAX_RANK];
        for (int axis = 0; axis < type.rank; axis++)
            known[axis] = sym_evaluate(type.sizes[axis], sizes);
        inputs[i] = dice_tensor(&dice, arena, type.dtype, type.rank, known, random->options.special);
    }
    return (RandomCall){sizes, inputs};
}

const Tensor *random_call_outputs(Arena *arena, const Graph *graph, RandomCall call)
{
    int count = graph->body->results.count;
    Binding *given = NEW_ARRAY(arena, Binding, graph->inputs.count),
            *wanted = NEW_ARRAY(arena, Binding, count);
    for (int i = 0; i < graph->inputs.count; i++)
        given[i] = (Binding){graph->inputs.items[i], call.inputs[i]};
    for (int i = 0; i < count; i++)
        wanted[i].value = graph->body->results.items[i];
    graph_interpret(
        arena, graph,
        &(Interpretation){call.sizes, given, graph->inputs.count, wanted, count, .effects = true});
    Tensor *outputs = NEW_ARRAY(arena, Tensor, count);
    for (int i = 0; i < count; i++)
        outputs[i] = wanted[i].tensor;
    return outputs;
}
