/* See split.h. A saved value crosses with its axes in the order that they have in memory, so that neither
 * pass transposes it. Assertions stay in the forward pass. */
#include "grad/split.h"

#include "graph/primitives.h"
#include "ops/update.h"
#include "ops/views.h"
#include "passes/rewrite.h"

typedef struct {
    Arena *arena;
    const Partitioner *partitioner;
    const Graph *joint;
    Rewriter forward, backward;
    const char **names; /* by value: the input or output by which the caller has it anyway, or NULL */
} Splitter;

/* Copies, in order, the nodes of the needed values that have no new value yet. */
static void copy_needed(Rewriter *rewriter, const bool *needed, bool with_effects)
{
    LIST_EACH (item, rewriter->from->body->nodes) {
        const Node *node = *item;
        bool wanted = with_effects && node_has_effect(node);
        for (Value value = node->result; value < node->result + (Value)node->result_count; value++)
            wanted |= needed[value] && !rewriter->map[value];
        if (wanted)
            rewrite_copy(rewriter, node);
    }
}

static void copy_forward(Splitter *splitter, Cut cut)
{
    const Joint *joint = splitter->partitioner->joint;
    const Graph *graph = splitter->joint;
    Rewriter *forward = &splitter->forward;
    ValueList wanted = {0};
    for (int i = 0; i < joint_first_seed(joint); i++)
        LIST_PUSH(forward->scratch, wanted, graph->inputs.items[i]);
    for (int i = 0; i < joint->model_outputs; i++)
        LIST_PUSH(forward->scratch, wanted, graph->body->results.items[i]);
    LIST_EACH (value, cut.saved)
        LIST_PUSH(forward->scratch, wanted, *value);
    LIST_EACH (node, graph->body->nodes) {
        ValueList checked =
            node_has_effect(*node) ? node_sources(forward->scratch, graph, *node) : (ValueList){0};
        LIST_EACH (value, checked)
            LIST_PUSH(forward->scratch, wanted, *value);
    }
    copy_needed(forward, partitioner_needs(forward->scratch, splitter->partitioner, wanted, NULL), true);
    for (int i = 0; i < joint->model_outputs; i++)
        graph_add_output(forward->to, graph->output_names.items[i],
                         forward->map[graph->body->results.items[i]]);
}

/* A mutated input's name means two values, so neither goes by it. */
static void find_names(Splitter *splitter)
{
    const Graph *graph = splitter->joint;
    for (int i = 0; i < splitter->partitioner->joint->model_outputs; i++)
        if (!map_find_text(&graph->input_set, graph->output_names.items[i]))
            splitter->names[graph->body->results.items[i]] = graph->output_names.items[i];
    LIST_EACH (input, graph->inputs)
        if (!splitter->partitioner->values[*input].is_mutated)
            splitter->names[*input] = graph_node(graph, *input)->at.text;
}

static Value add_input(Graph *graph, const char *name, Type type)
{
    return graph_add(graph, OP_INPUT, NULL, 0,
                     &(Attributes){.text = name, .dtype = type.dtype, .sizes = {type.sizes, type.rank}});
}

/* Makes a value of the forward graph one of the backward graph. */
static Value hand_over(Splitter *splitter, const char *name, Value value)
{
    graph_add_output(splitter->forward.to, name, value);
    return add_input(splitter->backward.to, name, graph_type(splitter->forward.to, value));
}

/* The other inputs may not tell the backward pass a dynamic size, so an empty tensor carries each. One that
 * depends on data crosses as a number, which the backward pass reads in its turn. */
static void hand_over_sizes(Splitter *splitter)
{
    Graph *forward = splitter->forward.to;
    Syms sizes = sym_pool_sizes(forward->pool);
    for (int i = 0; i < sizes.count; i++) {
        const char *name = arena_printf(splitter->arena, "saved_size_%d", i);
        if (sym_epoch(sizes.items[i])) {
            Value number = hand_over(splitter, name, ops_from_size(forward, sizes.items[i], HONE_I64));
            graph_add(splitter->backward.to, OP_ITEM, &number, 1,
                      &(Attributes){.sizes = {&sizes.items[i], 1}});
        } else {
            Value nothing = ops_literal(forward, HONE_BOOL, (Scalar){0}, HONE_BOOL);
            hand_over(splitter, name,
                      ops_broadcast(forward, nothing, (Shape){2, {sizes.items[i], sym_const(0)}}));
        }
    }
}

/* Returns the name by which it crosses. */
static const char *save(Splitter *splitter, Value value, int number)
{
    Graph *forward = splitter->forward.to, *backward = splitter->backward.to;
    Type type = graph_type(splitter->joint, value);
    if (splitter->names[value]) {
        splitter->backward.map[value] = add_input(backward, splitter->names[value], type);
        return splitter->names[value];
    }
    const Node *node = graph_node(splitter->joint, value);
    const char *op = node->op == OP_MAP ? scalar_info(node->at.scalar)->name : primitive_of(node->op)->name;
    const char *name = arena_printf(splitter->arena, "saved_%d_%s", number, op);
    const int *order = splitter->partitioner->values[value].residence.order;
    Shape axes = {0};
    for (int i = 0; i < type.rank; i++)
        shape_push(&axes, sym_const(order ? order[i] : i));
    forward->origin = backward->origin = node->origin;
    Value input = hand_over(splitter, name, ops_permute(forward, splitter->forward.map[value], axes));
    splitter->backward.map[value] = ops_unpermute(backward, input, shape_syms(&axes));
    return name;
}

static void copy_backward(Splitter *splitter)
{
    const Joint *joint = splitter->partitioner->joint;
    const Graph *graph = splitter->joint;
    Rewriter *backward = &splitter->backward;
    bool *saved = NEW_ARRAY(backward->scratch, bool, graph->values.count);
    for (int value = 0; value < graph->values.count; value++)
        saved[value] = backward->map[value];
    bool *needed = partitioner_needs(backward->scratch, splitter->partitioner, joint_gradients(joint), saved);
    for (int i = joint_first_seed(joint); i < graph->inputs.count; i++)
        needed[graph->inputs.items[i]] = true;
    copy_needed(backward, needed, false);
    for (int i = joint->model_outputs; i < graph->output_names.count; i++)
        graph_add_output(backward->to, graph->output_names.items[i],
                         backward->map[graph->body->results.items[i]]);
}

Split split_joint(Arena *arena, const Partitioner *partitioner, Cut cut)
{
    const Graph *graph = partitioner->joint->graph;
    Splitter splitter = {arena, partitioner, graph, rewrite_start(arena, graph, rewrite_copy, NULL),
                         rewrite_start(arena, graph, rewrite_copy, NULL)};
    splitter.names = NEW_ARRAY(splitter.forward.scratch, const char *, graph->values.count);
    Split split = {splitter.forward.to, splitter.backward.to,
                   NEW_ARRAY(arena, const char *, cut.saved.count)};
    find_names(&splitter);
    copy_forward(&splitter, cut);
    hand_over_sizes(&splitter);
    for (int i = 0; i < cut.saved.count; i++)
        split.saved_names[i] = save(&splitter, cut.saved.items[i], i);
    copy_backward(&splitter);
    arena_destroy(splitter.forward.scratch);
    arena_destroy(splitter.backward.scratch);
    return split;
}
