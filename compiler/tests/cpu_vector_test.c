/* Every word of the vector vocabulary against the scalar reference, on each architecture that runs here. */
#include <float.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cpu/processor.h"
#include "graph/scalar.h"
#include "support/cpu_unit.h"
#include "support/protect.h"

enum { COUNT = 1 << 15 };

typedef struct WordCheck WordCheck;

typedef struct {
    Arena *arena;
    Device *device;
    int lanes;
    Scalar *operands[KERNEL_DTYPE_COUNT][MAX_ARITY];
    LIST(Unit *) units;
    LIST(WordCheck) checks;
} Bench;

/* A kernel, and how to judge it once all have been built together. */
struct WordCheck {
    void (*judge)(Bench *bench, const WordCheck *check, TaskFunction *kernel);
    const char *label;
    ScalarOp op;
    DType from, to;
    bool second_is_number; /* NaN is not allowed there */
};

static void add_check(Bench *bench, WordCheck check, const char *body)
{
    const char *name = arena_printf(bench->arena, "check%d", bench->units.count);
    LIST_PUSH(bench->arena, bench->units, cpu_unit(bench->arena, name, body));
    LIST_PUSH(bench->arena, bench->checks, check);
}

static const char *type_word(DType dtype)
{
    return dtype == HONE_BOOL ? "b8" : dtype_name(dtype);
}

static const char *class_word(DType dtype)
{
    return type_word(dtype_arithmetic(dtype));
}

/* ---- Operands ---- */

static const double SPECIAL_REALS[] = {0.0,       -0.0,     1,        -1,           0.5,       -0.5,  1.5,
                                       2.5,       -2.5,     2,        INFINITY,     -INFINITY, NAN,   FLT_MAX,
                                       -FLT_MAX,  FLT_MIN,  0x1p-149, -0x1p-140,    88.7,      88.8,  -87.5,
                                       -103.9,    -104.1,   0x1p23,   0x1p23 - 0.5, 65504,     65520, 0x1p-25,
                                       0x1.002p0, 0x1.01p0, M_PI,     1e30};
static const int64_t SPECIAL_INTEGERS[] = {
    0,  1,   -1,  2,   -2,  3,    7,     -7,    31,        32,        33,        63,
    64, 127, 128, 255, 256, -128, 32767, 32768, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 32;
}

/* Half are of any magnitude, and half of those that functions vary over. */
static Scalar random_value(DType dtype, uint64_t *state)
{
    int64_t bits = (int64_t)next_random(state);
    uint64_t size = next_random(state);
    if (!dtype_is_float(dtype))
        return (Scalar){.integer = dtype == HONE_BOOL ? bits & 1 : bits >> size % 64};
    int exponent = size & 1 ? (int)(size / 2 % 280) - 150 : (int)(size / 2 % 10) - 2;
    return (Scalar){.real = ldexp((double)bits, exponent - 63)};
}

/* The operands begin with every pair of special values. */
static Scalar *make_operand(Arena *arena, DType dtype, int operand)
{
    Scalar *values = NEW_ARRAY(arena, Scalar, COUNT);
    int specials = dtype_is_float(dtype) ? COUNT_OF(SPECIAL_REALS) : COUNT_OF(SPECIAL_INTEGERS);
    uint64_t state = (uint64_t)operand;
    for (int i = 0; i < COUNT; i++) {
        int pick = (operand == 0 ? i : operand == 1 ? i / specials : i + i / specials) % specials;
        Scalar value = random_value(dtype, &state);
        if (i < specials * specials && dtype_is_float(dtype))
            value.real = SPECIAL_REALS[pick];
        else if (i < specials * specials)
            value.integer = SPECIAL_INTEGERS[pick];
        values[i] = scalar_cast(value, dtype, dtype);
    }
    return values;
}

static void *stored(Arena *arena, DType dtype, const Scalar *values, int count)
{
    void *memory = arena_allocate(arena, (size_t)count, (size_t)dtype_bytes(dtype));
    dtype_store(dtype, memory, 1, count, values);
    return memory;
}

static Scalar element(DType dtype, const void *memory, int64_t position)
{
    Scalar value;
    dtype_load(dtype, (const char *)memory + position * dtype_bytes(dtype), 1, 1, &value);
    return value;
}

static bool is_same(DType dtype, Scalar a, Scalar b)
{
    return a.integer == b.integer || (dtype_is_float(dtype) && isnan(a.real) && isnan(b.real));
}

static double as_number(DType dtype, Scalar value)
{
    return dtype_is_float(dtype) ? value.real : (double)value.integer;
}

/* ---- Ops and casts ---- */

