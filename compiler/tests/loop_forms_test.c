/* Small programs with known answers, for what generated loops have got wrong. */
#include "support/protect.h"

/* Runs a graph with one input and one output on the CPU, and returns the output's first element. */
static double first_output(const char *text, const double *values)
{
    hone_error error;
    hone_model *model = hone_model_parse(text, "test", NULL, &error);
    hone_target *target = model ? hone_target_open(HONE_CPU, NULL, 0, &error) : NULL;
    hone_program *program = target ? hone_compile(model, target, NULL, NULL, &error) : NULL;
    hone_runner *runner = program ? hone_runner_create(program, &error) : NULL;
    cr_assert(runner, "%s", error.message);
    int count;
    hone_tensor input = hone_program_inputs(program, &count)->tensor, output = {0};
    cr_assert(input.data = hone_memory_allocate(target, hone_tensor_bytes(&input), &error));
    hone_tensor_set(&input, 0, hone_tensor_count(&input), values);
    cr_assert(hone_run(runner, &input, &output, NULL, &error), "%s", error.message);
    double first;
    hone_tensor_get(&output, 0, 1, &first);
    hone_memory_free(target, input.data);
    hone_runner_free(runner);
    hone_program_free(program);
    hone_target_free(target);
    hone_model_free(model);
    return first;
}

Test(loop_forms, wrap_a_narrow_product_before_its_epilogue, .timeout = 60)
{
    /* 81 + 64 is -111 as an i8. */
    const char *text = "hone 1\ngraph g {\n input x: i8[1, 1, 2]\n"
                       " output map.abs(contract(x, permute(x, axes=[0, 2, 1])))\n}\n";
    cr_expect_eq(first_output(text, (double[]){9, 8}), 111);
}

Test(loop_forms, keep_a_long_sum_accurate, .timeout = 60)
{
    /* One float32 accumulator a lane would be off by over 0.1%. */
    const char *text = "hone 1\ngraph g {\n input x: f32[1, 4]\n"
                       " output aten.sum(expand(x, sizes=[8388608, 4]))\n}\n";
    double sum = first_output(text, (double[]){0.1, 0.1, 0.1, 0.1}), exact = (double)0.1F * 4 * 8388608;
    cr_expect_float_eq(sum, exact, 1e-5 * exact);
}
