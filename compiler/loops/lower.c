/* Graph to Loops. It decides nothing: each node that computes becomes a stage, and each view becomes
 * the coordinates at which its users load. */
#include <assert.h>

#include "graph/primitives.h"
#include "loops/loops.h"

/* A chain of views may make an index this tangled before it becomes a stage of its own. */
enum { MAX_VIEW_DIVISIONS = 24 };

typedef struct {
    Arena *arena;
    const Graph *graph;
    Loops *loops;
    ExprPool *pool;
    const Expr **elements; /* by value: its element, over its own axes */
    Stage **stages;        /* by value: the stage that holds exactly it, if one does */
    const Branch *branch;
    int epoch;
} Lowering;

void loops_axes(ExprPool *pool, const Sym *sizes, int rank, Sym *axes)
{
    for (int i = 0; i < rank; i++)
        axes[i] = sym_is(sizes[i], 0) ? sym_const(0) : sym_axis(pool->syms, i, sizes[i]);
}

const Expr *array_padded(ExprPool *pool, Array array, const Sym *coordinates, Scalar fill)
{
    const Expr *element = expr_at(pool, array.element, coordinates, array.type.rank, true);
    const Expr *inside = expr_constant(pool, HONE_BOOL, (Scalar){.integer = 1});
    for (int i = 0; i < array.type.rank; i++)
        inside =
            expr_binary(pool, SCALAR_AND, inside, expr_inside(pool, coordinates[i], array.type.sizes[i]));
    return expr_select(pool, inside, element, expr_constant(pool, array.type.dtype, fill));
}

static Array array_of(const Lowering *lowering, Value value)
{
    return (Array){graph_type(lowering->graph, value), lowering->elements[value]};
}

static const Expr *element_at(const Lowering *lowering, Value value, const Sym *coordinates, bool may_stray)
{
    Array array = array_of(lowering, value);
    return expr_at(lowering->pool, array.element, coordinates, array.type.rank, may_stray);
}

/* Records what a stage reads, and so whether it is constant. */
static void link_reads(Lowering *lowering, Stage *stage, const Expr *root)
{
    stage->constant &= !root->dynamic;
    ExprList nodes = expr_collect(lowering->arena, &root, 1);
    LIST_EACH (node, nodes) {
        if ((*node)->kind != EXPR_LOAD)
            continue;
        Stage *source = lowering->loops->stages.items[(*node)->stage->id];
        if (source->users.count && source->users.items[source->users.count - 1] == stage)
            continue;
        LIST_PUSH(lowering->arena, source->users, stage);
        LIST_PUSH(lowering->arena, stage->reads, source);
        stage->constant &= source->constant;
    }
}

static bool is_static(Type type)
{
    for (int i = 0; i < type.rank; i++)
        if (!sym_is_const(type.sizes[i]))
            return false;
    return true;
}

static Stage *add_stage(Lowering *lowering, StageKind kind, Value value)
{
    Stage *stage = NEW(lowering->arena, Stage);
    Type type = graph_type(lowering->graph, value);
    *stage = (Stage){.kind = kind,
                     .id = lowering->loops->stages.count,
                     .type = type,
                     .constant = kind != STAGE_INPUT && is_static(type),
                     .branch = lowering->branch,
                     .epoch = lowering->epoch,
                     .deadline = NO_DEADLINE,
                     .value = value,
                     .node = graph_node(lowering->graph, value)};
    LIST_PUSH(lowering->arena, lowering->loops->stages, stage);
    return stage;
}

static Stage *add_computed(Lowering *lowering, Value value, const Expr *body)
{
    Stage *stage = add_stage(lowering, STAGE_COMPUTED, value);
    stage->body = body;
    link_reads(lowering, stage, body);
    return stage;
}

/* Makes the stage what later nodes see of its value. */
static void publish(Lowering *lowering, Stage *stage)
{
    Sym axes[MAX_RANK];
    loops_axes(lowering->pool, stage->type.sizes, stage->type.rank, axes);
    lowering->elements[stage->value] = expr_load(lowering->pool, stage, axes, 0);
    lowering->stages[stage->value] = stage;
    if (stage->constant)
        stage->branch = NULL;
}

/* A stage of its own for something that is read from outside the kernels. */
static Stage *expose(Lowering *lowering, Value value)
{
    Stage *stage = lowering->stages[value];
    if (!stage || stage->kind == STAGE_INPUT || stage->constant || stage->exposed) {
        stage = add_computed(lowering, value, lowering->elements[value]);
        stage->constant = false;
    }
    stage->exposed = true;
    return stage;
}

/* Exposed stages are row-major, so an output's memory can hold whatever was only reshaped to make it, if
 * its sizes are known by then. */
