/* See training.h. */
#include "runtime/training.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "graph/primitives.h"

static const char VALUES_FIELD[] = "values=";

/* The same for every target, so that a cut does not depend on it. */
static const Rates TYPICAL_RATES = {1e-6, 60e9, 160e9, .workers = 2, .lanes = 16, .lone_gain = 1};

/* ---- Where values reside ---- */

/* A pool's gradient needs what is pooled. */
static bool never_pools(const Kernel *kernel, const void *unused)
{
    (void)kernel;
    (void)unused;
    return false;
}

/* Lowers and fuses the joint graph as if it ended with the model's outputs, and notes what is stored. */
static void ask_fusion(Arena *arena, const Training *training, Residence *residences)
{
    Graph forward = *training->joint.graph;
    Region body = *forward.body;
    body.results.count = training->joint.model_outputs;
    forward.body = &body;

    Arena *scratch = arena_create(arena);
    Fusion fusion = {loops_lower(scratch, &forward), &training->options, TYPICAL_RATES,
                     .can_pool = never_pools};
    KernelList kernels = fuse_by_default(scratch, &fusion);
    LIST_EACH (kernel, kernels)
        LIST_EACH (store, (*kernel)->stores)
            residences[store->stage->value].stored = true;
    LIST_EACH (stage, fusion.loops->stages)
        residences[(*stage)->value].order = COPY_ARRAY(arena, (*stage)->order, (*stage)->type.rank);
    arena_destroy(scratch);
}

static void mark_static_inputs(const Training *training, Residence *residences)
{
    const Joint *joint = &training->joint;
    const Positions *listed = &training->options.static_lifetime_input_indices;
    for (int i = joint->model_inputs; i < MAX_POSITIONS; i++)
        if (positions_have(listed, i))
            fail("static_lifetime_input_indices has %d, but the model has %d input%s", i, joint->model_inputs,
                 joint->model_inputs == 1 ? "" : "s");
    for (int i = 0; i < joint_first_seed(joint); i++)
        residences[joint->graph->inputs.items[i]].is_static =
            i >= joint->model_inputs || positions_have(listed, i);
}

/* ---- Keys ---- */

static void describe_size(Text *text, Sym leaf, void *unused)
{
    (void)unused;
    text_add(text, "s%d~%" PRId64, sym_leaf(leaf).number, sym_hint(leaf));
}

static void describe_region(Text *text, const Graph *graph, const Region *region)
{
    LIST_EACH (item, region->nodes) {
        const Node *node = *item;
        primitive_describe(text, graph, node, &(SymStyle){.leaf = describe_size});
        for (int i = 0; i < node->operand_count; i++)
            text_add(text, " %" PRIu32, node->operands[i]);
        text_add(text, "\n");
        for (int r = 0; r < MAX_REGIONS && node->regions[r]; r++)
            describe_region(text, graph, node->regions[r]);
    }
    LIST_EACH (result, region->results)
        text_add(text, "gives %" PRIu32 "\n", *result);
}

static void make_keys(Arena *arena, Training *training)
{
    Text text = {arena_create(arena)};
    text_add(&text, "training 1, %d inputs\n", training->joint.model_inputs);
    describe_region(&text, training->joint.graph, training->joint.graph->body);
    training->key = text_digest(arena, text.data, text.length);
    text_add(&text, "cut\n");
    training->cut_key = text_digest(arena, text.data, text.length);
    arena_destroy(text.arena);
}

const Training *training_prepare(Arena *arena, const Graph *model, const Options *options)
{
    Training *training = NEW(arena, Training);
    *training = (Training){*options, joint_derive(arena, model)};
    Residence *residences = NEW_ARRAY(arena, Residence, training->joint.graph->values.count);
    mark_static_inputs(training, residences);
    ask_fusion(arena, training, residences);
    training->partitioner = partitioner_create(arena, &training->joint, residences);
    training->limit = cut_limit(arena, &training->partitioner, options->activation_memory_budget);
    training->default_cut = cut_for_budget(arena, &training->partitioner, options->activation_memory_budget);
    make_keys(arena, training);
    return training;
}

/* ---- Cuts as a plan's values ---- */

const char *cut_string(Arena *arena, Cut cut)
{
    Text text = {arena};
    text_add(&text, "bytes=%.0f %s", cut.bytes, VALUES_FIELD);
    for (int i = 0; i < cut.saved.count; i++)
        text_add(&text, "%s%" PRIu32, i ? "," : "", cut.saved.items[i]);
    return text_string(&text);
}

static bool can_be_saved(const Training *training, long value)
{
    const Graph *graph = training->joint.graph;
    return value > 0 && value < graph->values.count && graph->values.items[value].region == graph->body &&
           !training->partitioner.values[value].is_backward;
}

Cut training_parse_cut(Arena *arena, const Training *training, const char *text)
{
    bool *offered = NEW_ARRAY(arena, bool, training->joint.graph->values.count);
    const char *field = strstr(text, VALUES_FIELD);
    bool fits = field;
    for (char *rest = fits ? (char *)field + strlen(VALUES_FIELD) : NULL; fits && *rest;
         rest += *rest == ',') {
        long value = strtol(rest, &rest, 10);
        fits = can_be_saved(training, value);
        offered[fits ? value : 0] = true;
    }
    if (!fits)
        fail("the plan's value '%.200s' does not fit cut %s: it must end with '%s' and values of the forward "
             "pass",
             text, training->cut_key, VALUES_FIELD);
    Cut cut = cut_saving(arena, &training->partitioner, offered);
    if (cut.bytes > training->limit)
        fail("the plan's cut %s saves %.0f bytes, and activation_memory_budget allows %.0f",
             training->cut_key, cut.bytes, training->limit);
    return cut;
}

StringList training_candidates(Arena *arena, const Training *training, Cut in_force)
{
    CutList cuts = cut_alternatives(arena, &training->partitioner);
    LIST_PUSH(arena, cuts, training->default_cut);
    Map seen = {arena};
    *map_place_text(&seen, cut_string(arena, in_force)) = arena;
    StringList values = {0};
    LIST_EACH (cut, cuts) {
        const char *value = cut_string(arena, *cut);
        void **place = map_place_text(&seen, value);
        if (!*place && cut->bytes <= training->limit)
            LIST_PUSH(arena, values, value);
        *place = arena;
    }
    return values;
}
