/* Each primitive's gradient, and each one that a composite states for itself, against finite differences
 * in the interpreter's exact mode. */
#include <math.h>

#include "grad/joint.h"
#include "graph/interpret.h"
#include "support/protect.h"
#include "support/snippet.h"

static const double NUDGE = 1e-6, TOLERANCE = 1e-6;

typedef struct {
    Arena *arena;
    Joint joint;
    int64_t sizes[2]; /* of the symbols; not their hints */
    Binding *inputs;
} Subject;

static double *reals(const Binding *binding)
{
    return binding->tensor.data;
}

/* Inputs lie between 0.1 and 0.9, which is inside nearly every op's domain. */
static void draw_inputs(Subject *subject)
{
    const Graph *graph = subject->joint.graph;
    subject->inputs = NEW_ARRAY(subject->arena, Binding, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        Type type = graph_type(graph, graph->inputs.items[i]);
        int64_t sizes[MAX_RANK];
        for (int axis = 0; axis < type.rank; axis++)
            sizes[axis] = sym_evaluate(type.sizes[axis], subject->sizes);
        subject->inputs[i] =
            (Binding){graph->inputs.items[i], tensor_allocate(subject->arena, HONE_F64, type.rank, sizes)};
        tensor_randomize(&subject->inputs[i].tensor, RANDOM_UNIFORM, 0.1, 0.9, (uint64_t)i + 1);
    }
}

static Binding *evaluate(Arena *arena, const Subject *subject, int count)
{
    const Graph *graph = subject->joint.graph;
    Binding *outputs = NEW_ARRAY(arena, Binding, count);
    for (int i = 0; i < count; i++)
        outputs[i].value = graph->body->results.items[i];
    graph_interpret(arena, graph,
                    &(Interpretation){(int64_t *)subject->sizes, subject->inputs, graph->inputs.count,
                                      outputs, count, .exact = true});
    return outputs;
}

/* The sum of the outputs, weighted by their seeds: the function whose gradient the joint graph gives. */
static double loss(const Subject *subject)
{
    Arena *scratch = arena_create(subject->arena);
    const Binding *outputs = evaluate(scratch, subject, subject->joint.model_outputs);
    const Binding *seeds = subject->inputs + joint_first_seed(&subject->joint);
    double sum = 0;
    for (int i = 0; i < subject->joint.model_outputs; i++)
        for (int64_t k = 0; k < tensor_count(&outputs[i].tensor); k++)
            sum += reals(&outputs[i])[k] * reals(&seeds[i])[k];
    arena_destroy(scratch);
    return sum;
}

static double finite_difference(const Subject *subject, double *element)
{
    double middle = *element;
    *element = middle + NUDGE;
    double above = loss(subject);
    *element = middle - NUDGE;
    double below = loss(subject);
    *element = middle;
    return (above - below) / (2 * NUDGE);
}

static void check_gradients(Arena *arena, const char *statements)
{
    Subject subject = {arena, joint_derive(arena, snippet_graph(arena, statements)), {7, 2}};
    const Graph *graph = subject.joint.graph;
    graph_verify(graph);
    int outputs = subject.joint.model_outputs, derived = joint_first_seed(&subject.joint);
    cr_assert_eq(graph->inputs.count, derived + outputs, "an output has no gradient in: %s", statements);
    draw_inputs(&subject);
    const Binding *gradients = evaluate(arena, &subject, outputs + derived) + outputs;
    for (int i = 0; i < derived; i++) {
        for (int64_t k = 0; k < tensor_count(&subject.inputs[i].tensor); k++) {
            double wanted = finite_difference(&subject, &reals(&subject.inputs[i])[k]),
                   got = reals(&gradients[i])[k];
            if (!(fabs(got - wanted) <= TOLERANCE * (1 + fabs(wanted))))
                cr_assert_fail("element %d of input %d has %g, not %g, in: %s", (int)k, i, got, wanted,
                               statements);
        }
    }
}

/* Each of `outputs` is checked alone, after the same declarations. */
static void check_each(Arena *arena, const char *declarations, const char *const *outputs)
{
    for (; *outputs; outputs++)
        check_gradients(arena, arena_printf(arena, "%s; output %s", declarations, *outputs));
}
#define EACH(...) ((const char *const[]){__VA_ARGS__, NULL})

ARENA_TEST(gradient, of_each_scalar_op)
{
    static const char *const OPERANDS[] = {"a", "a, b", "a, b, c"};
    for (ScalarOp op = SCALAR_SELECT + 1; op < SCALAR_OP_COUNT; op++) {
        const ScalarInfo *info = scalar_info(op);
        if (info->compares || !(info->takes & TAKES_FLOAT))
            continue;
        check_gradients(arena, arena_printf(arena,
                                            "input a: f32[9]; input b: f32[9]; input c: f32[9]\n"
                                            "a = aten.add(a, %d); output map.%s(%s)",
                                            op == SCALAR_ACOSH, info->name, OPERANDS[info->arity - 1]));
    }
    check_each(arena, "input a: f32[9]; input b: f32[9]; a = aten.sub(a, 0.5); b = aten.sub(b, 0.5)",
               EACH("map.select(map.lt(a, b), a, b)", "map.cast(a, dtype=bf16)", "map.abs(a)",
                    "map.copysign(a, b)", "map.rem(a, b)", "map.atan2(a, b)"));
}

