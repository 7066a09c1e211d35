/* The nodes of a .pt2 graph: ATen calls with their aliasing and in-place forms, and higher-order ops. */
#include <string.h>

#include "import/aten_table.h"
#include "import/pt2.h"
#include "ops/gradients.h"
#include "ops/views.h"

enum {
    KEYWORD_ARGUMENT = 2,
    AUTOCAST_ENABLED = 2,
    AUTOCAST_BODY = 4,
    GRAD_MODE_ENABLED = 0,
    GRAD_MODE_BODY = 1
};

typedef struct {
    Scope *scope;
    const char *target; /* without torch.ops. */
    JsonList inputs;
    JsonList outputs; /* with lists flattened */
    const AtenOp *aten;
    bool in_place;
    const PythonOp *python;
} Step;

typedef void Handler(const Step *step);

static const json_t *input_at(const Step *step, int position)
{
    return json_need(position < step->inputs.count ? step->inputs.items[position] : NULL, "arg", JSON_OBJECT);
}

/* All the items of the inputs from `first`, or of a list of arguments. */
static JsonList flattened(Importer *importer, JsonList arguments, int first, const char *member)
{
    LIST(const json_t *) all = {0};
    for (int i = first; i < arguments.count; i++) {
        JsonList items = pt2_items(importer, json_need(arguments.items[i], member, JSON_OBJECT));
        LIST_EACH (item, items)
            LIST_PUSH(importer->scratch, all, *item);
    }
    return (JsonList){all.items, all.count};
}

static Argument *read_inputs(const Step *step)
{
    Argument *arguments = NEW_ARRAY(step->scope->importer->scratch, Argument, step->inputs.count);
    for (int i = 0; i < step->inputs.count; i++) {
        const json_t *input = step->inputs.items[i];
        arguments[i] = scope_read(step->scope, input_at(step, i));
        if (json_integer_value(json_object_get(input, "kind")) == KEYWORD_ARGUMENT)
            arguments[i].keyword = json_need_string(input, "name");
    }
    return arguments;
}

static void expect_outputs(const Step *step, int count)
{
    if (step->outputs.count != count)
        fail("PyTorch recorded %d results, but Hone infers %d", step->outputs.count, count);
}

/* ---- ATen and Python ---- */

static int64_t stride_of(Importer *importer, const json_t *meta, size_t axis)
{
    return pt2_example_size(importer, json_array_get(json_object_get(meta, "strides"), axis));
}

static bool is_contiguous(Importer *importer, const json_t *meta)
{
    const json_t *sizes = json_object_get(meta, "sizes");
    uint64_t dense = 1;
    for (size_t i = json_array_size(sizes); i-- > 0;) {
        int64_t size = pt2_example_size(importer, json_array_get(sizes, i));
        if (size != 1 && (uint64_t)stride_of(importer, meta, i) != dense)
            return false;
        dense *= (uint64_t)size;
    }
    return true;
}

