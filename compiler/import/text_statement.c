/* Statements of the text form: declarations, assignments, outputs and loops. */
#include <inttypes.h>
#include <math.h>

#include "import/text_reader.h"

/* One value, or a list of several that commas separate. */
static Argument read_values(Reader *reader)
{
    Arguments values = {0};
    do
        LIST_PUSH(reader->arena, values, reader_expression(reader));
    while (reader_accept(reader, ","));
    return values.count == 1 ? values.items[0] : argument_of_list(values);
}

static Type read_type(Reader *reader)
{
    DType dtype = expect_kind(reader_name(reader), ARGUMENT_DTYPE, "the start of a type").dtype;
    if (!token_is(reader->next, "["))
        reader_refuse_next(reader, "sizes in square brackets");
    Syms sizes = expect_integers(reader, reader_expression(reader), "the sizes");
    if (sizes.count > MAX_RANK)
        fail("a tensor has at most %d axes, not %d", MAX_RANK, sizes.count);
    return (Type){dtype, sizes.count, sizes.items};
}

/* ---- Declarations ---- */

static int64_t read_bound(Reader *reader)
{
    Argument bound = reader_expression(reader);
    if (bound.kind == ARGUMENT_REAL && isinf(bound.real))
        return bound.real < 0 ? INT64_MIN : INT64_MAX;
    return expect_constant(bound, "a size's bound");
}

static Sym declare_input_size(Reader *reader, const Token *place, Constraint stated, int64_t hint)
{
    void **declared = map_place_text(&reader->sizes, stated.name);
    reader->blamed = *place;
    if (*declared)
        fail("the size '%s' is declared twice", stated.name);
    *declared = reader;
    return sym_size(reader->graph->pool, stated.name, stated.range, hint);
}

static Sym read_data_size(Reader *reader, Constraint stated, int64_t hint)
{
    Value value = expect_kind(reader_expression(reader), ARGUMENT_TENSOR, "a size's value").tensor;
    reader->graph->origin = reader->scope->origin;
    reader->graph->constraint = stated;
    return graph_add_item(reader->graph, value, stated.range, hint);
}

static void read_size(Reader *reader)
{
    const Token *place = reader->next;
    const char *name = reader_take_free_name(reader);
    Interval range;
    reader_expect(reader, "in");
    reader_expect(reader, "[");
    range.low = read_bound(reader);
    reader_expect(reader, ",");
    range.high = read_bound(reader);
    reader_expect(reader, "]");
    reader_expect(reader, "hint");
    int64_t hint = sym_value(sym_const(expect_constant(reader_expression(reader), "a hint")));
    if (hint < range.low || hint > range.high)
        fail("the hint %" PRId64 " is outside the range of '%s'", hint, name);
    Constraint stated = {name, range};
    Sym size = reader_accept(reader, "=") ? read_data_size(reader, stated, hint)
                                          : declare_input_size(reader, place, stated, hint);
    text_scope_bind(reader->scope, name, (Argument){ARGUMENT_INTEGER, .integer = size});
}

static void read_guard(Reader *reader)
{
    const char *start = reader->next->start;
    Sym holds = expect_kind(reader_expression(reader), ARGUMENT_INTEGER, "a guard").integer;
    const char *text = arena_printf(reader->arena, "%.*s", (int)(reader->next[-1].end - start), start);
    if (reader_accept(reader, ","))
        text = expect_kind(reader_expression(reader), ARGUMENT_TEXT, "a guard's message").text;
    if (!graph_can_guard(reader->graph, holds))
        fail("a guard is checked on every call, so it cannot be inside a region");
    graph_add_guard(reader->graph, holds, text);
}

/* The name by which the graph's caller knows an input or a weight. */
static const char *read_outer_name(Reader *reader, const char *name)
{
    if (reader->next->kind == TOKEN_STRING)
        return reader_take(reader)->text;
    if (!reader->scope->repeated)
        return name;
    void **count = map_place_text(&reader->declared, name);
    if (!*count)
        *count = NEW(reader->arena, int);
    return arena_printf(reader->arena, "%s_%d", name, (*(int *)*count)++);
}

static void read_tensor(Reader *reader, OpKind op, bool is_parameter)
{
    const Token *place = reader->next;
    const char *name = reader_take_free_name(reader), *outer_name = read_outer_name(reader, name);
    reader_expect(reader, ":");
    Type type = read_type(reader);
    Attributes at = {.text = outer_name, .dtype = type.dtype, .sizes = {type.sizes, type.rank}};
    at.weight =
        op == OP_WEIGHT || token_is(reader->next, "=") ? reader_weight(reader, type, is_parameter) : NULL;
    reader->blamed = *place;
    reader->graph->origin = reader->scope->origin;
    text_scope_bind(reader->scope, name,
                    (Argument){ARGUMENT_TENSOR, .tensor = graph_add(reader->graph, op, NULL, 0, &at)});
}

static void read_input(Reader *reader)
{
    read_tensor(reader, OP_INPUT, false);
}

static void read_weight(Reader *reader)
{
    read_tensor(reader, OP_WEIGHT, false);
}

static void read_parameter(Reader *reader)
{
    read_tensor(reader, OP_WEIGHT, true);
}

static void read_origin(Reader *reader)
{
    Argument origin = reader_expression(reader);
    reader->scope->origin =
        origin.kind == ARGUMENT_NONE ? NULL : expect_kind(origin, ARGUMENT_TEXT, "an origin").text;
}

