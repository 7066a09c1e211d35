/* The partitioner against brute force, and its budgets. */
#include "grad/cut.h"

#include <math.h>

#include "support/dice.h"
#include "support/protect.h"
#include "support/snippet.h"

enum { MOST_CHOICES = 13 };

static Partitioner partitioner_of(Arena *arena, const char *statements, Dice *dice)
{
    Joint joint = joint_derive(arena, snippet_graph(arena, statements));
    Residence *residences = NEW_ARRAY(arena, Residence, joint.graph->values.count);
    for (int i = 0; dice && i < joint.graph->values.count; i++)
        residences[i] = (Residence){dice_one_in(dice, 3), dice_one_in(dice, 4)};
    return partitioner_create(arena, COPY_ARRAY(arena, &joint, 1), residences);
}

static const char *random_statements(Arena *arena, Dice *dice)
{
    static const char *const STEPS[] = {"map.sin(a)",     "map.exp(a)",
                                        "map.add(a, b)",  "map.mul(a, b)",
                                        "contract(a, b)", "aten.mul(a, aten.sum(b, [1], true))"};
    Text text = {arena};
    text_add(&text, "input v0: f32[1, 8, 8]; input v1: f32[1, 8, 8]\n");
    int count = dice_between(dice, 5, 8);
    for (int i = 2; i < count; i++) {
        const char *step = STEPS[dice_between(dice, 0, COUNT_OF(STEPS) - 1)];
        text_add(&text, "a = v%d; b = v%d; v%d = %s\n", i - 1, dice_between(dice, 0, i - 1), i, step);
    }
    text_add(&text, "output v%d", count - 1);
    return text_string(&text);
}

/* The least cost and the least bytes of all saved sets. False if there are too many to try. */
static bool try_all(Arena *arena, const Partitioner *partitioner, Cut *least)
{
    const Graph *graph = partitioner->joint->graph;
    ValueList choices = {0};
    for (Value value = 1; value < (Value)graph->values.count; value++) {
        const Candidate *candidate = &partitioner->values[value];
        if (!candidate->is_backward && isfinite(candidate->saving) &&
            graph_node(graph, value)->op != OP_INPUT)
            LIST_PUSH(arena, choices, value);
    }
    *least = (Cut){.bytes = INFINITY, .cost = INFINITY};
    bool *offered = NEW_ARRAY(arena, bool, graph->values.count);
    for (int set = 0; choices.count <= MOST_CHOICES && set < 1 << choices.count; set++) {
        for (int i = 0; i < choices.count; i++)
            offered[choices.items[i]] = set >> i & 1;
        Cut cut = cut_saving(arena, partitioner, offered);
        *least = (Cut){.bytes = fmin(least->bytes, cut.bytes), .cost = fmin(least->cost, cut.cost)};
    }
    return choices.count <= MOST_CHOICES;
}

ARENA_TEST(cut, equals_brute_force)
{
    int compared = 0;
    for (int seed = 0; seed < 200; seed++) {
        Arena *scratch = arena_create(arena);
        Dice dice = dice_seeded((uint64_t)seed);
        Partitioner partitioner = partitioner_of(scratch, random_statements(scratch, &dice), &dice);
        Cut least;
        if (try_all(scratch, &partitioner, &least)) {
            cr_expect_eq(cut_cheapest(scratch, &partitioner, (Prices){.cost = 1}).cost, least.cost, "seed %d",
                         seed);
            cr_expect_eq(cut_cheapest(scratch, &partitioner, (Prices){.bytes = 1}).bytes, least.bytes,
                         "seed %d", seed);
            compared++;
        }
        arena_destroy(scratch);
    }
    cr_expect_gt(compared, 150);
}

static Partitioner perceptron(Arena *arena, int depth)
{
    return partitioner_of(
        arena,
        arena_printf(arena,
                     "input x: f32[64, 32]\n"
                     "for layer in range(%d) {\n"
                     "    input w: f32[32, 32]\n"
                     "    x = aten.add(x, aten.gelu(aten.linear(aten.layer_norm(x, [32]), w)))\n"
                     "}\n"
                     "output x",
                     depth),
        NULL);
}

ARENA_TEST(cut, trades_cost_for_bytes_as_the_budget_falls)
{
    Partitioner partitioner = perceptron(arena, 12);
    Cut roomier = cut_for_budget(arena, &partitioner, 1);
    for (int quarters = 3; quarters >= 0; quarters--) {
        Cut cut = cut_for_budget(arena, &partitioner, quarters / 4.0);
        cr_expect_leq(cut.bytes, cut_limit(arena, &partitioner, quarters / 4.0));
        cr_expect(cut.bytes < roomier.bytes && cut.cost > roomier.cost, "at %d quarters", quarters);
        roomier = cut;
    }
    cr_expect_eq(roomier.saved.count, 13, "a budget of 0 saves just the inputs");
}

ARENA_TEST(cut, copes_with_ten_thousand_nodes)
{
    Partitioner partitioner = perceptron(arena, 170);
    cr_assert_gt(partitioner.joint->graph->body->nodes.count, 10000);
    cr_expect_lt(cut_for_budget(arena, &partitioner, 0.5).bytes,
                 0.6 * cut_for_budget(arena, &partitioner, 1).bytes);
}
