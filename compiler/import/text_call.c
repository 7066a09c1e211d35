/* Calls in the text form: of primitives, ATen ops, defs and the few built-in functions. */
#include <string.h>

#include "graph/print.h"
#include "import/text_reader.h"

enum { MAX_VALUES = 1000000 };

const Argument *reader_match(Reader *reader, Arguments given, const char *callee, Words names, int required)
{
    Argument *matched = NEW_ARRAY(reader->arena, Argument, names.count);
    for (int i = 0; i < given.count; i++) {
        const char *keyword = given.items[i].keyword;
        int place = keyword ? words_find(names, keyword) : i;
        if (place >= names.count)
            fail("%s takes %d argument%s, not %d", callee, names.count, names.count == 1 ? "" : "s",
                 given.count);
        if (place < 0)
            fail_unknown(arena_printf(reader->arena, "%s argument", callee), keyword, names);
        if (matched[place].keyword)
            fail("%s is given '%s' twice", callee, names.items[place]);
        matched[place] = given.items[i];
        matched[place].keyword = names.items[place];
    }
    for (int i = 0; i < required; i++)
        if (!matched[i].keyword)
            fail("%s needs '%s'", callee, names.items[i]);
    return matched;
}

/* ---- Primitives ---- */

/* A primitive, and the attribute that its name settles. */
typedef struct {
    OpKind op;
    Attributes at;
} Callee;

static void add_callee(Reader *reader, const char *variant, Callee callee)
{
    const char *name = primitive_of(callee.op)->name;
    name = variant ? arena_printf(reader->arena, "%s.%s", name, variant) : name;
    *map_place_text(&reader->primitives, name) = COPY_ARRAY(reader->arena, &callee, 1);
    LIST_PUSH(reader->arena, reader->callable, name);
}

static void add_primitives(Reader *reader)
{
    for (int op = 0; op < OP_COUNT; op++) {
        if (primitive_has_reducer(op))
            for (int reducer = 0; reducer < REDUCER_COUNT; reducer++)
                add_callee(reader, reducer_info(reducer)->name, (Callee){op, {.reducer = reducer}});
        else if (op != OP_INPUT && op != OP_WEIGHT && op != OP_ITEM && op != OP_MAP)
            add_callee(reader, NULL, (Callee){op});
    }
    for (int scalar = 0; scalar < SCALAR_OP_COUNT; scalar++)
        add_callee(reader, scalar_info(scalar)->name, (Callee){OP_MAP, {.scalar = scalar}});
}

/* `operand` may be 0. A value has the operand's type if there is one. */
static void set_field(Reader *reader, Attributes *at, const Field *field, Argument given, Value operand)
{
    void *member = (char *)at + field->offset;
    switch (field->kind) {
    case FIELD_DTYPE: at->dtype = expect_kind(given, ARGUMENT_DTYPE, field->name).dtype; break;
    case FIELD_INT: *(int *)member = (int)expect_scalar(given, HONE_I32, field->name).integer; break;
    case FIELD_REAL: *(double *)member = expect_scalar(given, HONE_F64, field->name).real; break;
    case FIELD_SYMS: *(Syms *)member = expect_integers(reader, given, field->name); break;
    case FIELD_VALUE:
        at->value =
            expect_scalar(given, operand ? graph_type(reader->graph, operand).dtype : at->dtype, field->name);
        break;
    default: at->text = expect_kind(given, ARGUMENT_TEXT, field->name).text; break;
    }
}

static void set_fields(Reader *reader, const char *name, Callee *callee, Arguments given, Value operand)
{
    LIST(const Field *) fields = {0};
    Words keys = {0};
    for (const Field *const *field = primitive_of(callee->op)->fields; *field; field++)
        if (graph_field_is_written(callee->op, &callee->at, *field)) {
            LIST_PUSH(reader->arena, fields, *field);
            LIST_PUSH(reader->arena, keys, (*field)->name);
        }
    const Argument *matched = reader_match(reader, given, name, keys, keys.count);
    for (int i = 0; i < fields.count; i++)
        set_field(reader, &callee->at, fields.items[i], matched[i], operand);
}

static const Region *read_region(Reader *reader)
{
    const Scope *outer = reader->scope;
    graph_open_region(reader->graph);
    Scope scope = {outer, {reader->arena}, .origin = outer->origin, .repeated = outer->repeated};
    Arguments results = reader_flatten(reader, reader_block(reader, &scope, "yield"));
    return graph_close_region(reader->graph, expect_tensors(reader, results, "a region's result"),
                              results.count);
}

static Argument results_of(Reader *reader, const Node *node)
{
    Arguments results = {0};
    for (int i = 0; i < node->result_count; i++)
        LIST_PUSH(reader->arena, results, (Argument){ARGUMENT_TENSOR, .tensor = node->result + i});
    return results.count == 1 ? results.items[0] : argument_of_list(results);
}

