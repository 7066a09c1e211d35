/* The passes that users apply: on text graphs through hone.h, and on random graphs against the interpreter.
 */
#include <string.h>

#include "api/objects.h"
#include "graph/print.h"
#include "support/calls.h"
#include "support/dice.h"
#include "support/difference.h"
#include "support/random_graph.h"
#include "support/snippet.h"

enum { SEEDS = 60 };

static hone_model *model_of(Arena *arena, const Graph *graph)
{
    return COPY_ARRAY(arena, (&(hone_model){arena, graph}), 1);
}

/* `error` is what the pass that made the model was given. */
static hone_model *kept(Arena *arena, hone_model *model, const hone_error *error)
{
    cr_assert(model, "%s", error->message);
    arena_defer(arena, free_model, model);
    graph_verify(model->graph);
    return model;
}

static const char *text_of(hone_model *model)
{
    hone_error error;
    const char *text = hone_model_text(model, &error);
    cr_assert(text, "%s", error.message);
    return text;
}

/* The ops in order, with each call's in brackets and then its number of results. */
static void outline(Text *text, const Region *region)
{
    LIST_EACH (each, region->nodes) {
        const Node *node = *each;
        text_add(text, "%s", each == region->nodes.items ? "" : " ");
        if (node->op != OP_CALL) {
            text_add(text, "%s", primitive_call_name(text->arena, node));
            continue;
        }
        text_add(text, "[");
        outline(text, node->regions[0]);
        text_add(text, "]%d", node->result_count);
    }
}

static void expect_outline(Arena *arena, const hone_model *model, const char *wanted)
{
    Text text = {arena};
    outline(&text, model->graph->body);
    cr_expect_str_eq(text_string(&text), wanted, "%s", text_string(&text));
}

static bool is_listed(void *list, const hone_node *node)
{
    return strstr(list, node->op);
}

static bool by_chance(void *dice, const hone_node *node)
{
    (void)node;
    return dice_one_in(dice, 2);
}

static const char DIAMOND[] = "input x: f32[4]; a = map.exp(x); b = map.sin(a); c = map.neg(x)\n"
                              "d = map.add(a, b); output map.mul(d, c), b";

ARENA_TEST(split, starts_a_part_at_each_chosen_node)
{
    hone_error error;
    hone_model *model = model_of(arena, snippet_graph(arena, DIAMOND));
    expect_outline(arena, kept(arena, hone_model_split(model, is_listed, "map.neg map.mul", &error), &error),
                   "input [map.exp map.sin]2 [map.neg map.add]2 [map.mul]1");
}

ARENA_TEST(partition, makes_the_largest_parts_that_form_no_cycle)
{
    hone_error error;
    hone_model *model = model_of(arena, snippet_graph(arena, DIAMOND));
    char *supported = "map.exp map.neg map.add map.mul";
    expect_outline(arena, kept(arena, hone_model_partition(model, is_listed, supported, &error), &error),
                   "input [map.exp map.neg]2 map.sin [map.add map.mul]1");
}

ARENA_TEST(partition, keeps_assertions_in_order_and_looks_into_branches)
{
    hone_error error;
    const Graph *graph = snippet_graph(
        arena, "input p: bool[]; q = cond(map.and(p, p)) { yield map.not(p) } else { yield p }\n"
               "assert(q, text=\"first\"); assert(p, text=\"second\"); output p");
    hone_model *parts =
        hone_model_partition(model_of(arena, graph), is_listed, "cond assert map.and", &error);
    expect_outline(arena, kept(arena, parts, &error), "input [map.and]1 cond [assert assert]0");
}