static DType operand_type(const WordCheck *check, int operand)
{
    return check->op == SCALAR_SELECT && operand == 0 ? HONE_BOOL : check->from;
}

static bool is_acceptable(const Bench *bench, const WordCheck *check, const Scalar *operands, Scalar found)
{
    Scalar expected = scalar_evaluate(check->op, check->from, check->to, operands);
    if (check->op == SCALAR_FMA && check->to == HONE_F32) /* the reference rounds twice */
        expected.real = fmaf((float)operands[0].real, (float)operands[1].real, (float)operands[2].real);
    if (is_same(check->to, found, expected) || (check->second_is_number && isnan(operands[1].real)))
        return true;
    if (!dtype_is_float(check->to)) { /* a float that does not fit has no specified integer */
        double limit = check->to == HONE_I64 ? 0x1p63 : 0x1p31;
        bool truncates = check->op == SCALAR_CAST && dtype_is_float(check->from) && check->to != HONE_BOOL;
        return truncates && !(fabs(operands[0].real) < limit);
    }
    if (check->op == SCALAR_MIN || check->op == SCALAR_MAX)
        return found.real == expected.real; /* either zero will do */
    if (check->op == SCALAR_FMA && bench->lanes == 4) {
        Scalar unfused[] = {scalar_evaluate(SCALAR_MUL, check->to, check->to, operands), operands[2]};
        return is_same(check->to, found, scalar_evaluate(SCALAR_ADD, check->to, check->to, unfused));
    }
    if (check->to != HONE_F32 || (check->op <= SCALAR_SQRT && check->op != SCALAR_POW))
        return false;
    double exact = scalar_evaluate(check->op, HONE_F64, HONE_F64, operands).real;
    double step = fmax(0x1p-149, ldexp(1, ilogb(fmax(fabs(exact), DBL_MIN)) - 23));
    double allowed = check->op == SCALAR_ERFC ? 4 : 2.5;
    static const ScalarOp OUR_OWN[] = {SCALAR_EXP, SCALAR_EXPM1, SCALAR_LOG,  SCALAR_LOG1P,
                                       SCALAR_SIN, SCALAR_COS,   SCALAR_TANH, SCALAR_ERF};
    for (int i = 0; i < COUNT_OF(OUR_OWN); i++)
        allowed = check->op == OUR_OWN[i] ? 2 : allowed;
    return isfinite(exact) && fabs(found.real - exact) <= allowed * step &&
           !signbit(found.real) == !signbit(exact);
}

static void judge_op(Bench *bench, const WordCheck *check, TaskFunction *kernel)
{
    Arena *arena = arena_create(bench->arena);
    int arity = scalar_info(check->op)->arity;
    void *arguments[1 + MAX_ARITY] = {arena_allocate(arena, COUNT, sizeof(Scalar))};
    for (int k = 0; k < arity; k++)
        arguments[1 + k] =
            stored(arena, operand_type(check, k), bench->operands[operand_type(check, k)][k], COUNT);
    kernel(arguments, 0, COUNT, NULL);
    for (int i = 0; i < COUNT; i++) {
        Scalar operands[MAX_ARITY] = {0}, found = element(check->to, arguments[0], i);
        for (int k = 0; k < arity; k++)
            operands[k] = bench->operands[operand_type(check, k)][k][i];
        if (!is_acceptable(bench, check, operands, found)) {
            cr_expect_fail("%s gives %.17g for %.17g, %.17g", check->label, as_number(check->to, found),
                           as_number(check->from, operands[0]), as_number(check->from, operands[1]));
            break;
        }
    }
    arena_destroy(arena);
}

/* A kernel that applies `word` to whole vectors. */
static void add_op(Bench *bench, WordCheck check, const char *word)
{
    Text body = {bench->arena};
    text_add(&body, "for (idx i = first; i < end; i += LANES) store_%s((%s *)args[0] + i, %s(",
             type_word(check.to), type_word(check.to), word);
    for (int k = 0; k < scalar_info(check.op)->arity; k++) {
        const char *type = type_word(operand_type(&check, k));
        text_add(&body, "%sload_%s((%s *)args[%d] + i, LANES)", k ? ", " : "", type, type, 1 + k);
    }
    text_add(&body, "), LANES);");
    check.judge = judge_op;
    check.label = arena_printf(bench->arena, "%s to %s", word, type_word(check.to));
    add_check(bench, check, body.data);
}