static void read_output(Reader *reader)
{
    Graph *graph = reader->graph;
    bool can_name = reader->next->kind == TOKEN_STRING || reader->next->kind == TOKEN_NAME;
    if (can_name && token_is(reader->next + 1, "=")) {
        const char *name = reader_take(reader)->text;
        reader_take(reader);
        graph_add_output(graph, name,
                         expect_kind(reader_expression(reader), ARGUMENT_TENSOR, "an output").tensor);
        return;
    }
    Arguments values = reader_flatten(reader, read_values(reader));
    const Value *tensors = expect_tensors(reader, values, "an output");
    for (int i = 0; i < values.count; i++)
        graph_add_output(graph, arena_printf(reader->arena, "output_%d", graph->output_names.count),
                         tensors[i]);
}

/* ---- Assignments and loops ---- */

typedef struct {
    const Token *name;
    const Type *type; /* if one is stated */
} Target;

typedef LIST(Target) Targets;

static Targets read_targets(Reader *reader)
{
    Targets targets = {0};
    do {
        Target target = {reader->next};
        reader_take_free_name(reader);
        if (reader_accept(reader, ":")) {
            Type type = read_type(reader);
            target.type = COPY_ARRAY(reader->arena, &type, 1);
        }
        LIST_PUSH(reader->arena, targets, target);
    } while (reader_accept(reader, ","));
    return targets;
}

static void assign_one(Reader *reader, Target target, Argument value)
{
    reader->blamed = *target.name;
    reader_spend(reader, 1);
    if (target.type) {
        Type type = graph_type(reader->graph, expect_kind(value, ARGUMENT_TENSOR, target.name->text).tensor);
        if (!type_equal(type, *target.type))
            fail("%s is %s, not %s", target.name->text, type_string(reader->arena, type),
                 type_string(reader->arena, *target.type));
    }
    text_scope_bind(reader->scope, target.name->text, value);
}

static void assign(Reader *reader, Targets targets, Argument value)
{
    reader->blamed = *targets.items[0].name;
    int count = value.kind == ARGUMENT_LIST ? value.list.count : 1;
    if (targets.count > 1 && count != targets.count)
        fail("there are %d names for %d value%s", targets.count, count, count == 1 ? "" : "s");
    for (int i = 0; i < targets.count; i++)
        assign_one(reader, targets.items[i], targets.count > 1 ? value.list.items[i] : value);
}

Argument reader_loop(Reader *reader)
{
    reader_expect(reader, "for");
    Targets targets = read_targets(reader);
    reader_expect(reader, "in");
    Argument items = expect_kind(reader_expression(reader), ARGUMENT_LIST, "what a loop runs over");
    const Token *body = reader_expect(reader, "{");
    bool was_repeated = reader->scope->repeated;
    reader->scope->repeated = true;
    Arguments results = {0};
    LIST_EACH (item, items.list) {
        assign(reader, targets, *item);
        reader->next = body;
        LIST_PUSH(reader->arena, results, reader_block(reader, reader->scope, "yield"));
    }
    reader->scope->repeated = was_repeated;
    reader->next = body + body->span + 1;
    return argument_of_list(results);
}

/* ---- Blocks ---- */

static const struct {
    const char *word;
    void (*read)(Reader *reader);
} STATEMENTS[] = {{"size", read_size},     {"guard", read_guard},         {"input", read_input},
                  {"weight", read_weight}, {"parameter", read_parameter}, {"origin", read_origin},
                  {"output", read_output}};

/* The words that begin statements are not reserved: `weight = ...` is an assignment. */
static bool starts_assignment(const Token *token)
{
    return token->kind == TOKEN_NAME &&
           (token_is(token + 1, "=") || token_is(token + 1, ",") || token_is(token + 1, ":"));
}

static void read_statement(Reader *reader)
{
    const Token *first = reader->next;
    if (starts_assignment(first)) {
        Targets targets = read_targets(reader);
        reader_expect(reader, "=");
        assign(reader, targets, read_values(reader));
        return;
    }
    Words known = {0};
    for (int i = 0; i < COUNT_OF(STATEMENTS); i++) {
        if (reader_accept(reader, STATEMENTS[i].word)) {
            STATEMENTS[i].read(reader);
            return;
        }
        LIST_PUSH(reader->arena, known, STATEMENTS[i].word);
    }
    if (first->kind != TOKEN_NAME)
        reader_refuse_next(reader, "a statement");
    if (token_is(first, "return") || token_is(first, "yield"))
        fail("'%s' cannot be here: a def ends with return, a loop or a region with yield, and a graph has "
             "outputs",
             reader_take(reader)->text);
    if (!token_is(first, "for") && !token_is(first + 1, "("))
        fail_unknown("statement", reader_take(reader)->text, known);
    reader_expression(reader);
}

static Argument read_statements(Reader *reader, const char *ending)
{
    for (reader_skip_breaks(reader); !token_is(reader->next, "}"); reader_skip_breaks(reader)) {
        if (ending && !starts_assignment(reader->next) && reader_accept(reader, ending))
            return read_values(reader);
        read_statement(reader);
        if (reader->next->kind != TOKEN_BREAK && !token_is(reader->next, "}"))
            reader_refuse_next(reader, "the end of the statement");
    }
    return (Argument){ARGUMENT_LIST};
}

Argument reader_block(Reader *reader, Scope *scope, const char *ending)
{
    Scope *outer = reader->scope;
    reader->scope = scope;
    reader_expect(reader, "{");
    Argument result = read_statements(reader, ending);
    reader_skip_breaks(reader);
    reader_expect(reader, "}");
    reader->scope = outer;
    return result;
}