ARENA_TEST(assert_ranges, adds_one_assertion_for_each_bound)
{
    hone_error error;
    const Graph *graph = snippet_graph(arena, "size n in [1, inf] hint 2; input x: i64[n]\n"
                                              "size k in [2, 5] hint 2 = reduce.sum(x, axes=[0]); output x");
    hone_model *model = kept(arena, hone_model_assert_ranges(model_of(arena, graph), &error), &error);
    expect_outline(
        arena, model,
        "size literal map.le assert input reduce.sum literal map.le assert literal map.le assert item");
    char *statements = arena_printf(arena, "%s", strchr(text_of(model), '{') + 1);
    *strrchr(statements, '}') = '\0';
    EXPECT_CALLS(statements, "i64[2]=3,3", "Expected k to be <= 5, but got 6", "i64[1]=1",
                 "Expected k to be >= 2, but got 1", "i64[1]=2", "i64[1]=2");
}

ARENA_TEST(copy, is_stored_by_a_kernel_of_its_own)
{
    const char *views[] = {"aten.t(x)", "copy(aten.t(x))"};
    for (int copies = 0; copies < COUNT_OF(views); copies++) {
        Loaded *loaded = loaded_create(
            arena, HONE_CPU, arena_printf(arena, "input x: i32[2, 2]; output map.neg(%s)", views[copies]));
        cr_expect_str_eq(loaded_call(loaded, "i32[2,2]"), "i32[2,2]=0,-2,-1,-3");
        cr_expect_eq(hone_program_facts(loaded->program, &loaded->error)->kernel_count, 1 + copies);
    }
}

static RandomGraph graph_for(Arena *arena, int seed)
{
    return random_graph(arena, (RandomGraphOptions){(uint64_t)seed, 5 + seed % 20, seed % 3 == 0});
}

ARENA_TEST(copy_views, gives_every_kind_of_view_a_copy)
{
    hone_error error;
    bool copied[OP_COUNT] = {0};
    for (int seed = 0; seed < SEEDS; seed++) {
        hone_model *model = model_of(arena, graph_for(arena, seed).graph);
        const Graph *graph = kept(arena, hone_model_copy_views(model, &error), &error)->graph;
        LIST_EACH (node, graph->body->nodes) {
            for (int i = 0; i < (*node)->operand_count; i++) {
                OpKind source = graph_node(graph, (*node)->operands[i])->op;
                cr_assert(!primitive_of(source)->is_view || (*node)->op == OP_COPY, "seed %d", seed);
                copied[source] = true;
            }
        }
    }
    for (OpKind op = 0; op < OP_COUNT; op++)
        cr_expect(copied[op] || !primitive_of(op)->is_view, "%s", primitive_of(op)->name);
}

static void expect_same_results(Arena *arena, const RandomGraph *random, hone_model *model)
{
    hone_error error;
    const char *text = text_of(model);
    cr_assert_str_eq(text_of(kept(arena, hone_model_parse(text, "pass", NULL, &error), &error)), text);
    RandomCall call = random_call(arena, random, 1);
    const Tensor *wanted = random_call_outputs(arena, random->graph, call);
    const Tensor *got = random_call_outputs(arena, model->graph, call);
    for (int i = 0; i < random->graph->body->results.count; i++) {
        const char *difference = tensor_difference(arena, &got[i], &wanted[i], SAME_BITS);
        cr_assert(!difference, "seed %d: %s", (int)random->options.seed, difference);
    }
}

ARENA_TEST(graph_tools, change_no_result_and_inlining_undoes_a_split)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        hone_error error;
        Arena *work = arena_create(arena);
        Dice dice = dice_seeded((uint64_t)seed);
        RandomGraph random = graph_for(work, seed);
        hone_model *model = model_of(work, random.graph);
        hone_model *split = kept(work, hone_model_split(model, by_chance, &dice, &error), &error);
        cr_assert_str_eq(text_of(kept(work, hone_model_inline(split, &error), &error)), text_of(model),
                         "seed %d", seed);
        expect_same_results(work, &random, split);
        expect_same_results(work, &random,
                            kept(work, hone_model_partition(model, by_chance, &dice, &error), &error));
        expect_same_results(work, &random, kept(work, hone_model_copy_views(model, &error), &error));
        expect_same_results(work, &random, kept(work, hone_model_assert_ranges(model, &error), &error));
        arena_destroy(work);
    }
}