static void add_class_ops(Bench *bench, DType class)
{
    Arena *arena = bench->arena;
    const char *name = type_word(class);
    int kind = class == HONE_BOOL ? TAKES_BOOL : dtype_is_float(class) ? TAKES_FLOAT : TAKES_INTEGER;
    for (ScalarOp op = SCALAR_SELECT; op < SCALAR_OP_COUNT; op++) {
        const ScalarInfo *info = scalar_info(op);
        if (info->takes & kind)
            add_op(bench, (WordCheck){.op = op, class, info->compares ? HONE_BOOL : class},
                   arena_printf(arena, "%s_%s", info->name, name));
    }
    if (kind == TAKES_FLOAT) {
        add_op(bench, (WordCheck){.op = SCALAR_MAX, class, class, true},
               arena_printf(arena, "at_least_%s", name));
        add_op(bench, (WordCheck){.op = SCALAR_MIN, class, class, true},
               arena_printf(arena, "at_most_%s", name));
    }
    for (DType to = 0; to < (DType)KERNEL_DTYPE_COUNT; to++) {
        if (to != class && dtype_arithmetic(to) == to)
            add_op(bench, (WordCheck){.op = SCALAR_CAST, class, to},
                   arena_printf(arena, "cast_%s_to_%s", name, type_word(to)));
    }
}

/* ---- Rounding and wrapping ---- */

/* The kernel narrows by storing, by writing each element, and within the class. */
static void judge_narrowing(Bench *bench, const WordCheck *check, TaskFunction *kernel)
{
    const Scalar *values = bench->operands[check->from][0];
    void *arguments[] = {stored(bench->arena, check->from, values, COUNT),
                         NEW_ARRAY(bench->arena, Scalar, COUNT), NEW_ARRAY(bench->arena, Scalar, COUNT),
                         NEW_ARRAY(bench->arena, Scalar, COUNT)};
    kernel(arguments, 0, COUNT, NULL);
    for (int i = 0; i < COUNT; i++) {
        Scalar expected = scalar_cast(values[i], check->from, check->to);
        for (int way = 1; way <= 3; way++)
            if (!is_same(check->to, element(way == 3 ? check->from : check->to, arguments[way], i), expected))
                cr_assert_fail("way %d narrows %a to %s wrongly", way, as_number(check->from, values[i]),
                               check->label);
    }
}

/* The kernel widens every bit pattern, by loading and by reading each element. */
static void judge_widening(Bench *bench, const WordCheck *check, TaskFunction *kernel)
{
    enum { PATTERNS = 1 << 16 };
    uint16_t *patterns = NEW_ARRAY(bench->arena, uint16_t, PATTERNS);
    for (int i = 0; i < PATTERNS; i++)
        patterns[i] = (uint16_t)i;
    void *arguments[] = {patterns, NEW_ARRAY(bench->arena, float, PATTERNS),
                         NEW_ARRAY(bench->arena, float, PATTERNS)};
    kernel(arguments, 0, PATTERNS, NULL);
    for (int i = 0; i < PATTERNS; i++)
        for (int way = 1; way <= 2; way++)
            if (!is_same(check->to, element(check->to, arguments[way], i), element(check->from, patterns, i)))
                cr_assert_fail("way %d widens element %d of %s wrongly", way, i, check->label);
}

/* Spells out a body in which @ stands for a storage type and $ for its class. */
static const char *for_type(Arena *arena, DType dtype, const char *body)
{
    Text text = {arena};
    for (; *body; body++) {
        if (strchr("@$", *body))
            text_add(&text, "%s", *body == '@' ? type_word(dtype) : class_word(dtype));
        else
            text_add(&text, "%c", *body);
    }
    return text.data;
}

static void add_conversions(Bench *bench, DType narrow)
{
    DType class = dtype_arithmetic(narrow);
    add_check(bench, (WordCheck){judge_narrowing, type_word(narrow), .from = class, narrow},
              for_type(bench->arena, narrow,
                       "for (idx i = first; i < end; i += LANES) {"
                       "    v$ v = load_$(($ *)args[0] + i, LANES);"
                       "    store_@((@ *)args[1] + i, v, LANES);"
                       "    for (int k = 0; k < LANES; k++) write_@((@ *)args[2] + i + k, v[k]);"
                       "    store_$(($ *)args[3] + i, narrow_@(v), LANES); }"));
    add_check(
        bench, (WordCheck){judge_widening, type_word(narrow), .from = narrow, class},
        for_type(bench->arena, narrow,
                 "for (idx i = first; i < end; i += LANES)"
                 "    store_$(($ *)args[1] + i, load_@((@ *)args[0] + i, LANES), LANES);"
                 "for (idx i = first; i < end; i++) write_$(($ *)args[2] + i, read_@((@ *)args[0] + i));"));
}

/* ---- Partial accesses ---- */

