/* The CUDA vector vocabulary: every scalar op and cast, on every storage type, against the reference. */
#include <math.h>

#include "codegen/backend.h"
#include "graph/scalar.h"
#include "support/gpu.h"
#include "support/protect.h"

static const double REALS[] = {0,     1,     -1,        0.5,       -2.5,      3,    31,       100.25,
                               65520, 1e-40, 0x1.002p0, 0x1.018p0, -INFINITY, -0.0, INFINITY, NAN};
static const int64_t INTEGERS[COUNT_OF(REALS)] = {
    0, 1, -1, 2, -7, 3, 31, 32, 63, 64, 200, -128, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};

/* Operands hold every pair of those values. The last is left out, so that one vector is partial. */
enum { VALUES = COUNT_OF(REALS), SLOT = VALUES * VALUES, COUNT = SLOT - 1, SLOT_BYTES = 8 * SLOT };

typedef struct {
    ScalarOp op;
    DType from, to;
} WordCheck;

typedef LIST(WordCheck) Checks;

static const char *word(DType dtype)
{
    return dtype == HONE_BOOL ? "b8" : dtype_name(dtype);
}

/* Narrow types share their class's ops, so they are only cast. */
static Checks all_checks(Arena *arena)
{
    Checks checks = {0};
    for (DType from = 0; (int)from < KERNEL_DTYPE_COUNT; from++) {
        for (DType to = 0; (int)to < KERNEL_DTYPE_COUNT; to++)
            LIST_PUSH(arena, checks, (WordCheck){SCALAR_CAST, from, to});
        int kind = from == HONE_BOOL ? TAKES_BOOL : dtype_is_float(from) ? TAKES_FLOAT : TAKES_INTEGER;
        for (ScalarOp op = SCALAR_SELECT; op < SCALAR_OP_COUNT && dtype_arithmetic(from) == from; op++)
            if (scalar_info(op)->takes & kind)
                LIST_PUSH(arena, checks, (WordCheck){op, from, scalar_info(op)->compares ? HONE_BOOL : from});
    }
    return checks;
}

static DType operand_type(WordCheck check, int operand)
{
    return check.op == SCALAR_SELECT && operand == 0 ? HONE_BOOL : check.from;
}

static Scalar operand_value(DType dtype, int operand, int i)
{
    int pick = (operand == 0 ? i : operand == 1 ? i / VALUES : i + i / VALUES) % VALUES;
    Scalar value =
        dtype_is_float(dtype) ? (Scalar){.real = REALS[pick]} : (Scalar){.integer = INTEGERS[pick]};
    return scalar_cast(value, dtype, dtype);
}

/* Memory is a row of slots: each operand in each type, and then each check's results. */
static int operand_slot(DType dtype, int operand)
{
    return (int)dtype * MAX_ARITY + operand;
}

static int result_slot(int check)
{
    return KERNEL_DTYPE_COUNT * MAX_ARITY + check;
}

static void print_check(Text *source, WordCheck check, int number, int lanes)
{
    const char *from = word(dtype_arithmetic(check.from)), *to = word(dtype_arithmetic(check.to));
    text_add(source, "    store_aligned_%s(AT(%s, %d), ", word(check.to), word(check.to),
             result_slot(number));
    if (check.to != dtype_arithmetic(check.to))
        text_add(source, "narrow_%s", word(check.to));
    text_add(source, "(");
    if (check.op != SCALAR_CAST)
        text_add(source, "%s_%s", scalar_info(check.op)->name, from);
    else if (dtype_arithmetic(check.from) != dtype_arithmetic(check.to))
        text_add(source, "cast_%s_to_%s", from, to);
    for (int i = 0; i < scalar_info(check.op)->arity; i++) {
        DType dtype = operand_type(check, i);
        text_add(source, "%sload_aligned_%s<%d>(AT(%s, %d), count)", i ? ", " : "(", word(dtype), lanes,
                 word(dtype), operand_slot(dtype, i));
    }
    text_add(source, ")), count);\n");
}

static Unit *build_checks(Device *device, Arena *arena, Checks checks, int lanes)
{
    Text source = {arena};
    text_add(&source,
             "#include \"cuda/vector.cuh\"\n"
             "#define AT(T, slot) (T *)(args.slots + slot * %d) + first\n"
             "struct Args { char *slots; };\n"
             "extern \"C\" __global__ void check(const __grid_constant__ Args args) {\n"
             "    int first = threadIdx.x * %d, count = min_idx(%d, %d - first);\n"
             "    wait_for_inputs();\n",
             SLOT_BYTES, lanes, lanes, COUNT);
    for (int i = 0; i < checks.count; i++)
        print_check(&source, checks.items[i], i, lanes);
    text_add(&source, "}\n");
    Unit *unit = NEW(arena, Unit);
    unit->source = text_string(&source);
    LIST_PUSH(arena, unit->entries, (Entry){"check"});
    device->backend->build(device, &unit, &arena, 1);
    cr_assert(unit->binary, "%s", unit->failure);
    return unit;
}

