/* A .pt2 archive's types: dtype codes, size symbols, their ranges, and sizes in sympy's text. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "import/pt2.h"

enum { MAX_NESTING = 64 };

DType pt2_dtype(int64_t code)
{
    static const int CODES[DTYPE_COUNT] = {
        [HONE_U8] = 1,           [HONE_I8] = 2,           [HONE_I16] = 3,        [HONE_I32] = 4,
        [HONE_I64] = 5,          [HONE_F16] = 6,          [HONE_F32] = 7,        [HONE_F64] = 8,
        [HONE_BOOL] = 12,        [HONE_BF16] = 13,        [HONE_F8_E4M3FN] = 29, [HONE_F8_E5M2] = 30,
        [HONE_F8_E4M3FNUZ] = 31, [HONE_F8_E5M2FNUZ] = 32, [HONE_F8_E8M0FNU] = 33};
    for (int i = 0; i < DTYPE_COUNT; i++)
        if (code == CODES[i])
            return (DType)i;
    if (code >= 9 && code <= 11)
        fail("complex tensors are not supported");
    if (code == 28 || code == 34 || code == 35)
        fail("unsigned integers wider than 8 bits are not supported");
    fail("PyTorch's scalar type %" PRId64 " is not supported", code);
}

bool pt2_depends_on_data(const json_t *size)
{
    const json_t *expression = json_object_get(size, "as_expr");
    return expression && !json_is_object(json_object_get(expression, "hint"));
}

Interval pt2_range(const Importer *importer, const char *name)
{
    const json_t *range =
        json_object_get(json_need(importer->program, "range_constraints", JSON_OBJECT), name);
    const json_t *low = json_object_get(range, "min_val"), *high = json_object_get(range, "max_val");
    return (Interval){json_is_integer(low) ? json_integer_value(low) : INT64_MIN,
                      json_is_integer(high) ? json_integer_value(high) : INT64_MAX};
}

static bool skip(const char **cursor, const char *word)
{
    bool found = strncmp(*cursor, word, strlen(word)) == 0;
    *cursor += found ? strlen(word) : 0;
    return found;
}

/* Reads Symbol('s0', positive=True, ...), or returns NULL. */
static const char *read_symbol(Arena *arena, const char **cursor)
{
    if (!skip(cursor, "Symbol('"))
        return NULL;
    size_t length = strspn(*cursor, "abcdefghijklmnopqrstuvwxyz_0123456789");
    const char *name = arena_printf(arena, "%.*s", (int)length, *cursor);
    *cursor += strcspn(*cursor, ")");
    return length && skip(cursor, ")") ? name : NULL;
}

static const char *expression_of(const json_t *size)
{
    const json_t *expression = json_object_get(size, "as_expr");
    return expression ? json_need_string(expression, "expr_str") : NULL;
}

/* NULL for anything but a lone symbol. */
static const char *symbol_name(Importer *importer, const json_t *size)
{
    const char *text = expression_of(size);
    return text ? read_symbol(importer->scratch, &text) : NULL;
}

typedef struct {
    Importer *importer;
    const char *cursor;
    Sym stand_in;        /* the value of a symbol that is not declared yet, or NULL */
    const char *unknown; /* the name of the last such symbol */
    bool lenient;        /* an unknown function has that value too */
} Reader;

Sym pt2_power(Sym base, Sym exponent)
{
    if (!sym_is_const(exponent) || sym_value(exponent) < 0 || sym_value(exponent) > MAX_RANK)
        return NULL;
    Sym product = sym_const(1);
    for (int i = 0; i < sym_value(exponent); i++)
        product = sym_mul(product, base);
    return product;
}

static const struct {
    const char *opening;
    Sym (*combine)(Sym a, Sym b);
} FUNCTIONS[] = {
    {"Add(", sym_add},      {"Mul(", sym_mul},
    {"FloorDiv(", sym_div}, {"CleanDiv(", sym_div},
    {"Mod(", sym_mod},      {"PythonMod(", sym_mod},
    {"Min(", sym_min},      {"Max(", sym_max},
    {"Pow(", pt2_power},    {"PowByNatural(", pt2_power},
};

/* Skips to the end of the next parentheses. */
static bool skip_call(const char **cursor)
{
    for (int depth = 0; **cursor; ++*cursor) {
        depth += **cursor == '(';
        if (**cursor == ')' && --depth <= 0)
            return skip(cursor, ")");
    }
    return false;
}