static Value beneath_reshapes(const Lowering *lowering, Value value)
{
    Value source = value;
    while (!lowering->stages[source] && graph_node(lowering->graph, source)->op == OP_RESHAPE)
        source = graph_node(lowering->graph, source)->operands[0];
    Type type = graph_type(lowering->graph, value);
    const Stage *stage = lowering->stages[source];
    return stage && stage->epoch >= syms_epoch(type.sizes, type.rank) ? source : value;
}

/* ---- Views ---- */

static void view_coordinates(const Node *node, Type from, Type to, const Sym *axes, Sym *coordinates)
{
    const Attributes *at = &node->at;
    if (node->op == OP_RESHAPE) {
        sym_unflatten(sym_flatten(axes, to.sizes, to.rank), from.sizes, from.rank, coordinates);
        return;
    }
    for (int i = 0; i < from.rank; i++) {
        if (node->op == OP_PERMUTE)
            coordinates[sym_value(at->axes.items[i])] = axes[i];
        else if (node->op == OP_EXPAND)
            coordinates[i] = sym_is(from.sizes[i], 1) ? sym_const(0) : axes[i];
        else if (node->op == OP_SLICE)
            coordinates[i] = sym_add(at->start.items[i], sym_mul(at->step.items[i], axes[i]));
        else
            coordinates[i] = axes[i];
    }
    for (int k = 0; node->op == OP_WINDOW && k < at->axes.count; k++) {
        int64_t axis = sym_value(at->axes.items[k]);
        coordinates[axis] = sym_add(sym_mul(at->step.items[k], axes[axis]),
                                    sym_mul(at->dilation.items[k], axes[from.rank + k]));
    }
}

static void lower_view(Lowering *lowering, const Node *node, const Sym *axes)
{
    Type from = graph_type(lowering->graph, node->operands[0]);
    Sym coordinates[MAX_RANK];
    view_coordinates(node, from, graph_type(lowering->graph, node->result), axes, coordinates);
    const Expr *element = element_at(lowering, node->operands[0], coordinates, false);
    int divisions = 0;
    LIST_EACH (sym, element->syms)
        divisions += sym_division_count(*sym);
    if (divisions > MAX_VIEW_DIVISIONS)
        publish(lowering, add_computed(lowering, node->result, element));
    else
        lowering->elements[node->result] = element;
}

/* ---- Nodes that compute ---- */

static const Expr *lower_pad(Lowering *lowering, const Node *node, Type type, const Sym *axes)
{
    Sym coordinates[MAX_RANK];
    for (int i = 0; i < type.rank; i++)
        coordinates[i] = sym_sub(axes[i], node->at.before.items[i]);
    return array_padded(lowering->pool, array_of(lowering, node->operands[0]), coordinates, node->at.value);
}

/* A balanced tree of selections among the parts, which lie side by side along `axis`. */
static const Expr *select_part(ExprPool *pool, Stage *const *parts, int count, const Sym *axes, int axis)
{
    if (count == 1) {
        Sym coordinates[MAX_RANK];
        for (int i = 0; i < parts[0]->type.rank; i++)
            coordinates[i] = i == axis ? sym_sub(axes[i], parts[0]->start) : axes[i];
        return expr_load(pool, parts[0], coordinates, AXIS_BIT(axis));
    }
    int half = count / 2;
    const Expr *before = select_part(pool, parts, half, axes, axis);
    const Expr *after = select_part(pool, parts + half, count - half, axes, axis);
    return expr_select(pool, expr_inside(pool, axes[axis], parts[half]->start), before, after);
}

static void lower_concat(Lowering *lowering, const Node *node, const Sym *axes)
{
    Stage **parts = NEW_ARRAY(lowering->arena, Stage *, node->operand_count);
    Sym start = sym_const(0);
    for (int i = 0; i < node->operand_count; i++) {
        parts[i] = add_computed(lowering, node->operands[i], lowering->elements[node->operands[i]]);
        parts[i]->start = start;
        start = sym_add(start, parts[i]->type.sizes[node->at.axis]);
    }
    Stage *whole = add_computed(lowering, node->result,
                                select_part(lowering->pool, parts, node->operand_count, axes, node->at.axis));
    publish(lowering, whole);
    for (int i = 0; i < node->operand_count; i++) {
        parts[i]->whole = whole;
        parts[i]->constant = whole->constant;
        parts[i]->branch = whole->branch;
    }
}

static void lower_copy(Lowering *lowering, const Node *node)
{
    Stage *stage = add_computed(lowering, node->result, lowering->elements[node->operands[0]]);
    stage->is_copy = true;
    stage->deadline = lowering->loops->stages.count;
    publish(lowering, stage);
}