/* A page between two that fault when touched. */
static char *guarded_page(size_t page)
{
    char *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(mprotect(pages + page, page, PROT_READ | PROT_WRITE) == 0);
    return pages + page;
}

static Scalar lane_mark(DType dtype, int64_t lane)
{
    return scalar_cast((Scalar){.integer = lane + 1}, HONE_I64, dtype);
}

/* Marks lanes [first, end) at `vector`, and expects the kernel to load just those. */
static void expect_load(const Bench *bench, DType dtype, TaskFunction *kernel, char *vector, int64_t first,
                        int64_t end)
{
    for (int64_t lane = MAX(first, 0); lane < MIN(end, bench->lanes); lane++)
        dtype_store(dtype, vector + lane * dtype_bytes(dtype), 1, 1, (Scalar[]){lane_mark(dtype, lane)});
    Scalar loaded[16];
    uint8_t chosen[16];
    kernel((void *[]){vector, loaded, chosen}, first, end, NULL);
    for (int lane = 0; lane < bench->lanes; lane++) {
        bool inside = first <= lane && lane < end;
        if (chosen[lane] != inside ||
            !is_same(dtype, element(dtype, loaded, lane), lane_mark(dtype, inside ? lane : -1)))
            cr_assert_fail("lane %d of %s [%ld, %ld) is wrong", lane, type_word(dtype), first, end);
    }
}

static void judge_load_between(Bench *bench, const WordCheck *check, TaskFunction *kernel)
{
    size_t size = (size_t)getpagesize();
    char *page = guarded_page(size);
    int64_t bytes = dtype_bytes(check->from), far = INT64_C(1) << 32;
    for (int64_t first = -2; first <= bench->lanes + 1; first++) {
        for (int64_t end = -2; end <= bench->lanes + 2; end++) {
            expect_load(bench, check->from, kernel, page - MAX(first, 0) * bytes, first, end);
            expect_load(bench, check->from, kernel, page + size - MIN(end, bench->lanes) * bytes, first, end);
        }
    }
    expect_load(bench, check->from, kernel, page, INT64_MIN, INT64_MAX);
    expect_load(bench, check->from, kernel, page + size, far, far + 2);
    munmap(page - size, 3 * size);
}

/* The kernel copies `end` elements, and also streams the whole vector that it loaded. */
static void judge_copy(Bench *bench, const WordCheck *check, TaskFunction *kernel)
{
    size_t size = (size_t)getpagesize(), bytes = (size_t)dtype_bytes(check->from);
    char *from = guarded_page(size), *to = guarded_page(size);
    for (int count = 0; count <= bench->lanes; count++) {
        size_t start = size - count * bytes;
        for (int lane = 0; lane < count; lane++)
            dtype_store(check->from, from + start + lane * bytes, 1, 1,
                        (Scalar[]){lane_mark(check->from, lane)});
        memset(to, 0x55, size);
        kernel((void *[]){from + start, to + start, to}, 0, count, NULL);
        cr_assert(memcmp(to + start, from + start, count * bytes) == 0 && to[start - 1] == 0x55, "%s",
                  check->label);
        for (int lane = 0; lane < bench->lanes; lane++)
            cr_assert(is_same(check->from, element(check->from, to, lane),
                              lane_mark(check->from, lane < count ? lane : -1)),
                      "lane %d of %d in %s", lane, count, check->label);
    }
    munmap(from - size, 3 * size);
    munmap(to - size, 3 * size);
}

static void add_accesses(Bench *bench, DType dtype)
{
    /* A compiler that knows the mask might blend from memory, which reads every lane. */
    add_check(
        bench, (WordCheck){judge_copy, type_word(dtype), .from = dtype},
        for_type(bench->arena, dtype,
                 "UNROLLED (count, LANES + 1) if (count == end) {"
                 "    v$ v = load_@(args[0], count); store_@(args[1], v, count); stream_@(args[2], v); }"));
    add_check(bench, (WordCheck){judge_load_between, type_word(dtype), .from = dtype},
              for_type(bench->arena, dtype,
                       "store_@(args[1], load_between_@(args[0], first, end), LANES);"
                       "store_b8(args[2], lanes_between(first, end), LANES);"));
    add_check(
        bench, (WordCheck){judge_copy, type_word(dtype), .from = dtype},
        for_type(
            bench->arena, dtype,
            "v$ v = load_@(args[0], end); store_@(args[1], v, end); stream_@(args[2], v); stream_fence();"));
}

/* ---- Moving lanes ---- */

