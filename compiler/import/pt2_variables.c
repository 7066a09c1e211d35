/* The names of a .pt2 graph, and the arguments that refer to them.
 *
 * Mutation ends here. Writing a view rebuilds its whole storage as a new value, and reading one takes
 * the view again from whatever the storage then holds. */
#include <stdlib.h>
#include <string.h>

#include "import/aten_table.h"
#include "import/pt2.h"
#include "ops/gradients.h"
#include "ops/update.h"

static const int64_t LARGE = (int64_t)1 << 60;

Variable *variable_create(Importer *importer, Argument value)
{
    Variable *variable = NEW(importer->scratch, Variable);
    variable->value = value;
    if (value.kind == ARGUMENT_TENSOR) {
        variable->storage = NEW(importer->scratch, Storage);
        variable->base = variable->storage->current = value.tensor;
    }
    return variable;
}

Variable *variable_view(Importer *importer, const Variable *of, Value view)
{
    Variable variable = {argument_tensor(view), of->storage, of->storage->current};
    return COPY_ARRAY(importer->scratch, &variable, 1);
}

Argument variable_read(Importer *importer, const Variable *variable)
{
    if (!variable->storage)
        return variable->value;
    return argument_tensor(
        ops_repeat_view(importer->graph, variable->base, variable->value.tensor, variable->storage->current));
}

static bool is_detached(const Graph *graph, const Variable *variable)
{
    Value view = variable->value.tensor;
    while (view != variable->base && graph_node(graph, view)->op != OP_DETACH)
        view = graph_node(graph, view)->operands[0];
    return view != variable->base;
}

/* A write that autograd does not record changes a tensor's value and leaves its history. */
void variable_write(Importer *importer, const Variable *variable, Value value)
{
    Storage *storage = variable->storage;
    if (storage->read_only)
        fail("the model writes to %s, which is not supported", storage->read_only);
    Graph *graph = importer->graph;
    Value whole = ops_write_view(graph, storage->current, variable_read(importer, variable).tensor, value);
    storage->current = importer->no_grad ? ops_derive_as(graph, whole, storage->current) : whole;
    if (!importer->no_grad && is_detached(graph, variable))
        graph->underivable = "it writes to a detached tensor outside torch.no_grad()";
    storage->written = true;
}

/* The tag of a list's items, or NULL if `tag` is not a list's. */
static const char *item_tag(const char *tag)
{
    static const char *const LISTS[][2] = {
        {"as_tensors", "as_tensor"}, {"as_optional_tensors", "as_optional_tensor"},
        {"as_ints", "as_int"},       {"as_sym_ints", "as_sym_int"},
        {"as_floats", "as_float"},   {"as_sym_floats", "as_sym_float"},
        {"as_bools", "as_bool"},     {"as_sym_bools", "as_sym_bool"},
    };
    for (int i = 0; i < COUNT_OF(LISTS); i++)
        if (strcmp(tag, LISTS[i][0]) == 0)
            return LISTS[i][1];
    return NULL;
}

JsonList pt2_items(Importer *importer, const json_t *argument)
{
    const char *tag;
    const json_t *value = json_need_variant(argument, &tag);
    if (!item_tag(tag))
        return (JsonList){COPY_ARRAY(importer->scratch, &argument, 1), 1};
    JsonList items = json_need_list(importer->scratch, value, NULL);
    LIST_EACH (item, items)
        *item = json_owned(importer->scratch, json_pack("{s:O}", item_tag(tag), *item));
    return items;
}

/* Looks through the unions that only wrap another, and gives the innermost tag. */
static const json_t *unwrap(const json_t *argument, const char **tag)
{
    const json_t *value = json_need_variant(argument, tag);
    bool wraps = strncmp(*tag, "as_sym_", strlen("as_sym_")) == 0 || strcmp(*tag, "as_optional_tensor") == 0;
    return wraps && !item_tag(*tag) ? json_need_variant(value, tag) : value;
}

const char *pt2_name(const json_t *argument)
{
    const char *tag;
    const json_t *value = unwrap(argument, &tag);
    if (strcmp(tag, "as_tensor") == 0)
        return json_need_string(value, "name");
    return strcmp(tag, "as_name") == 0 ? json_need_string(value, NULL) : NULL;
}

static Argument read_integer(int64_t value)
{
    if (value >= LARGE || value <= -LARGE)
        return (Argument){ARGUMENT_LARGE, .large = value};
    return (Argument){ARGUMENT_INTEGER, .integer = sym_const(value)};
}

