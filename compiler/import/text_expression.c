/* Expressions of the text form: literals, names, lists and integer arithmetic. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/text_reader.h"
#include "sym/parse.h"

/* ---- Kinds of value ---- */

static const char *const KIND_NAMES[] = {
    [ARGUMENT_NONE] = "none",          [ARGUMENT_TENSOR] = "a tensor",
    [ARGUMENT_INTEGER] = "an integer", [ARGUMENT_LARGE] = "an integer beyond 2^62",
    [ARGUMENT_REAL] = "a real number", [ARGUMENT_BOOL] = "true or false",
    [ARGUMENT_TEXT] = "a string",      [ARGUMENT_DTYPE] = "an element type",
    [ARGUMENT_LIST] = "a list",        [ARGUMENT_NUMBER] = "a number known only at run time",
};

Argument expect_kind(Argument value, ArgumentKind kind, const char *what)
{
    if (value.kind != kind && !(value.kind == ARGUMENT_NUMBER && kind == ARGUMENT_TENSOR))
        fail("%s must be %s, not %s", what, KIND_NAMES[kind], KIND_NAMES[value.kind]);
    return value;
}

int64_t expect_constant(Argument value, const char *what)
{
    if (value.kind == ARGUMENT_LARGE)
        return value.large;
    if (!sym_is_const(expect_kind(value, ARGUMENT_INTEGER, what).integer))
        fail("%s must be a constant", what);
    return sym_value(value.integer);
}

Scalar expect_scalar(Argument value, DType dtype, const char *what)
{
    bool whole = value.kind == ARGUMENT_INTEGER || value.kind == ARGUMENT_LARGE;
    if (dtype_is_float(dtype))
        return (Scalar){whole ? (double)expect_constant(value, what)
                              : expect_kind(value, ARGUMENT_REAL, what).real};
    if (dtype == HONE_BOOL && !whole)
        return (Scalar){.integer = expect_kind(value, ARGUMENT_BOOL, what).truth};
    int64_t integer = expect_constant(value, what);
    if (integer < dtype_lowest(dtype).integer || integer > dtype_highest(dtype).integer)
        fail("%s (%" PRId64 ") does not fit in %s", what, integer, dtype_name(dtype));
    return (Scalar){.integer = integer};
}

Syms expect_integers(Reader *reader, Argument value, const char *what)
{
    Sym *items = NEW_ARRAY(reader->arena, Sym, expect_kind(value, ARGUMENT_LIST, what).list.count);
    const char *each = arena_printf(reader->arena, "each of %s", what);
    for (int i = 0; i < value.list.count; i++)
        items[i] = expect_kind(value.list.items[i], ARGUMENT_INTEGER, each).integer;
    return (Syms){items, value.list.count};
}

const Value *expect_tensors(Reader *reader, Arguments values, const char *what)
{
    Value *tensors = NEW_ARRAY(reader->arena, Value, values.count);
    for (int i = 0; i < values.count; i++)
        tensors[i] = expect_kind(values.items[i], ARGUMENT_TENSOR, what).tensor;
    return tensors;
}

Argument argument_of_list(Arguments items)
{
    return (Argument){ARGUMENT_LIST, .list = {items.items, items.count}};
}

static void flatten_into(Reader *reader, Argument value, Arguments *items)
{
    reader_spend(reader, 1);
    if (value.kind != ARGUMENT_LIST) {
        LIST_PUSH(reader->arena, *items, value);
        return;
    }
    reader_nest(reader, 1);
    LIST_EACH (item, value.list)
        flatten_into(reader, *item, items);
    reader_nest(reader, -1);
}

Arguments reader_flatten(Reader *reader, Argument value)
{
    Arguments items = {0};
    flatten_into(reader, value, &items);
    return items;
}

/* ---- Names ---- */

void text_scope_bind(Scope *scope, const char *name, Argument value)
{
    void **place = map_place_text(&scope->values, name);
    if (!*place) {
        *place = NEW(scope->values.arena, Argument);
        LIST_PUSH(scope->values.arena, scope->names, name);
    }
    value.keyword = NULL;
    *(Argument *)*place = value;
}

static const struct {
    const char *name;
    Argument value;
} CONSTANTS[] = {{"none", {ARGUMENT_NONE}},
                 {"true", {ARGUMENT_BOOL, .truth = true}},
                 {"false", {ARGUMENT_BOOL, .truth = false}},
                 {"inf", {ARGUMENT_REAL, .real = INFINITY}},
                 {"nan", {ARGUMENT_REAL, .real = NAN}}};

static Words visible_names(Reader *reader)
{
    Words names = {0};
    for (const Scope *scope = reader->scope; scope; scope = scope->parent)
        LIST_EACH (name, scope->names)
            LIST_PUSH(reader->arena, names, *name);
    for (int i = 0; i < COUNT_OF(CONSTANTS); i++)
        LIST_PUSH(reader->arena, names, CONSTANTS[i].name);
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        LIST_PUSH(reader->arena, names, dtype_name(dtype));
    return names;
}

Argument reader_name(Reader *reader)
{
    if (reader->next->kind != TOKEN_NAME)
        reader_refuse_next(reader, "a name");
    const char *name = reader_take(reader)->text;
    for (const Scope *scope = reader->scope; scope; scope = scope->parent) {
        const Argument *value = map_find_text(&scope->values, name);
        if (value)
            return *value;
    }
    for (int i = 0; i < COUNT_OF(CONSTANTS); i++)
        if (strcmp(name, CONSTANTS[i].name) == 0)
            return CONSTANTS[i].value;
    Argument type = {ARGUMENT_DTYPE};
    if (!dtype_from_name(name, &type.dtype))
        fail_unknown("name", name, visible_names(reader));
    return type;
}