/* The kernel swaps at distances 1, 2, 4 and on, and then splats lane 1 and the element after it. */
static void judge_lanes(Bench *bench, const WordCheck *check, TaskFunction *kernel)
{
    DType dtype = check->from;
    const Scalar *values = bench->operands[dtype][0];
    Scalar results[6 * 16];
    kernel((void *[]){stored(bench->arena, dtype, values, 16), results}, 0, 0, NULL);
    for (int lane = 0; lane < bench->lanes; lane++) {
        for (int step = 0; 1 << step < bench->lanes; step++)
            cr_assert(is_same(dtype, element(dtype, results, step * 16 + lane), values[lane ^ 1 << step]),
                      "swap_%s", check->label);
        cr_assert(is_same(dtype, element(dtype, results, 64 + lane), values[1]), "splat_%s", check->label);
        cr_assert(is_same(dtype, element(dtype, results, 80 + lane), values[2]), "read_%s", check->label);
    }
}

static void add_lane_moves(Bench *bench, DType class)
{
    add_check(
        bench, (WordCheck){judge_lanes, type_word(class), .from = class},
        for_type(
            bench->arena, class,
            "@ *in = args[0], *out = args[1]; v@ v = load_@(in, LANES);"
            "UNROLLED (step, 4) if (1 << step < LANES) store_@(out + step * 16, swap_@(v, 1 << step), LANES);"
            "store_@(out + 64, splat_@(v[1]), LANES);"
            "for (int k = 0; k < LANES; k++) write_@(out + 80 + k, read_@(in + 2));"));
}

/* ---- Indices ---- */

static void judge_indices(__attribute__((unused)) Bench *bench,
                          __attribute__((unused)) const WordCheck *check, TaskFunction *kernel)
{
    static const int64_t CASES[][4] = {/* a, b, floor_div, floor_mod */
                                       {7, 2, 3, 1},
                                       {-7, 2, -4, 1},
                                       {7, -2, -4, -1},
                                       {-7, -2, 3, -1},
                                       {-6, 3, -2, 0},
                                       {0, 5, 0, 0},
                                       {5, 0, 0, 0},
                                       {5, -1, -5, 0},
                                       {INT64_MIN, -1, INT64_MIN, 0},
                                       {INT64_MAX, 2, INT64_MAX / 2, 1}};
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        int64_t a = CASES[i][0], b = CASES[i][1], found[6];
        kernel((void *[]){found}, a, b, NULL);
        cr_assert(found[0] == CASES[i][2] && found[1] == CASES[i][3], "%ld by %ld", a, b);
        cr_assert(found[2] == MIN(a, b) && found[3] == MAX(a, b));
        cr_assert(a < 0 || b <= 0 || (found[4] == found[0] && found[5] == found[1]));
    }
}

static const char INDEX_WORDS[] =
    "idx *out = args[0]; out[0] = floor_div(first, end); out[1] = floor_mod(first, end);"
    "out[2] = min_idx(first, end); out[3] = max_idx(first, end);"
    "if (first >= 0 && end > 0) out[4] = quotient(first, end), out[5] = modulo(first, end);";

/* ---- The tests ---- */

static void check_architecture(Arena *arena, const char *architecture)
{
    Bench bench = {arena, cpu_open(arena, architecture, 1), processor_architecture(architecture)->lanes};
    for (DType dtype = 0; dtype < (DType)KERNEL_DTYPE_COUNT; dtype++) {
        add_accesses(&bench, dtype);
        if (dtype_arithmetic(dtype) != dtype) {
            add_conversions(&bench, dtype);
            continue;
        }
        for (int k = 0; k < MAX_ARITY; k++)
            bench.operands[dtype][k] = make_operand(arena, dtype, k);
        add_class_ops(&bench, dtype);
        add_lane_moves(&bench, dtype);
    }
    add_check(&bench, (WordCheck){judge_indices}, INDEX_WORDS);
    cpu_units_build(bench.device, arena, bench.units.items, bench.units.count);
    for (int i = 0; i < bench.units.count; i++)
        bench.checks.items[i].judge(&bench, &bench.checks.items[i],
                                    cpu_unit_load(bench.device, arena, bench.units.items[i]));
}

ARENA_TEST(cpu_vector, avx512)
{
    if (!processor_architecture("avx512")->is_present())
        cr_skip_test("this processor lacks AVX-512");
    check_architecture(arena, "avx512");
}

ARENA_TEST(cpu_vector, avx2)
{
    if (!processor_architecture("avx2")->is_present())
        cr_skip_test("this processor lacks AVX2");
    check_architecture(arena, "avx2");
}

ARENA_TEST(cpu_vector, portable)
{
    check_architecture(arena, "portable");
}