/* Returns NULL for what it cannot read. */
static Sym read_expression(Reader *reader, int depth)
{
    if (skip(&reader->cursor, "Integer(")) {
        char *end;
        int64_t value = strtoll(reader->cursor, &end, 10);
        reader->cursor = end;
        return skip(&reader->cursor, ")") ? sym_const(value) : NULL;
    }
    for (int i = 0; i < COUNT_OF(FUNCTIONS) && depth < MAX_NESTING; i++) {
        if (!skip(&reader->cursor, FUNCTIONS[i].opening))
            continue;
        Sym result = read_expression(reader, depth + 1);
        while (result && skip(&reader->cursor, ", ")) {
            Sym next = read_expression(reader, depth + 1);
            result = next ? FUNCTIONS[i].combine(result, next) : NULL;
        }
        return skip(&reader->cursor, ")") ? result : NULL;
    }
    const char *name = read_symbol(reader->importer->scratch, &reader->cursor);
    Sym known = name ? map_find_text(&reader->importer->symbols, name) : NULL;
    if (!name && reader->lenient && skip_call(&reader->cursor))
        return reader->stand_in;
    if (known || !name)
        return known;
    reader->unknown = name;
    return reader->stand_in;
}

static Sym read_size(Importer *importer, const char *text, Sym stand_in, const char **unknown)
{
    Reader reader = {importer, text, stand_in};
    Sym size = read_expression(&reader, 0);
    if (!size || *reader.cursor)
        fail("an input's size of the form %s is not supported", text);
    *unknown = reader.unknown;
    return size;
}

int64_t pt2_example_size(Importer *importer, const json_t *size)
{
    enum { STAND_IN = 7 };
    const json_t *expression = json_object_get(size, "as_expr");
    if (!pt2_depends_on_data(size))
        return json_need_integer(expression ? json_object_get(expression, "hint") : size, "as_int");
    Reader reader = {importer, expression_of(size), sym_const(STAND_IN), .lenient = true};
    Sym read = read_expression(&reader, 0);
    return read ? sym_hint(read) : STAND_IN;
}

Constraint pt2_new_constraint(Scope *scope, JsonList outputs)
{
    Importer *importer = scope->importer;
    const char *output = outputs.count ? pt2_name(outputs.items[0]) : NULL;
    if (!output)
        return (Constraint){0};
    const json_t *number = json_object_get(json_object_get(scope->json, "sym_int_values"), output);
    const json_t *meta = json_object_get(json_object_get(scope->json, "tensor_values"), output);
    JsonList sizes = meta ? json_need_list(importer->scratch, meta, "sizes") : (JsonList){&number, 1};
    LIST_EACH (size, sizes) {
        const char *name = pt2_depends_on_data(*size) ? symbol_name(importer, *size) : NULL;
        if (name && !map_find_text(&importer->data_symbols, name)) {
            *map_place_text(&importer->data_symbols, name) = importer;
            return (Constraint){name, pt2_range(importer, name)};
        }
    }
    return (Constraint){0};
}

Sym pt2_size(Importer *importer, const json_t *size)
{
    const char *text = expression_of(size), *unknown;
    int64_t example = pt2_example_size(importer, size);
    Sym read = text ? read_size(importer, text, NULL, &unknown) : sym_const(example);
    if (example < 0 || sym_hint(read) != example)
        fail("the archive is damaged: an input's example size is %" PRId64, example);
    return read;
}

/* Tracing assumes that a dynamic size is at least 2, and records that, yet PyTorch runs the result on 1. */
static void declare(Importer *importer, const char *name, int64_t example)
{
    Interval range = pt2_range(importer, name);
    if (range.low <= 2)
        range.low = range.low >= 1;
    if (example < range.low || example > range.high)
        fail("the archive is damaged: the example of the size %s is outside its range", name);
    Graph *graph = importer->graph;
    Sym symbol = sym_size(graph->pool, arena_printf(graph->arena, "%s", name), range, example);
    *map_place_text(&importer->symbols, name) = (void *)symbol;
}

/* Declares the symbol in a size such as s, or 2 * s + 1, by solving for its example. */
static void declare_symbol_of(Importer *importer, const json_t *size)
{
    const char *text = expression_of(size), *name = NULL;
    Sym offset = text ? read_size(importer, text, sym_const(0), &name) : NULL;
    if (!name)
        return;
    Sym slope = sym_sub(read_size(importer, text, sym_const(1), &name), offset);
    declare(importer, name,
            sym_hint(sym_div(sym_sub(sym_const(pt2_example_size(importer, size)), offset), slope)));
}

void pt2_declare_sizes(Importer *importer, JsonList metas)
{
    for (int derived = 0; derived < 2; derived++) {
        LIST_EACH (meta, metas) {
            JsonList sizes = json_need_list(importer->scratch, *meta, "sizes");
            LIST_EACH (size, sizes)
                if (derived || symbol_name(importer, *size))
                    declare_symbol_of(importer, *size);
        }
    }
}