/* Infinities and NaN are strings. */
static Argument read_real(const json_t *value)
{
    double real =
        json_is_number(value) ? json_number_value(value) : strtod(json_need_string(value, NULL), NULL);
    return (Argument){ARGUMENT_REAL, .real = real};
}

static Argument read_constant(const json_t *argument)
{
    /* Where a tensor lies, and in which order, is the compiler's to choose. */
    static const char *const IGNORED[] = {"as_none", "as_device", "as_layout", "as_memory_format"};
    const char *tag;
    const json_t *value = unwrap(argument, &tag);
    if (strcmp(tag, "as_int") == 0)
        return read_integer(json_is_boolean(value) ? json_is_true(value) : json_need_integer(value, NULL));
    if (strcmp(tag, "as_float") == 0)
        return read_real(value);
    if (strcmp(tag, "as_bool") == 0)
        return (Argument){ARGUMENT_BOOL, .truth = json_need_bool(value, NULL)};
    if (strcmp(tag, "as_string") == 0)
        return (Argument){ARGUMENT_TEXT, .text = json_need_string(value, NULL)};
    if (strcmp(tag, "as_scalar_type") == 0)
        return (Argument){ARGUMENT_DTYPE, .dtype = pt2_dtype(json_need_integer(value, NULL))};
    for (int i = 0; i < COUNT_OF(IGNORED); i++)
        if (strcmp(tag, IGNORED[i]) == 0)
            return (Argument){ARGUMENT_NONE};
    fail("an argument of the kind '%s' is not supported", tag);
}

Variable *scope_find(Scope *scope, const json_t *argument)
{
    const char *name = pt2_name(argument);
    if (!name)
        return variable_create(scope->importer, read_constant(argument));
    Variable *variable = map_find_text(&scope->variables, name);
    if (!variable)
        fail("the archive is damaged: '%s' is used before it is defined", name);
    if (variable->value.kind == ARGUMENT_NONE)
        fail("using '%s', a result that serves only the backward pass, is not supported", name);
    return variable;
}

Argument scope_read(Scope *scope, const json_t *argument)
{
    Importer *importer = scope->importer;
    const char *tag;
    json_need_variant(argument, &tag);
    if (!item_tag(tag))
        return variable_read(importer, scope_find(scope, argument));
    JsonList items = pt2_items(importer, argument);
    Argument *values = NEW_ARRAY(importer->scratch, Argument, items.count);
    for (int i = 0; i < items.count; i++)
        values[i] = scope_read(scope, items.items[i]);
    return (Argument){ARGUMENT_LIST, .list = {values, items.count}};
}

const json_t *scope_meta(const Scope *scope, const char *tensor)
{
    return json_need(json_object_get(scope->json, "tensor_values"), tensor, JSON_OBJECT);
}

/* Compares at the example sizes, since two algebras write one size in different ways. */
static void check_type(Scope *scope, const char *name, Argument value)
{
    Importer *importer = scope->importer;
    if (value.kind != ARGUMENT_TENSOR)
        fail("the archive is damaged: '%s' should not be a tensor", name);
    const json_t *meta = scope_meta(scope, name);
    JsonList sizes = json_need_list(importer->scratch, meta, "sizes");
    Shape recorded = {0}, ours = ops_shape(importer->graph, value.tensor);
    LIST_EACH (size, sizes)
        shape_push(&recorded, sym_const(pt2_example_size(importer, *size)));
    for (int i = 0; i < ours.count; i++) {
        bool unknown = i < sizes.count && (sym_epoch(ours.items[i]) || pt2_depends_on_data(sizes.items[i]));
        ours.items[i] = unknown ? recorded.items[i] : sym_const(sym_hint(ours.items[i]));
    }
    Type wanted = {pt2_dtype(json_need_integer(meta, "dtype")), recorded.count, recorded.items};
    Type found = {ops_dtype(importer->graph, value.tensor), ours.count, ours.items};
    if (!type_equal(wanted, found))
        fail("PyTorch recorded %s for '%s', but Hone infers %s, so this use of the op is not supported",
             type_string(importer->scratch, wanted), name, type_string(importer->scratch, found));
}

void scope_bind(Scope *scope, const json_t *argument, Variable *variable)
{
    const char *name = pt2_name(argument);
    if (!name)
        return;
    if (json_object_get(argument, "as_tensor") && variable->value.kind != ARGUMENT_NONE)
        check_type(scope, name, variable->value);
    *map_place_text(&scope->variables, name) = variable;
}