static const Expr *lower_gather(Lowering *lowering, const Node *node)
{
    Sym coordinates[MAX_RANK];
    for (int i = 1; i < node->operand_count; i++)
        coordinates[i - 1] = expr_as_sym(lowering->pool, lowering->elements[node->operands[i]]);
    return array_padded(lowering->pool, array_of(lowering, node->operands[0]), coordinates, (Scalar){0});
}

static const Expr *lower_map(Lowering *lowering, const Node *node, DType dtype)
{
    const Expr *args[MAX_ARITY] = {0};
    for (int i = 0; i < node->operand_count; i++)
        args[i] = lowering->elements[node->operands[i]];
    return expr_map(lowering->pool, node->at.scalar, dtype, args);
}

static const Expr *lower_reduce(Lowering *lowering, const Node *node, int member, const Sym *axes)
{
    Type from = graph_type(lowering->graph, node->operands[member]);
    Sym coordinates[MAX_RANK], reduced[MAX_RANK];
    int count = 0;
    for (int i = 0; i < from.rank; i++) {
        if (count == node->at.axes.count || !sym_is(node->at.axes.items[count], i)) {
            coordinates[i] = axes[i - count];
            continue;
        }
        if (sym_is(from.sizes[i], 0))
            return expr_constant(lowering->pool, from.dtype,
                                 reducer_identity(node->at.reducer, member, from.dtype));
        coordinates[i] = reduced[count] =
            sym_axis(lowering->pool->syms, FIRST_REDUCTION_SLOT + count, from.sizes[i]);
        count++;
    }
    const Expr *tuple[MAX_TUPLE];
    for (int i = 0; i < node->operand_count; i++)
        tuple[i] = element_at(lowering, node->operands[i], coordinates, false);
    return expr_reduce(lowering->pool, node->at.reducer, member, (Syms){reduced, count}, tuple);
}

static void lower_product(Lowering *lowering, const Node *node)
{
    Stage *stage = add_stage(lowering, STAGE_PRODUCT, node->result);
    for (int i = 0; i < node->operand_count; i++) {
        stage->operands[i] = array_of(lowering, node->operands[i]);
        stage->constant &= is_static(stage->operands[i].type);
        link_reads(lowering, stage, stage->operands[i].element);
    }
    publish(lowering, stage);
}

/* ---- Control ---- */

static void lower_region(Lowering *lowering, const Region *region);

static void lower_check(Lowering *lowering, const Node *node)
{
    Check check = {expose(lowering, node->operands[0]), .text = node->at.text, .branch = lowering->branch,
                   .epoch = lowering->epoch, .size = node->op == OP_ITEM ? node->at.sizes.items[0] : NULL};
    for (int i = 1; i < node->operand_count; i++)
        LIST_PUSH(lowering->arena, check.details, expose(lowering, node->operands[i]));
    LIST_PUSH(lowering->arena, lowering->loops->checks, check);
}

static void read_now(const Loops *loops, const Stage *exposed)
{
    Stage *stage = (Stage *)exposed; /* lowering made it */
    stage->deadline = MIN(stage->deadline, loops->stages.count);
}

/* An item ends the epoch, so the assertions before it are made first. */
static void lower_item(Lowering *lowering, const Node *node)
{
    Loops *loops = lowering->loops;
    lower_check(lowering, node);
    for (int i = loops->checks.count - 1; i >= 0 && loops->checks.items[i].epoch == lowering->epoch; i--) {
        read_now(loops, loops->checks.items[i].condition);
        LIST_EACH (detail, loops->checks.items[i].details)
            read_now(loops, *detail);
    }
    lowering->epoch = sym_epoch(node->at.sizes.items[0]);
}

/* Only a call that takes the branch knows the sizes that it reads, so no view that may use them leaves it. */
static void lower_branch(Lowering *lowering, const Region *region)
{
    int epoch = lowering->epoch;
    lower_region(lowering, region);
    LIST_EACH (result, region->results)
        if (lowering->epoch != epoch && !lowering->stages[*result] &&
            lowering->graph->values.items[*result].region == region)
            publish(lowering, add_computed(lowering, *result, lowering->elements[*result]));
}

/* Each result selects between the branches' own. What the other branch never wrote is read and dropped. */
static void lower_cond(Lowering *lowering, const Node *node)
{
    Stage *predicate = expose(lowering, node->operands[0]);
    read_now(lowering->loops, predicate);
    const Branch *outer = lowering->branch;
    for (int i = 0; i < 2; i++) {
        Branch branch = {outer, predicate, i == 0};
        lowering->branch = COPY_ARRAY(lowering->arena, &branch, 1);
        lower_branch(lowering, node->regions[i]);
    }
    lowering->branch = outer;
    for (int i = 0; i < node->result_count; i++) {
        const Expr *body = expr_select(lowering->pool, lowering->elements[node->operands[0]],
                                       lowering->elements[node->regions[0]->results.items[i]],
                                       lowering->elements[node->regions[1]->results.items[i]]);
        publish(lowering, add_computed(lowering, node->result + (Value)i, body));
    }
}

