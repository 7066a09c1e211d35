/* The exact forms that generated addresses rely on, and the algebra's limits. */
#include <string.h>

#include "support/protect.h"
#include "sym/parse.h"

/* Sizes n >= 0, m >= 2 and 1 <= s <= 8, and axes i0 to i3 over the given extents. */
typedef struct {
    SymPool *pool;
    Sym axes[4];
} Names;

static Sym resolve(const char **cursor, void *data)
{
    const Names *names = data;
    const char *at = *cursor;
    if (at[0] == 'i') {
        *cursor += 2;
        return names->axes[at[1] - '0'];
    }
    LIST_EACH (size, sym_pool_sizes(names->pool))
        if (sym_leaf(*size).name[0] == at[0]) {
            ++*cursor;
            return *size;
        }
    return NULL;
}

static Sym parse(Names *names, const char *text)
{
    const char *cursor = text;
    Sym x = sym_parse(&cursor, resolve, names);
    cr_assert(x && !*cursor, "%s stopped at: %s", text, cursor);
    return x;
}

static Names names_create(Arena *arena, const char *extents)
{
    Names names = {sym_pool_create(arena)};
    sym_size(names.pool, "n", (Interval){0, INT64_MAX}, 5);
    sym_size(names.pool, "m", (Interval){2, INT64_MAX}, 7);
    sym_size(names.pool, "s", (Interval){1, 8}, 3);
    for (int slot = 0; *extents; slot++) {
        names.axes[slot] = sym_axis(names.pool, slot, sym_parse(&extents, resolve, &names));
        extents += *extents == ',';
    }
    return names;
}