/* A name or a call, and any indices after it. */
static Argument read_reference(Reader *reader)
{
    Argument value = token_is(reader->next + 1, "(") ? reader_call(reader) : reader_name(reader);
    while (reader_accept(reader, "[")) {
        int count = expect_kind(value, ARGUMENT_LIST, "what is indexed").list.count;
        int64_t index = expect_constant(reader_expression(reader), "an index");
        if (index < -count || index >= count)
            fail("index %" PRId64 " is outside a list of %d", index, count);
        reader_expect(reader, "]");
        value = value.list.items[index < 0 ? index + count : index];
    }
    return value;
}

/* ---- Integer arithmetic, which sym_parse reads from the source ---- */

/* Its own parentheses use the stack too. */
enum { ARITHMETIC_NESTING = 8 };

typedef struct {
    Reader *reader;
    Sym first; /* the first operand, if it has been read already */
} Arithmetic;

static void skip_to(Reader *reader, const char *cursor)
{
    while (reader->next->start < cursor)
        reader_take(reader);
}

static Sym resolve_operand(const char **cursor, void *data)
{
    Arithmetic *arithmetic = data;
    Reader *reader = arithmetic->reader;
    Sym operand = arithmetic->first;
    arithmetic->first = NULL;
    if (!operand) {
        skip_to(reader, *cursor);
        if (reader->next->kind != TOKEN_NAME)
            return NULL;
        operand = expect_kind(read_reference(reader), ARGUMENT_INTEGER, "an operand of arithmetic").integer;
    }
    *cursor = reader->next[-1].end;
    return operand;
}

static Argument read_arithmetic(Reader *reader, const char *cursor, Sym first)
{
    reader_nest(reader, ARITHMETIC_NESTING);
    Sym result = sym_parse(&cursor, resolve_operand, &(Arithmetic){reader, first});
    reader_nest(reader, -ARITHMETIC_NESTING);
    skip_to(reader, cursor);
    if (!result)
        reader_refuse_next(reader, "integer arithmetic (on one line, and nested at most 64 deep)");
    return (Argument){ARGUMENT_INTEGER, .integer = result};
}

/* ---- Literals ---- */

/* Reads a number that a Sym cannot hold: a real one, or a large integer. */
static bool read_wide_number(Reader *reader, Argument *value)
{
    bool negative = token_is(reader->next, "-");
    const Token *number = reader->next + negative;
    bool whole = number->kind == TOKEN_INTEGER;
    if (!whole && number->kind != TOKEN_REAL && !token_is(number, "inf") && !token_is(number, "nan"))
        return false;
    const char *text = negative ? arena_printf(reader->arena, "-%s", number->text) : number->text;
    errno = 0;
    *value = whole ? (Argument){ARGUMENT_LARGE, .large = strtoll(text, NULL, 10)}
                   : (Argument){ARGUMENT_REAL, .real = strtod(text, NULL)};
    bool overflowed = errno == ERANGE && (whole || isinf(value->real));
    if (whole && value->large > -SYM_LIMIT && value->large < SYM_LIMIT)
        return false;
    skip_to(reader, number->end);
    if (overflowed)
        fail("the number %s is too large", text);
    return true;
}

static Argument read_list(Reader *reader)
{
    Arguments items = {0};
    for (int count = 0; reader_more(reader, "]", &count);)
        LIST_PUSH(reader->arena, items, reader_expression(reader));
    return argument_of_list(items);
}

static bool starts_arithmetic(const Token *token)
{
    static const char *const STARTS[] = {"(", "-", "+", "not", "min", "max", "Min", "Max"};
    for (int i = 0; i < COUNT_OF(STARTS); i++)
        if (token_is(token, STARTS[i]))
            return true;
    return token->kind == TOKEN_INTEGER;
}

static Argument read_value(Reader *reader)
{
    const Token *first = reader->next;
    Argument value;
    if (read_wide_number(reader, &value))
        return value;
    if (starts_arithmetic(first))
        return read_arithmetic(reader, first->start, NULL);
    if (first->kind == TOKEN_STRING)
        return (Argument){ARGUMENT_TEXT, .text = reader_take(reader)->text};
    if (reader_accept(reader, "["))
        return read_list(reader);
    if (token_is(first, "for") && first[1].kind == TOKEN_NAME)
        return reader_loop(reader);
    if (first->kind != TOKEN_NAME)
        reader_refuse_next(reader, "a value");
    value = read_reference(reader);
    return value.kind == ARGUMENT_INTEGER ? read_arithmetic(reader, first->start, value.integer) : value;
}

Argument reader_expression(Reader *reader)
{
    reader_nest(reader, 1);
    Argument value = read_value(reader);
    reader_nest(reader, -1);
    if (reader->next->kind == TOKEN_MARK && strchr("+-*/%<>", reader->next->text[0]))
        fail("'%s' cannot be used here: arithmetic is for integers, with // to divide, and tensors need an "
             "op such as aten.add",
             reader_take(reader)->text);
    return value;
}

Arguments reader_arguments(Reader *reader)
{
    Arguments arguments = {0};
    reader_expect(reader, "(");
    const char *keyword = NULL;
    for (int count = 0; reader_more(reader, ")", &count);) {
        if (reader->next->kind == TOKEN_NAME && token_is(reader->next + 1, "=")) {
            keyword = reader_take(reader)->text;
            reader_take(reader);
        } else if (keyword) {
            reader_refuse_next(reader, "key=value after an argument with a key");
        }
        Argument value = reader_expression(reader);
        value.keyword = keyword;
        reader_spend(reader, value.kind == ARGUMENT_LIST ? value.list.count : 0);
        LIST_PUSH(reader->arena, arguments, value);
    }
    return arguments;
}