/* ---- The walk ---- */

static bool is_empty(Type type)
{
    return sym_is(type_count(type), 0);
}

/* Whether it is a product or a scatter with nothing to combine. */
static bool combines_nothing(const Graph *graph, const Node *node)
{
    if (node->op != OP_CONTRACT && node->op != OP_CONV && node->op != OP_SCATTER)
        return false;
    return is_empty(graph_type(graph, node->operands[0])) || is_empty(graph_type(graph, node->operands[1]));
}

static void lower_result(Lowering *lowering, const Node *node, int member)
{
    ExprPool *pool = lowering->pool;
    Value value = node->result + (Value)member;
    Type type = graph_type(lowering->graph, value);
    Sym axes[MAX_RANK] = {0};
    loops_axes(pool, type.sizes, type.rank, axes);
    const Expr **element = &lowering->elements[value], *body = NULL;
    if (is_empty(type) || combines_nothing(lowering->graph, node)) {
        Reducer reducer = node->op == OP_SCATTER ? node->at.reducer : REDUCE_SUM;
        *element = expr_constant(pool, type.dtype, reducer_identity(reducer, 0, type.dtype));
        return;
    }
    switch (node->op) {
    case OP_WEIGHT: publish(lowering, add_stage(lowering, STAGE_WEIGHT, value)); break;
    case OP_LITERAL: *element = expr_constant(pool, type.dtype, node->at.value); break;
    case OP_SIZE: *element = expr_index(pool, node->at.sizes.items[0]); break;
    case OP_IOTA: *element = expr_index(pool, axes[0]); break;
    case OP_MAP: body = lower_map(lowering, node, type.dtype); break;
    case OP_REDUCE: body = lower_reduce(lowering, node, member, axes); break;
    case OP_PAD: body = lower_pad(lowering, node, type, axes); break;
    case OP_CONCAT: lower_concat(lowering, node, axes); break;
    case OP_COPY: lower_copy(lowering, node); break;
    case OP_GATHER: body = lower_gather(lowering, node); break;
    case OP_SCAN:
    case OP_SCATTER:
    case OP_SORT:
    case OP_ATTENTION:
    case OP_CONTRACT:
    case OP_CONV: lower_product(lowering, node); break;
    default: assert(primitive_of(node->op)->is_view); lower_view(lowering, node, axes);
    }
    if (body && body->arg_count == 0 && body->kind != EXPR_LOAD)
        *element = body;
    else if (body)
        publish(lowering, add_computed(lowering, value, body));
}

static void lower_region(Lowering *lowering, const Region *region)
{
    LIST_EACH (each, region->nodes) {
        const Node *node = *each;
        assert(node->op != OP_CALL && "calls are inlined by pass_simplify");
        fail_set_subject(node->origin);
        if (node->op == OP_ASSERT)
            lower_check(lowering, node);
        else if (node->op == OP_ITEM)
            lower_item(lowering, node);
        else if (node->op == OP_COND)
            lower_cond(lowering, node);
        else if (node->op != OP_INPUT)
            for (int i = 0; i < node->result_count; i++)
                lower_result(lowering, node, i);
    }
    fail_set_subject(NULL);
}

/* Lowering can find that a value is never read, as behind an empty slice. Such stages lose their edges. */
static void unlink_dead(Loops *loops)
{
    for (int i = loops->stages.count - 1; i >= 0; i--) {
        Stage *stage = loops->stages.items[i];
        int live = 0;
        LIST_EACH (user, stage->users)
            if ((*user)->exposed || (*user)->users.count)
                stage->users.items[live++] = *user;
        stage->users.count = live;
    }
}

Loops *loops_lower(Arena *arena, const Graph *graph)
{
    Loops *loops = NEW(arena, Loops);
    *loops = (Loops){graph, expr_pool_create(arena, graph->pool)};
    Lowering lowering = {arena,
                         graph,
                         loops,
                         loops->pool,
                         NEW_ARRAY(arena, const Expr *, graph->values.count),
                         NEW_ARRAY(arena, Stage *, graph->values.count)};
    LIST_EACH (input, graph->inputs) {
        Stage *stage = add_stage(&lowering, STAGE_INPUT, *input);
        publish(&lowering, stage);
        LIST_PUSH(arena, loops->inputs, stage);
    }
    lower_region(&lowering, graph->body);
    LIST_EACH (result, graph->body->results)
        LIST_PUSH(arena, loops->outputs, expose(&lowering, beneath_reshapes(&lowering, *result)));
    unlink_dead(loops);
    loops_choose_layouts(arena, loops);
    return loops;
}
