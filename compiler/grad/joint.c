/* See joint.h. The backward pass is appended to a copy of the model, a node at a time from the last.
 *
 * A value is active if it is floating-point and depends, other than through a detach, on an input that is not
 * a buffer. Only those get gradients, and a gradient that is known to be zero is absent. */
#include "grad/joint.h"

#include "grad/rules.h"
#include "grad/sources.h"
#include "ops/views.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

typedef struct {
    Arena *scratch;
    Graph *graph;
    LIST(bool) active; /* by value, as far as it has been asked for */
} Deriver;

/* From a value to its gradient so far. Each branch of a cond has its own. */
typedef Map Gradients;

/* ---- Parameters ---- */

static bool is_parameter(const Node *node)
{
    return node->op == OP_WEIGHT && node->at.weight->is_parameter;
}

static void add_parameters(Rewriter *rewriter, const Region *region, Joint *joint)
{
    LIST_EACH (item, region->nodes) {
        const Node *node = *item;
        for (int r = 0; r < MAX_REGIONS && node->regions[r]; r++)
            add_parameters(rewriter, node->regions[r], joint);
        if (!is_parameter(node))
            continue;
        rewriter->map[node->result] = graph_add(rewriter->to, OP_INPUT, NULL, 0, &node->at);
        LIST_PUSH(rewriter->to->arena, joint->parameters, node->at.weight);
    }
}

static void copy_or_inline(Rewriter *rewriter, const Node *node)
{
    if (node->op == OP_ITEM && rewriter->to->open != rewriter->to->body)
        fail("the model cannot be trained, because a size within a cond depends on data");
    if (node->op == OP_CALL)
        rewrite_inline(rewriter, node, node->regions[0]);
    else if (node->op != OP_INPUT && !is_parameter(node))
        rewrite_copy(rewriter, node);
}

/* The model without calls, and with its parameters as inputs. */
static Graph *open_parameters(Arena *arena, const Graph *model, Joint *joint)
{
    Rewriter rewriter = rewrite_start(arena, model, copy_or_inline, NULL);
    rewriter.prunes = false; /* it would drop the proxies of detaches */
    LIST_EACH (input, model->inputs)
        rewrite_copy(&rewriter, graph_node(model, *input));
    add_parameters(&rewriter, model->body, joint);
    return rewrite_finish(&rewriter);
}

/* ---- Activity ---- */

static int first_derived_operand(const Node *node)
{
    return node->op == OP_DETACH;
}

static bool becomes_active(const Deriver *deriver, Value value)
{
    if (!value || !dtype_is_float(graph_type(deriver->graph, value).dtype))
        return false;
    const Node *node = graph_node(deriver->graph, value);
    bool active = node->op == OP_INPUT && (!node->at.weight || node->at.weight->is_parameter);
    for (int i = first_derived_operand(node); i < node->operand_count; i++)
        active |= deriver->active.items[node->operands[i]];
    for (int r = 0; r < MAX_REGIONS && node->regions[r]; r++)
        active |= deriver->active.items[node->regions[r]->results.items[value - node->result]];
    return active;
}

static bool is_active(Deriver *deriver, Value value)
{
    while ((Value)deriver->active.count <= value)
        LIST_PUSH(deriver->scratch, deriver->active, becomes_active(deriver, (Value)deriver->active.count));
    return deriver->active.items[value];
}

/* ---- Gradients ---- */

static Value gradient_of(const Gradients *gradients, Value value)
{
    const Value *found = map_find(gradients, &value, sizeof value);
    return found ? *found : 0;
}

static Value gradient_or_zeros(Graph *graph, const Gradients *gradients, Value value)
{
    Value gradient = gradient_of(gradients, value);
    return gradient ? gradient : ops_broadcast(graph, ops_constant(graph, value, 0), ops_shape(graph, value));
}

static void accumulate(Deriver *deriver, Gradients *gradients, Value value, Value share)
{
    if (!share || !is_active(deriver, value))
        return;
    Value so_far = gradient_of(gradients, value),
          sum = so_far ? ops_add(deriver->graph, so_far, share) : share;
    *map_place(gradients, &value, sizeof value) = COPY_ARRAY(deriver->scratch, &sum, 1);
}

static void sweep(Deriver *deriver, Gradients *gradients, const Region *region, int count);

static void copy_unless_assertion(Rewriter *rewriter, const Node *node)
{
    if (node->op != OP_ASSERT)
        rewrite_copy(rewriter, node);
}

/* Computes a branch again, since nothing outside it can see its values, and then the gradients of `wanted`.
 */