static Argument call_primitive(Reader *reader, const Token *name, Callee callee, Arguments given)
{
    Arguments positional = {given.items}, keyed = {0};
    LIST_EACH (argument, given) {
        if (argument->keyword)
            LIST_PUSH(reader->arena, keyed, *argument);
        else
            positional.count++;
    }
    positional = reader_flatten(reader, argument_of_list(positional));
    const Value *operands = expect_tensors(reader, positional, "an argument without a key");
    set_fields(reader, name->text, &callee, keyed, positional.count ? operands[0] : 0);

    const Region *regions[MAX_REGIONS] = {0};
    for (int i = 0; i < primitive_of(callee.op)->region_count; i++) {
        if (i)
            reader_expect(reader, "else");
        regions[i] = read_region(reader);
    }
    Graph *graph = reader->graph;
    reader->blamed = *name;
    graph->origin = reader->scope->origin;
    graph_add_with_regions(graph, callee.op, operands, positional.count, &callee.at, regions);
    return results_of(reader, graph->open->nodes.items[graph->open->nodes.count - 1]);
}

/* ---- ATen ops and defs ---- */

const char *token_aten_name(const Token *token)
{
    bool is_call = token->kind == TOKEN_NAME && token_is(token + 1, "(");
    return is_call && strncmp(token->text, "aten.", 5) == 0 ? token->text + 5 : NULL;
}

static Argument call_aten(Reader *reader, const Token *name, Arguments given)
{
    reader->graph->origin = arena_printf(reader->arena, "%s (line %d)", name->text, name->line);
    const char *subject = fail_set_subject(name->text);
    Argument result = aten_call(reader->graph, aten_find(token_aten_name(name)), given.items, given.count);
    fail_set_subject(subject);
    return result;
}

static Argument call_def(Reader *reader, const Token *name, const Section *def, Arguments given)
{
    LIST_EACH (use, reader->uses)
        if (strcmp((*use)->text, name->text) == 0)
            fail("%s uses itself, so inlining it would never end", name->text);
    const Argument *matched = reader_match(reader, given, name->text, def->words, def->words.count);
    Scope scope = {NULL, {reader->arena}, .origin = reader->scope->origin, .repeated = true};
    for (int i = 0; i < def->words.count; i++)
        text_scope_bind(&scope, def->words.items[i], matched[i]);

    const Token *resume = reader->next;
    reader->next = def->body;
    LIST_PUSH(reader->arena, reader->uses, name);
    Argument result = reader_block(reader, &scope, "return");
    reader->uses.count--;
    reader->next = resume;
    reader->blamed = *name;
    return result;
}

/* ---- Built-in functions ---- */

static Type type_of(Reader *reader, Argument tensor)
{
    return graph_type(reader->graph, expect_kind(tensor, ARGUMENT_TENSOR, "the argument").tensor);
}

static Argument call_dtype(Reader *reader, Argument tensor)
{
    return (Argument){ARGUMENT_DTYPE, .dtype = type_of(reader, tensor).dtype};
}

static Argument call_shape(Reader *reader, Argument tensor)
{
    Type type = type_of(reader, tensor);
    Arguments sizes = {0};
    for (int i = 0; i < type.rank; i++)
        LIST_PUSH(reader->arena, sizes, (Argument){ARGUMENT_INTEGER, .integer = type.sizes[i]});
    return argument_of_list(sizes);
}

static Argument call_range(Reader *reader, Argument end)
{
    int64_t count = expect_constant(end, "the length of a range");
    reader_spend(reader, MAX(count, 0));
    Arguments numbers = {0};
    for (int64_t i = 0; i < count; i++)
        LIST_PUSH(reader->arena, numbers, (Argument){ARGUMENT_INTEGER, .integer = sym_const(i)});
    return argument_of_list(numbers);
}

static const struct {
    const char *name;
    Argument (*call)(Reader *reader, Argument argument);
} BUILT_INS[] = {{"dtype", call_dtype}, {"shape", call_shape}, {"range", call_range}};

void reader_add_callables(Reader *reader)
{
    add_primitives(reader);
    for (int i = 0; i < COUNT_OF(BUILT_INS); i++)
        LIST_PUSH(reader->arena, reader->callable, BUILT_INS[i].name);
}

/* A def comes first, so that a later version's new primitives leave old files as they were. */
Argument reader_call(Reader *reader)
{
    const Token *name = reader_take(reader);
    Arguments given = reader_arguments(reader);
    reader->blamed = *name;
    if (reader->graph->values.count > MAX_VALUES)
        fail("the graph has more than %d values", MAX_VALUES);
    const Section *def = map_find_text(&reader->defs, name->text);
    if (def)
        return call_def(reader, name, def, given);
    if (token_aten_name(name))
        return call_aten(reader, name, given);
    const Callee *callee = map_find_text(&reader->primitives, name->text);
    if (callee)
        return call_primitive(reader, name, *callee, given);
    for (int i = 0; i < COUNT_OF(BUILT_INS); i++)
        if (strcmp(name->text, BUILT_INS[i].name) == 0)
            return BUILT_INS[i].call(
                reader, *reader_match(reader, given, name->text, (Words){(const char *[]){"x"}, 1}, 1));
    if (aten_find(name->text))
        fail("unknown op '%s'; did you mean 'aten.%s'?", name->text, name->text);
    fail_unknown("op", name->text, reader->callable);
}
