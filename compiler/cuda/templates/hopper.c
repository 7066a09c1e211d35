/* See hopper.h. */
#include "cuda/templates/hopper.h"

bool hopper_takes(const Problem *problem)
{
    return problem->machine->hopper && (problem->tf32 || dtype_is_half(problem->operands[0].dtype));
}

int hopper_shared_budget(const Machine *machine, int resident)
{
    const int reserved = 1024; /* by the system, for each block */
    return MIN(machine->shared_bytes_per_block,
               machine->shared_bytes_per_multiprocessor / resident - reserved);
}

void hopper_define_multiply(Instance *instance, DType dtype, int lines, bool a_in_registers)
{
    Arena *arena = instance_arena(instance);
    bool tf32 = dtype == HONE_F32;
    const char *type = tf32 ? "tf32" : dtype_name(dtype);
    Text text = {arena}, sums = {arena};
    text_add(&text, "\"wgmma.mma_async.sync.aligned.m64n%dk%d.f32.%s.%s {", lines, tf32 ? 8 : 16, type, type);
    int n = 0;
    for (; n < lines / 2; n++) {
        text_add(&text, "%s%%%d", n ? "," : "", n);
        text_add(&sums, "%s\"+f\"(sums[%d])", n ? ", " : "", n);
    }
    if (a_in_registers)
        text_add(&text, "}, {%%%d, %%%d, %%%d, %%%d}, %%%d", n, n + 1, n + 2, n + 3, n + 4);
    else
        text_add(&text, "}, %%%d, %%%d", n, n + 1);
    /* Accumulate, and negate neither operand. Half types in shared memory could be transposed too. */
    text_add(&text, ", 1, 1, 1%s;\"", tf32 ? "" : a_in_registers ? ", 0" : ", 0, 0");
    instance_define_text(instance, "SUMS", text_string(&sums));
    instance_define_text(instance, "MULTIPLY", text_string(&text));
}

int64_t parts_over(int64_t size, int64_t part)
{
    return (size + part - 1) / part;
}

int even_part(int64_t size, int64_t most)
{
    return (int)parts_over(size, parts_over(size, most));
}

int64_t hinted_extent(Sym size)
{
    return MAX(sym_hint(size), 1);
}

bool is_constant_up_to(Sym x, int64_t most)
{
    return sym_is_const(x) && sym_value(x) <= most;
}