static const Region *derive_branch(Deriver *deriver, const Gradients *outer, const Node *cond, int branch,
                                   ValueList sources, ValueList wanted)
{
    Graph *graph = deriver->graph;
    Arena *scratch = arena_create(deriver->scratch);
    Rewriter copier = {scratch, graph, graph, NEW_ARRAY(scratch, Value, cond->result + cond->result_count),
                       .rule = copy_unless_assertion};
    LIST_EACH (source, sources)
        copier.map[*source] = *source;
    graph_open_region(graph);
    rewrite_inline(&copier, cond, cond->regions[branch]);
    int copied = graph->open->nodes.count;

    Gradients inner = {scratch};
    for (Value result = cond->result; result < cond->result + (Value)cond->result_count; result++)
        accumulate(deriver, &inner, copier.map[result], gradient_of(outer, result));
    sweep(deriver, &inner, graph->open, copied);
    Value *results = NEW_ARRAY(scratch, Value, wanted.count);
    for (int i = 0; i < wanted.count; i++)
        results[i] = gradient_or_zeros(graph, &inner, wanted.items[i]);
    const Region *region = graph_close_region(graph, results, wanted.count);
    arena_destroy(scratch);
    return region;
}

static void derive_cond(Deriver *deriver, Gradients *gradients, const Node *cond)
{
    ValueList sources = node_sources(deriver->scratch, deriver->graph, cond), wanted = {0};
    LIST_EACH (source, sources)
        if (is_active(deriver, *source))
            LIST_PUSH(deriver->scratch, wanted, *source);
    const Region *regions[MAX_REGIONS];
    for (int r = 0; r < MAX_REGIONS; r++)
        regions[r] = derive_branch(deriver, gradients, cond, r, sources, wanted);
    Value first = graph_add_with_regions(deriver->graph, OP_COND, cond->operands, 1, NULL, regions);
    for (int i = 0; i < wanted.count; i++)
        accumulate(deriver, gradients, wanted.items[i], first + (Value)i);
}

static void derive_node(Deriver *deriver, Gradients *gradients, const Node *node)
{
    Derivation in = {deriver->graph, node, gradient_of(gradients, node->result), first_derived_operand(node)};
    for (; in.operand < node->operand_count; in.operand++)
        if (is_active(deriver, derivation_operand(&in)))
            accumulate(deriver, gradients, derivation_operand(&in), gradient_of_operand(&in));
}

/* Passes gradients back through the first `count` nodes of the open region. */
static void sweep(Deriver *deriver, Gradients *gradients, const Region *region, int count)
{
    Graph *graph = deriver->graph;
    for (int position = count - 1; position >= 0; position--) {
        const Node *node = region->nodes.items[position];
        bool reached = false;
        for (int i = 0; i < node->result_count; i++)
            reached |= gradient_of(gradients, node->result + (Value)i) != 0;
        if (!reached)
            continue;
        graph->origin = node->origin ? arena_printf(deriver->scratch, "gradient of %s", node->origin) : NULL;
        const char *subject = fail_set_subject(node->origin);
        if (node->op == OP_COND)
            derive_cond(deriver, gradients, node);
        else
            derive_node(deriver, gradients, node);
        fail_set_subject(subject);
    }
}

/* ---- The joint graph ---- */

static void add_seeds(Deriver *deriver, Gradients *gradients)
{
    Graph *graph = deriver->graph;
    for (int i = 0; i < graph->output_names.count; i++) {
        const char *name = graph->output_names.items[i];
        Value output = graph->body->results.items[i];
        if (!is_active(deriver, output) || map_find_text(&graph->input_set, name))
            continue;
        Type type = graph_type(graph, output);
        if (syms_epoch(type.sizes, type.rank))
            fail("the model cannot be trained, because the size of %s depends on data", name);
        Attributes at = {.text = arena_printf(deriver->scratch, "grad_%s", name),
                         .dtype = type.dtype,
                         .sizes = {type.sizes, type.rank}};
        accumulate(deriver, gradients, output, graph_add(graph, OP_INPUT, NULL, 0, &at));
    }
}

Joint joint_derive(Arena *arena, const Graph *model)
{
    if (model->underivable)
        fail("the model cannot be trained, because %s", model->underivable);
    Joint joint = {.model_inputs = model->inputs.count, .model_outputs = model->output_names.count};
    Graph *graph = open_parameters(arena, pass_copy(arena, model), &joint);
    Deriver deriver = {arena_create(arena), graph};
    Gradients gradients = {deriver.scratch};
    int forward = graph->body->nodes.count;
    add_seeds(&deriver, &gradients);
    sweep(&deriver, &gradients, graph->body, forward);
    graph->origin = NULL;
    for (int i = 0; i < joint_first_seed(&joint); i++) {
        Value input = graph->inputs.items[i];
        if (is_active(&deriver, input))
            graph_add_output(graph,
                             arena_printf(deriver.scratch, "grad_%s", graph_node(graph, input)->at.text),
                             gradient_or_zeros(graph, &gradients, input));
    }
    arena_destroy(deriver.scratch);
    joint.graph = pass_simplify(arena, graph);
    return joint;
}