ARENA_TEST(gradient, of_reductions_scans_and_scatters)
{
    check_each(arena, "size n in [1, 9] hint 4; input x: f32[2, n, 3]",
               EACH("reduce.sum(x, axes=[0, 2])", "reduce.prod(x, axes=[1])", "reduce.min(x, axes=[1, 2])",
                    "reduce.max(x, axes=[1])", "aten.max.dim(x, 1)[0]", "aten.min.dim(x, 2)[0]",
                    "aten.cumsum(x, 1)"));
    check_each(arena, "input x: f32[1, 5, 2]; weight at: i64[1, 5] = [2, 0, 2, 7, 1]",
               EACH("scatter.sum(at, x, sizes=[4])", "scatter.max(at, x, sizes=[3])",
                    "scatter.prod(at, x, sizes=[4])", "scan.sum(x)", "scan.prod(x)", "scan.min(x)"));
}

ARENA_TEST(gradient, of_views_and_moves)
{
    check_each(arena, "size n in [5, 9] hint 6; size m in [1, 4] hint 3; input x: f32[m, n, 1, 5]",
               EACH("reshape(x, sizes=[5, m * n])", "permute(x, axes=[1, 3, 0, 2])",
                    "expand(x, sizes=[m, n, 3, 5])",
                    "slice(x, start=[0, 1, 0, 4], step=[1, 2, 1, -3], sizes=[m, n // 2, 1, 2])",
                    "pad(x, before=[1, 0, 2, 0], after=[0, m, 0, 1], value=3)",
                    "window(x, axes=[1, 3], sizes=[3, 2], step=[2, 1], dilation=[1, 1])",
                    "window(x, axes=[3, 1], sizes=[2, 3], step=[3, 2], dilation=[1, 2])",
                    "concat(x, map.sin(x), x, axis=1)", "aten.reflection_pad2d(x, [2, 1, 0, 0])",
                    "aten.slice(x, 1, 8, 20)"));
    check_gradients(arena,
                    "input x: f32[3, 2]; weight i: i64[4] = [2, 2, 5, 0]; weight j: i64[4] = [1, 1, 0, 0]\n"
                    "output gather(x, i, j)");
}

ARENA_TEST(gradient, of_products)
{
    check_each(arena, "size n in [0, 9] hint 4; input a: f32[2, n, 3]; parameter b: f32[2, 3, 3]",
               EACH("contract(a, b)", "contract(a, permute(b, axes=[0, 2, 1]))",
                    "contract(permute(a, axes=[0, 2, 1]), a)"));
    check_each(arena,
               "size n in [5, 9] hint 6; input x: f32[2, 2, n, 5]; input w: f32[4, 2, 3, 2]; input d: f32[4, "
               "1, 2, 1]",
               EACH("conv(x, w, step=[1, 1], before=[1, 0], after=[1, 3], dilation=[1, 1], groups=1)",
                    "conv(x, w, step=[2, 2], before=[1, 1], after=[0, 1], dilation=[1, 1], groups=1)",
                    "conv(x, w, step=[3, 2], before=[3, 0], after=[2, 0], dilation=[2, 3], groups=1)",
                    "conv(x, d, step=[3, 2], before=[0, 0], after=[0, 0], dilation=[1, 1], groups=2)"));
    check_gradients(arena, "input x: f32[1, 2, 3, 3, 4]; input w: f32[2, 2, 2, 1, 3]\n"
                           "output aten.conv3d(x, w, none, [1, 2, 2], [1, 0, 1])");
}

ARENA_TEST(gradient, through_regions)
{
    for (int taken = 0; taken < 2; taken++)
        check_gradients(arena,
                        arena_printf(arena,
                                     "input x: f32[3]; input y: f32[3]; s = map.sin(x)\n"
                                     "flag = aten.lt(aten.sum(x), %d)\n"
                                     "a, b = cond(flag) {\n"
                                     "    parameter w: f32[3]\n"
                                     "    yield map.mul(s, w), y\n"
                                     "} else {\n"
                                     "    t = cond(map.not(flag)) { yield map.mul(s, y) } else { yield x }\n"
                                     "    yield t, t\n"
                                     "}\n"
                                     "output call(text=\"f\") { yield map.mul(a, b) }, s",
                                     taken * 9));
}

ARENA_TEST(gradient, that_composites_state)
{
    check_each(arena, "input x: f32[2, 4, 5]; x = aten.mul(aten.sub(x, 0.5), 20)",
               EACH("aten.relu(x)", "aten.relu6(x)", "aten.hardswish(x)", "aten.clamp(x, -1, 2)",
                    "aten.sigmoid(x)", "aten.mish(x)", "aten.softplus(x)", "aten.elu(x)",
                    "aten.softmax(x, 1)", "aten.log_softmax(x, 2)", "aten.logsumexp(x, [1])",
                    "aten.layer_norm(x, [4, 5])", "aten.group_norm(x, 2)",
                    "aten.linalg_vector_norm(x, 3, [1])", "aten.max_pool2d(x, [3, 3], [2, 2], [1, 1])",
                    "aten.adaptive_max_pool2d(x, [3, 2])[0]", "aten.cross_entropy_loss(x, aten.sigmoid(x))"));
}

ARENA_TEST(gradient, stops_at_detach_and_follows_a_proxy)
{
    const char *statements = "input x: f32[1]; input y: f32[1]; input unused: f32[1]\n"
                             "output map.mul(detach(x), detach(x, map.add(y, y))), detach(y)";
    Subject subject = {arena, joint_derive(arena, snippet_graph(arena, statements))};
    cr_assert_eq(subject.joint.graph->inputs.count, 4, "only the first output takes a gradient");
    draw_inputs(&subject);
    const Binding *gradients = evaluate(arena, &subject, 5) + 2;
    cr_expect_eq(*reals(&gradients[0]), 0);
    cr_expect_eq(*reals(&gradients[1]), 2 * *reals(&subject.inputs[0]) * *reals(&subject.inputs[3]));
    cr_expect_eq(*reals(&gradients[2]), 0);
}