static bool agree(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

/* Of tensors of equal sizes. The stride of an axis of size 1 means nothing. */
static bool same_strides(Importer *importer, const json_t *a, const json_t *b)
{
    const json_t *sizes = json_object_get(a, "sizes");
    for (size_t i = 0; i < json_array_size(sizes); i++)
        if (pt2_example_size(importer, json_array_get(sizes, i)) != 1 &&
            stride_of(importer, a, i) != stride_of(importer, b, i))
            return false;
    return true;
}

static const json_t *meta_of(const Step *step, const json_t *tensor)
{
    return scope_meta(step->scope, json_need_string(json_object_get(tensor, "as_tensor"), "name"));
}

/* Whether a reshape or conversion returned its operand's memory, judging by the recorded strides. A
 * reshape that copies turns a tensor that is not contiguous into one that is, as no view can. */
static bool kept_memory(const Step *step)
{
    LIST_EACH (input, step->inputs)
        if (strcmp(json_need_string(*input, "name"), "copy") == 0 &&
            json_is_true(json_object_get(json_object_get(*input, "arg"), "as_bool")))
            return false;
    const json_t *from = meta_of(step, input_at(step, 0));
    const json_t *to = meta_of(step, step->outputs.items[0]);
    if (!agree(from, to, "dtype") || !agree(from, to, "device"))
        return false;
    if (agree(from, to, "sizes"))
        return agree(from, to, "strides");
    return is_contiguous(step->scope->importer, from) || !is_contiguous(step->scope->importer, to);
}

static bool drops_elements(const Step *step)
{
    const Argument *arguments = read_inputs(step);
    return arguments[2].kind == ARGUMENT_BOOL && arguments[2].truth &&
           argument_real(step->scope->importer->graph, arguments[1]) != 0;
}

static Variable *result_variable(const Step *step, int position, Argument result)
{
    Importer *importer = step->scope->importer;
    Aliasing aliasing = aten_aliasing(step->aten);
    bool aliases = aliasing == ALIAS_ALWAYS || (aliasing == ALIAS_UNLESS_COPIED && kept_memory(step)) ||
                   (aliasing == ALIAS_UNLESS_DROPPING && !drops_elements(step));
    if (result.kind == ARGUMENT_TENSOR && importer->no_grad && !step->in_place)
        result.tensor = ops_detach(importer->graph, result.tensor);
    if (result.kind != ARGUMENT_TENSOR || (!aliases && !step->in_place))
        return variable_create(importer, result);
    JsonList sources = pt2_items(importer, input_at(step, 0));
    Variable *source = scope_find(step->scope, sources.items[MIN(position, sources.count - 1)]);
    if (!source->storage)
        fail("the archive is damaged: the first argument is not a tensor");
    if (aliases) /* an in-place view, such as squeeze_, changes no element */
        return variable_view(importer, source, result.tensor);
    variable_write(importer, source, result.tensor);
    return source;
}

static void run_aten(const Step *step)
{
    Graph *graph = step->scope->importer->graph;
    Argument *arguments = read_inputs(step);
    if (step->scope->importer->autocast && !step->in_place && step->outputs.count &&
        json_object_get(step->outputs.items[0], "as_tensor")) {
        DType recorded = pt2_dtype(json_need_integer(meta_of(step, step->outputs.items[0]), "dtype"));
        pt2_autocast(graph, step->aten, recorded, arguments, step->inputs.count);
    }
    Argument result = aten_call(graph, step->aten, arguments, step->inputs.count);
    if (result.kind == ARGUMENT_NONE)
        return;
    Argument results = result.kind == ARGUMENT_LIST ? result : argument_list(graph, &result, 1);
    expect_outputs(step, results.list.count);
    for (int i = 0; i < results.list.count; i++) {
        /* A spare result's type can differ between devices, as with the statistics of a norm. */
        const char *name = pt2_name(step->outputs.items[i]);
        if (name && !(results.list.count > 1 && strstr(name, "_unused_")))
            scope_bind(step->scope, step->outputs.items[i], result_variable(step, i, results.list.items[i]));
    }
}

/* batch_norm's arguments begin as those of its functional form do. */
enum { NORM_RUNNING_MEAN = 3, NORM_RUNNING_VARIANCE, NORM_TRAINING, NORM_FUNCTIONAL_ARGUMENTS = 8 };

static bool updates_statistics(const Step *step)
{
    return strcmp(step->target, "aten.batch_norm.default") == 0 &&
           step->inputs.count >= NORM_FUNCTIONAL_ARGUMENTS &&
           json_is_true(json_object_get(input_at(step, NORM_TRAINING), "as_bool")) &&
           json_object_get(input_at(step, NORM_RUNNING_MEAN), "as_tensor");
}

/* In training mode it writes to its running statistics, though neither its name nor its schema says so. */
static void run_training_norm(const Step *step)
{
    Importer *importer = step->scope->importer;
    Argument results = aten_call(importer->graph, aten_find("_native_batch_norm_legit_functional.default"),
                                 read_inputs(step), NORM_FUNCTIONAL_ARGUMENTS);
    for (int i = NORM_RUNNING_MEAN; i <= NORM_RUNNING_VARIANCE; i++)
        variable_write(importer, scope_find(step->scope, input_at(step, i)), results.list.items[i].tensor);
    expect_outputs(step, 1);
    scope_bind(step->scope, step->outputs.items[0], result_variable(step, 0, results.list.items[0]));
}

static void run_python(const Step *step)
{
    Importer *importer = step->scope->importer;
    Argument result = python_call(importer->graph, step->python, read_inputs(step), step->inputs.count);
    expect_outputs(step, 1);
    scope_bind(step->scope, step->outputs.items[0], variable_create(importer, result));
}

/* Values have no strides here, so as_strided is supported only where it moves nothing. That is how a
 * decomposition marks a pooled result as channels-last. */
static void run_restride(const Step *step)
{
    expect_outputs(step, 1);
    Variable *source = scope_find(step->scope, input_at(step, 0));
    const json_t *from = meta_of(step, input_at(step, 0)), *to = meta_of(step, step->outputs.items[0]);
    if (!agree(from, to, "sizes") || !agree(from, to, "storage_offset") ||
        !same_strides(step->scope->importer, from, to))
        fail("as_strided is supported only where it changes no element's place");
    scope_bind(step->scope, step->outputs.items[0], source);
}

/* ---- Higher-order ops ---- */

static const json_t *subgraph_of(const json_t *argument)
{
    return json_object_get(json_object_get(argument, "as_graph"), "graph");
}

/* Runs the subgraph at input `position` on the inputs from `first`, and returns its results. */
static Variable **run_subgraph(const Step *step, int position, int first, const char *read_only)
{
    Importer *importer = step->scope->importer;
    Scope inner = {importer, subgraph_of(input_at(step, position)), {importer->scratch}};
    JsonList operands = flattened(importer, step->inputs, first, "arg");
    JsonList parameters = json_need_list(importer->scratch, inner.json, "inputs");
    if (operands.count != parameters.count)
        fail("the archive is damaged: a subgraph takes %d operands, not %d", parameters.count,
             operands.count);
    for (int i = 0; i < operands.count; i++) {
        Variable *operand = scope_find(step->scope, operands.items[i]);
        if (read_only && operand->storage) {
            operand = variable_create(importer, variable_read(importer, operand));
            operand->storage->read_only = read_only;
        }
        scope_bind(&inner, parameters.items[i], operand);
    }
    pt2_run_nodes(&inner);
    JsonList outputs = json_need_list(importer->scratch, inner.json, "outputs");
    if (outputs.count == 0) /* such a node lists one output, which is None */
        return NULL;
    expect_outputs(step, outputs.count);
    Variable **results = NEW_ARRAY(importer->scratch, Variable *, outputs.count);
    for (int i = 0; i < outputs.count; i++)
        results[i] = scope_find(&inner, outputs.items[i]);
    return results;
}

static void run_inline(const Step *step, int position)
{
    Variable **results = run_subgraph(step, position, position + 1, NULL);
    for (int i = 0; results && i < step->outputs.count; i++)
        scope_bind(step->scope, step->outputs.items[i], results[i]);
}

static void run_grad_mode(const Step *step)
{
    Importer *importer = step->scope->importer;
    bool outer = importer->no_grad;
    importer->no_grad = !json_need_bool(input_at(step, GRAD_MODE_ENABLED), "as_bool");
    run_inline(step, GRAD_MODE_BODY);
    importer->no_grad = outer;
}

/* A region for another device leaves this one's casts on. */
static void run_autocast(const Step *step)
{
    Importer *importer = step->scope->importer;
    bool outer = importer->autocast;
    importer->autocast |= json_need_bool(input_at(step, AUTOCAST_ENABLED), "as_bool");
    run_inline(step, AUTOCAST_BODY);
    importer->autocast = outer;
}

static const Region *run_branch(const Step *step, int position)
{
    Importer *importer = step->scope->importer;
    graph_open_region(importer->graph);
    Variable **results = run_subgraph(step, position, 3, "an operand of cond");
    int count = results ? step->outputs.count : 0;
    Value *values = NEW_ARRAY(importer->scratch, Value, count);
    for (int i = 0; i < count; i++) {
        if (!results[i]->storage)
            fail("a branch that returns anything but tensors is not supported");
        values[i] = variable_read(importer, results[i]).tensor;
    }
    return graph_close_region(importer->graph, values, count);
}

static void run_cond(const Step *step)
{
    Importer *importer = step->scope->importer;
    Graph *graph = importer->graph;
    Operand given = argument_operand(graph, scope_read(step->scope, input_at(step, 0)));
    Value condition = ops_reshape(graph, ops_convert(graph, given, HONE_BOOL), (Shape){0});
    const Region *branches[MAX_REGIONS];
    for (int i = 0; i < MAX_REGIONS; i++)
        branches[i] = run_branch(step, 1 + i);
    Value first = graph_add_with_regions(graph, OP_COND, &condition, 1, NULL, branches);
    for (int i = 0; i < branches[0]->results.count; i++)
        scope_bind(step->scope, step->outputs.items[i],
                   variable_create(importer, argument_tensor(first + (Value)i)));
}

/* ---- Choosing ---- */

static const char *without_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

/* add_.Tensor gives add.Tensor, and __iand__.Tensor gives __and__.Tensor. */
static const char *functional_name(Arena *arena, const char *name)
{
    int length = (int)strcspn(name, ".");
    if (without_prefix(name, "__i") != name)
        return arena_printf(arena, "__%s", without_prefix(name, "__i"));
    return length > 0 && name[length - 1] == '_'
               ? arena_printf(arena, "%.*s%s", length - 1, name, name + length)
               : name;
}

/* Fills in the step, and returns what runs it, or NULL. */
static Handler *prepare(Step *step, const json_t *node)
{
    Importer *importer = step->scope->importer;
    step->target = without_prefix(json_need_string(node, "target"), "torch.ops.");
    step->inputs = json_need_list(importer->scratch, node, "inputs");
    step->outputs = flattened(importer, json_need_list(importer->scratch, node, "outputs"), 0, NULL);
    const char *name = without_prefix(step->target, "aten.");
    if (strcmp(name, "as_strided.default") == 0)
        return run_restride;
    if (name != step->target) {
        step->aten = aten_find(name);
        step->in_place = !step->aten;
        if (step->in_place)
            step->aten = aten_find(functional_name(importer->scratch, name));
        return !step->aten ? NULL : updates_statistics(step) ? run_training_norm : run_aten;
    }
    if (strcmp(name, "higher_order.cond") == 0)
        return run_cond;
    if (strcmp(name, "higher_order.wrap_with_set_grad_enabled") == 0)
        return run_grad_mode;
    if (strcmp(name, "higher_order.wrap_with_autocast") == 0)
        return run_autocast;
    step->python = python_find(name);
    return step->python ? run_python : NULL;
}

typedef struct {
    Map seen;
    Text names;
} Unsupported;

static void find_unsupported(Importer *importer, const json_t *graph, Unsupported *unsupported)
{
    Scope scope = {importer, graph};
    JsonList nodes = json_need_list(importer->scratch, graph, "nodes");
    LIST_EACH (node, nodes) {
        Step step = {&scope};
        if (!prepare(&step, *node) && !map_find_text(&unsupported->seen, step.target)) {
            *map_place_text(&unsupported->seen, step.target) = unsupported;
            text_add(&unsupported->names, "%s%s", unsupported->names.length ? ", " : "", step.target);
        }
        for (int i = 0; i < step.inputs.count; i++)
            if (subgraph_of(input_at(&step, i)))
                find_unsupported(importer, subgraph_of(input_at(&step, i)), unsupported);
    }
}

void pt2_check_support(Importer *importer, const json_t *graph)
{
    Unsupported unsupported = {{importer->scratch}, {importer->scratch}};
    find_unsupported(importer, graph, &unsupported);
    if (unsupported.names.length)
        fail("the model uses ops that are not supported: %s", text_string(&unsupported.names));
}

/* Such as "conv2d_3 (aten.conv2d)". Older archives name only a node's results. */
static const char *origin_of(const Step *step, const json_t *node)
{
    const char *name = json_string_value(json_object_get(node, "name"));
    if (!name && step->outputs.count > 0)
        name = pt2_name(step->outputs.items[0]);
    int length = (int)(step->aten ? strlen("aten.") + strcspn(step->target + strlen("aten."), ".")
                                  : strlen(step->target));
    return arena_printf(step->scope->importer->graph->arena, "%s (%.*s)", name ? name : "check", length,
                        step->target);
}

void pt2_run_nodes(Scope *scope)
{
    Graph *graph = scope->importer->graph;
    const char *outer_origin = graph->origin, *outer_subject = fail_set_subject(NULL);
    JsonList nodes = json_need_list(scope->importer->scratch, scope->json, "nodes");
    LIST_EACH (node, nodes) {
        Step step = {scope};
        Handler *handler = prepare(&step, *node);
        graph->origin = origin_of(&step, *node);
        fail_set_subject(graph->origin);
        graph->constraint = pt2_new_constraint(scope, step.outputs);
        handler(&step);
    }
    graph->origin = outer_origin;
    fail_set_subject(outer_subject);
}