ARENA_TEST(sym, simplifies)
{
    static const struct {
        const char *extents, *given, *wanted;
    } CASES[] = {
        {"9, 9", "(4 * i0 + i1) // 4", "i0 + i1 // 4"},
        {"9, 9", "(4 * i0 + i1) % 4", "i1 % 4"},
        {"n, m", "(i0 * m + i1) // m", "i0"},
        {"m, n", "(i0 * n + i1) % n", "i1"},
        {"m, n", "(m * n - 1 - i1) // n", "m - 1"},
        {"4", "(i0 + 9) // 8", "1"},
        {"4", "(i0 + 9) % 8", "i0 + 1"},
        {"99", "(6 * i0) // 4", "(3 * i0) // 2"},
        {"99", "(6 * i0) % 4", "2 * ((3 * i0) % 2)"},
        {"99", "(i0 * m) // (4 * m)", "i0 // 4"},
        {"99", "i0 // 3 // 5", "i0 // 15"},
        {"n * m * s", "i0 // n // m", "i0 // (n * m)"},
        {"", "((n + 1) // 2 + 1) // 2", "(n + 3) // 4"},
        {"2 ** 24", "(4096 * (i0 % 4096) + i0 // 4096) // 5", "(i0 // 4096 + 4096 * (i0 % 4096)) // 5"},
        {"99", "i0 % 12 % 4", "i0 % 4"},
        {"n", "i0 % (m * s) % m", "i0 % m"},
        {"99", "i0 % 12 // 4", "(i0 // 4) % 3"},
        {"n", "i0 % (m * s) // m", "(i0 // m) % s"},
        {"99, 16", "(16 * i0 + i1) // 64", "i0 // 4"},
        {"99, 16", "(16 * i0 + i1) % 64", "i1 + 16 * (i0 % 4)"},
        {"n, 16", "(16 * i0 + i1) % (16 * m)", "i1 + 16 * (i0 % m)"},
        {"99, m", "(m * i0 + i1) % (4 * m)", "m * (i0 % 4) + i1"},
        {"99, m + 1", "((m + 1) * i0 + i1) // (4 * m + 4)", "i0 // 4"},
        {"99, 16", "(16 * i0 + 15 - i1) // 64", "i0 // 4"},
        {"99", "35 * (i0 // 7) + 5 * (i0 % 7)", "5 * i0"},
        {"99", "11 * (i0 % 9) + i0 // 9", "i0 // 9 + 11 * (i0 % 9)"},
        {"99", "(11 * (i0 % 9) + i0 // 9) % 11 * 9 + (11 * (i0 % 9) + i0 // 9) // 11", "i0"},
        {"999", "35 * (i0 // 7 % 3) + 5 * (i0 % 7)", "5 * (i0 % 21)"},
        {"n * m * s, 64", "64 * (m * s * (i0 // (m * s)) + s * (i0 // s % m) + i0 % s) + i1", "64 * i0 + i1"},
        {"n * m", "min(i0 // m, n - 1)", "i0 // m"},
        {"n", "max(i0 % m, m - 1)", "m - 1"},
        {"n", "min(i0 + 1, n)", "i0 + 1"},
        {"", "min(min(n, m), m)", "min(n, m)"},
        {"", "(n * m) % n", "0"},
        {"", "-7 // 2 + 100 * (-7 % 2) + 1000 * (7 % -2) + 5 // 0 + 5 % 0", "-904"},
        {"", "1 < 2 < 3 and not 3 > 2 > 2 and (0 or 5) and -2 ** 2 == -4", "1"},
        {"", "s <= 8 and m != 1 and Max(1, m, 0) == m", "1"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        Names names = names_create(arena, CASES[i].extents);
        const char *given = sym_string(arena, parse(&names, CASES[i].given));
        cr_expect_str_eq(given, CASES[i].wanted, "%s became %s", CASES[i].given, given);
    }
}

ARENA_TEST(sym, proves_only_what_holds)
{
    static const struct {
        const char *extents, *a, *b;
        bool holds;
    } CASES[] = {
        {"n, m", "i0 * m + i1", "n * m - 1", true},
        {"n, m", "i0 * m + i1", "n * m - 2", false},
        {"n * s, m", "m * (i0 // s) + i1", "n * m - 1", true},
        {"(n + 1) // 2", "2 * i0", "n - 1", true},
        {"(n + 1) // 2", "2 * i0 + 1", "n - 1", false},
        {"(m - 3) // 2 + 1, 3", "2 * i0 + i1", "m - 1", true},
        {"n // 16, 16", "16 * i0 + i1", "n - 1", true},
        {"", "n", "n * m", true},
        {"", "m", "n * m", false},
        {"", "0", "(m - 2) * (s - 1)", true},
        {"", "m % n", "n - 1", false},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        Names names = names_create(arena, CASES[i].extents);
        cr_expect_eq(sym_proves_at_most(parse(&names, CASES[i].a), parse(&names, CASES[i].b)), CASES[i].holds,
                     "%s <= %s", CASES[i].a, CASES[i].b);
    }
}

ARENA_TEST(sym, flattening_and_unflattening_undo_each_other)
{
    static const char *const SIZES[] = {"1",          "3",    "16", "n", "m", "m - 2", "(n + 1) // 2",
                                        "m // 2 + 1", "2 * s"};
    enum { RANK = 4, CHOICES = COUNT_OF(SIZES) };
    for (int pick = 0; pick < CHOICES * CHOICES * CHOICES * CHOICES; pick += 5) {
        Arena *scratch = arena_create(arena);
        Names names = names_create(scratch, "");
        Sym sizes[RANK], axes[RANK], coordinates[RANK];
        for (int i = 0, left = pick; i < RANK; i++, left /= CHOICES) {
            sizes[i] = parse(&names, SIZES[left % CHOICES]);
            axes[i] = sym_axis(names.pool, i, sizes[i]);
        }
        sym_unflatten(sym_flatten(axes, sizes, RANK), sizes, RANK, coordinates);
        for (int i = 0; i < RANK; i++)
            cr_assert_eq(coordinates[i], axes[i], "case %d: %s", pick, sym_string(arena, coordinates[i]));

        Sym index = sym_axis(names.pool, 0, sym_product(sizes, RANK));
        sym_unflatten(index, sizes, RANK, coordinates);
        Sym back = sym_flatten(coordinates, sizes, RANK);
        cr_assert_eq(back, index, "case %d: %s", pick, sym_string(arena, back));
        arena_destroy(scratch);
    }
}

ARENA_TEST(sym, substitution_simplifies_and_shows_strides)
{
    Names names = names_create(arena, "4096, 256, 16");
    Sym address = parse(&names, "100 * (i0 // 64) + 3 * (i0 % 64)");
    cr_expect_null(sym_stride(address, 0));
    address = sym_substitute(address, (Sym[AXIS_SLOTS]){parse(&names, "16 * i1 + i2")});
    cr_expect(sym_is(sym_stride(address, 2), 3));
    cr_expect(sym_is(sym_stride(address, 0), 0));
    cr_expect_eq(sym_axes(address), AXIS_BIT(1) | AXIS_BIT(2));
    cr_expect_eq(sym_division_count(address), 2);
    cr_expect_eq(sym_stride(parse(&names, "i0 * (m // 2) + i0 + i1"), 0), parse(&names, "m // 2 + 1"));
    cr_expect_null(sym_stride(parse(&names, "i0 * i1"), 0));
}

ARENA_TEST(sym, prints_c)
{
    Names names = names_create(arena, "99");
    Text text = {arena};
    sym_print(&text, parse(&names, "5000000000 * i0 + i0 // m + m // n - (i0 - m) % s + min(n, 3)"),
              &(SymStyle){true});
    cr_expect_str_eq(
        text.data,
        "5000000000LL * i0 + quotient(i0, m) + floor_div(m, n) - floor_mod(i0 - m, s) + min_idx(n, 3)");
}

ARENA_TEST(sym, evaluation_saturates)
{
    Names names = names_create(arena, "");
    Sym x = parse(&names, "n * m * s + 1");
    cr_expect_eq(sym_hint(x), 106);
    cr_expect_eq(sym_evaluate(x, (int64_t[]){1LL << 40, 1LL << 40, 2}), INT64_MAX);
    cr_expect_eq(sym_magnitude(x), INT64_MAX);
}

ARENA_TEST(sym, parsing_stops_at_the_fault)
{
    static const char *const CASES[][2] = {{"n + x", "x"},
                                           {"(n + 1]", "]"},
                                           {"2 * 1.5", "1.5"},
                                           {"99999999999999999999", "99999999999999999999"},
                                           {"n +\n1", "\n1"}};
    Names names = names_create(arena, "");
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const char *cursor = CASES[i][0];
        cr_expect_null(sym_parse(&cursor, resolve, &names));
        cr_expect_str_eq(cursor, CASES[i][1]);
    }
    const char *deep = memset(NEW_ARRAY(arena, char, 100001), '(', 100000);
    cr_expect_null(sym_parse(&deep, resolve, &names));
}

static void pass_the_largest_number(Arena *arena, __attribute__((unused)) void *unused)
{
    Names names = names_create(arena, "");
    parse(&names, "(n + 2 ** 31) * 2 ** 31");
}

/* Each transposition doubles the printed size. */
static void transpose_without_end(Arena *arena, void *rows_text)
{
    Names names = names_create(arena, arena_printf(arena, "11 * %s", (const char *)rows_text));
    Sym index = names.axes[0], rows = parse(&names, rows_text);
    for (int i = 0; i < 100; i++)
        index = sym_add(sym_scale(sym_mod(index, rows), 11), sym_div(index, rows));
}

Test(sym, refuses_what_is_too_large)
{
    expect_failure(pass_the_largest_number, NULL, "too large");
    expect_failure(transpose_without_end, "35", "too large");
    expect_failure(transpose_without_end, "n * m", "too large");
}