static char *run_checks(Device *device, Arena *arena, Checks checks, int lanes)
{
    size_t bytes = (size_t)result_slot(checks.count) * SLOT_BYTES;
    char *slots = arena_allocate(arena, bytes, 1);
    for (int slot = 0; slot < result_slot(0); slot++) {
        Scalar values[SLOT];
        for (int i = 0; i < SLOT; i++)
            values[i] = operand_value(slot / MAX_ARITY, slot % MAX_ARITY, i);
        dtype_store(slot / MAX_ARITY, slots + (size_t)slot * SLOT_BYTES, 1, SLOT, values);
    }
    const Backend *backend = device->backend;
    void *function = backend->load(device, arena, build_checks(device, arena, checks, lanes), 0);
    hone_error error;
    void *memory = backend->allocate(device, bytes, &error);
    Geometry geometry = {.tasks = sym_const(1), .threads = SLOT / lanes};
    Call call = {function, &geometry, NULL, &memory, 1};
    Batch *batch = backend->create_batch(device, arena, 1, false);
    cr_assert(memory && backend->write(device, memory, slots, bytes, &error) &&
                  backend->prepare(batch, &call, &error) && backend->run(batch, NULL, &error) &&
                  backend->read(device, slots, memory, bytes, &error),
              "%s", error.message);
    backend->release(device, memory);
    return slots;
}

static bool is_right(WordCheck check, int i, Scalar found)
{
    if (i == COUNT) /* it must not have been written */
        return found.integer == 0;
    Scalar operands[MAX_ARITY];
    for (int operand = 0; operand < MAX_ARITY; operand++)
        operands[operand] = operand_value(operand_type(check, operand), operand, i);
    Scalar wanted = scalar_evaluate(check.op, check.from, check.to, operands);
    if (!dtype_is_float(check.to)) { /* a float that does not fit has no specified integer */
        bool truncates = check.op == SCALAR_CAST && dtype_is_float(check.from) && check.to != HONE_BOOL;
        return found.integer == wanted.integer || (truncates && !isfinite(operands[0].real));
    }
    if (found.real == wanted.real || !isfinite(wanted.real))
        return found.real == wanted.real || (isnan(found.real) && isnan(wanted.real));
    /* CUDA documents at most 5 units in the last place for these functions. */
    bool approximate = check.op > SCALAR_SQRT || check.op == SCALAR_POW;
    double unit = check.to == HONE_F32 ? fmax(0x1p-23 * fabs(wanted.real), 0x1p-149)
                                       : fmax(0x1p-52 * fabs(wanted.real), 0x1p-1074);
    return approximate && fabs(found.real - wanted.real) <= 6 * unit;
}

static void expect_right(Device *device, Arena *arena, Checks checks, int lanes)
{
    const char *slots = run_checks(device, arena, checks, lanes);
    for (int number = 0; number < checks.count; number++) {
        WordCheck check = checks.items[number];
        Scalar found[SLOT];
        dtype_load(check.to, slots + (size_t)result_slot(number) * SLOT_BYTES, 1, SLOT, found);
        int i = 0;
        while (i < SLOT && is_right(check, i, found[i]))
            i++;
        cr_expect_eq(i, SLOT, "%s from %s to %s, in %d lanes, is wrong for values %d and %d",
                     scalar_info(check.op)->name, word(check.from), word(check.to), lanes, i % VALUES,
                     i / VALUES);
    }
}

ARENA_TEST(cuda_vector, every_word_compiles)
{
    need_cuda_build();
    build_checks(cuda_open(arena, "sm_80"), arena, all_checks(arena), 1);
}

ARENA_TEST(cuda_vector, every_word_is_right)
{
    need_gpu();
    Device *device = cuda_open(arena, NULL);
    Checks checks = all_checks(arena), stores = {0};
    expect_right(device, arena, checks, 2);
    LIST_EACH (check, checks)
        if (check->op == SCALAR_CAST && (check->from == check->to || check->from == HONE_F32))
            LIST_PUSH(arena, stores, *check);
    for (int lanes = 1; lanes <= 8; lanes *= 2)
        expect_right(device, arena, stores, lanes);
}
