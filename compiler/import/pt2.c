/* Importing an archive from torch.export.save: its checks, inputs and outputs. Nothing is unpickled. */
#include "import/pt2.h"

#include <inttypes.h>
#include <string.h>

#include "import/aten_table.h"
#include "import/import.h"
#include "ops/dropout.h"

enum { SCHEMA_MAJOR = 8 };

static const char PROGRAM_ENTRY[] = "models/model.json";

static _Noreturn void refuse_file(const char *what)
{
    fail("%s. Export the model with PyTorch 2.10 or later: "
         "torch.export.save(torch.export.export(model.eval(), example_inputs), \"model.pt2\")",
         what);
}

static bool holds(Archive *archive, const char *name, const char *text)
{
    Bytes bytes = archive_read(archive, name);
    return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static Archive *open_archive(Arena *arena, Bytes file)
{
    Archive *archive = archive_open(arena, file);
    if (!archive && file.size >= 2 && memcmp(file.data, "PK", 2) == 0)
        refuse_file("the archive is cut off or damaged");
    if (!archive)
        refuse_file("this is not a .pt2 archive (ONNX, safetensors and pickle files cannot be run)");
    if (archive_has(archive, "data.pkl"))
        refuse_file("this is a torch.save checkpoint or a TorchScript module, not an exported program");
    if (!archive_has(archive, PROGRAM_ENTRY))
        refuse_file("this zip file holds no exported program, or one in an older format");
    if (archive_has(archive, "byteorder") && !holds(archive, "byteorder", "little"))
        refuse_file("the archive was written on a big-endian machine");
    return archive;
}

static const json_t *read_program(Importer *importer)
{
    const json_t *program =
        json_parse(importer->scratch, archive_read(importer->archive, PROGRAM_ENTRY), PROGRAM_ENTRY);
    int64_t major = json_need_integer(json_object_get(program, "schema_version"), "major");
    if (major < SCHEMA_MAJOR)
        refuse_file(arena_printf(importer->scratch, "the archive has the older schema %" PRId64, major));
    if (major > SCHEMA_MAJOR)
        fail("the archive has schema %" PRId64 ", which is newer than the schema %d that Hone reads", major,
             SCHEMA_MAJOR);
    return program;
}

static JsonList signature_part(Importer *importer, const char *key)
{
    const json_t *module = json_object_get(importer->program, "graph_module");
    return json_need_list(importer->scratch, json_object_get(module, "signature"), key);
}

/* The graph's inputs or outputs, which the signature describes one for one. */
static JsonList graph_part(const Scope *scope, const char *key, JsonList specs)
{
    JsonList arguments = json_need_list(scope->importer->scratch, scope->json, key);
    if (arguments.count != specs.count)
        fail("the archive is damaged: its graph and its signature have different %s", key);
    return arguments;
}

/* The name of a user's input that is a tensor, or NULL for any other kind of input. */
static const char *user_tensor(const json_t *spec)
{
    const json_t *argument = json_object_get(json_object_get(spec, "user_input"), "arg");
    if (argument && pt2_name(argument) && !json_object_get(argument, "as_tensor"))
        fail("the input '%s' is a dynamic Python number, which is not supported. Pass it as a tensor",
             pt2_name(argument));
    return argument ? pt2_name(argument) : NULL;
}

static void declare_sizes(Scope *scope, JsonList specs)
{
    LIST(const json_t *) metas = {0};
    LIST_EACH (spec, specs)
        if (user_tensor(*spec))
            LIST_PUSH(scope->importer->scratch, metas, scope_meta(scope, user_tensor(*spec)));
    pt2_declare_sizes(scope->importer, (JsonList){metas.items, metas.count});
}

static Value add_input(Scope *scope, const json_t *argument, const char *name)
{
    Importer *importer = scope->importer;
    const json_t *meta = scope_meta(scope, name);
    JsonList recorded = json_need_list(importer->scratch, meta, "sizes");
    Shape sizes = {0};
    LIST_EACH (size, recorded)
        shape_push(&sizes, pt2_size(importer, *size));
    Attributes at = {
        .text = name, .dtype = pt2_dtype(json_need_integer(meta, "dtype")), .sizes = shape_syms(&sizes)};
    Value input = graph_add(importer->graph, OP_INPUT, NULL, 0, &at);
    scope_bind(scope, argument, variable_create(importer, argument_tensor(input)));
    return input;
}

static void add_saved(Scope *scope, const json_t *argument, const char *kind, const json_t *spec)
{
    Importer *importer = scope->importer;
    if (strcmp(kind, "parameter") != 0 && strcmp(kind, "buffer") != 0 && strcmp(kind, "tensor_constant") != 0)
        fail("the model has an input of the kind '%s', which is not supported", kind);
    const char *name = json_need_string(spec, arena_printf(importer->scratch, "%s_name", kind));
    Value value =
        map_find_text(&importer->state, name) ? pt2_state(importer, name) : pt2_weight(importer, name);
    Variable *variable = variable_create(importer, argument_tensor(value));
    if (strcmp(kind, "buffer") == 0)
        *map_place_text(&importer->buffers, name) = variable;
    else
        variable->storage->read_only = arena_printf(importer->scratch, "its %s '%s'", kind, name);
    scope_bind(scope, argument, variable);
}

static bool is_argument(const json_t *spec)
{
    return json_object_get(spec, "user_input") || json_object_get(spec, "constant_input");
}

/* An argument of forward that is not a tensor was fixed at export, and is no input. The buffers that are
 * inputs come after the arguments. */
static void add_inputs(Scope *scope)
{
    Importer *importer = scope->importer;
    JsonList specs = signature_part(importer, "input_specs");
    JsonList arguments = graph_part(scope, "inputs", specs);
    declare_sizes(scope, specs);
    LIST(Value) leaves = {0};
    for (int i = 0; i < specs.count; i++) {
        const char *name = user_tensor(specs.items[i]);
        if (is_argument(specs.items[i]))
            LIST_PUSH(importer->scratch, leaves, name ? add_input(scope, arguments.items[i], name) : 0);
    }
    for (int i = 0; i < specs.count; i++) {
        const char *kind;
        const json_t *spec = json_need_variant(specs.items[i], &kind);
        if (!is_argument(specs.items[i]))
            add_saved(scope, arguments.items[i], kind, spec);
    }
    pt2_add_guards(importer, leaves.items, leaves.count);
}

static Variable *input_named(Scope *scope, const char *name)
{
    Variable *input = map_find_text(&scope->importer->buffers, name);
    input = input ? input : map_find_text(&scope->variables, name);
    if (!input || !input->storage)
        fail("the archive is damaged: it has no input '%s'", name);
    return input;
}

/* A Python number becomes a 0-d tensor, of the type that torch.as_tensor gives it. None leaves a gap. */
static void add_result(Scope *scope, const json_t *argument, int position)
{
    Graph *graph = scope->importer->graph;
    Argument result = scope_read(scope, argument);
    if (result.kind == ARGUMENT_NONE)
        return;
    result.keyword = arena_printf(graph->arena, "output_%d", position);
    Operand operand = argument_operand(graph, result);
    DType dtype = json_object_get(argument, "as_sym_bool") ? HONE_BOOL : ops_result_type(graph, &operand, 1);
    graph_add_output(graph, result.keyword, ops_convert(graph, operand, dtype));
}

/* The input or buffer whose new value an output is, or NULL. */
static const char *written_name(const json_t *spec)
{
    const json_t *input = json_object_get(spec, "user_input_mutation");
    const json_t *buffer = json_object_get(spec, "buffer_mutation");
    return input    ? json_need_string(input, "user_input_name")
           : buffer ? json_need_string(buffer, "buffer_name")
                    : NULL;
}

/* A decomposed export lists its writes among its outputs. */
static void add_outputs(Scope *scope)
{
    Importer *importer = scope->importer;
    JsonList specs = signature_part(importer, "output_specs");
    JsonList arguments = graph_part(scope, "outputs", specs);
    for (int i = 0, position = 0; i < specs.count; i++)
        if (json_object_get(specs.items[i], "user_output"))
            add_result(scope, arguments.items[i], position++);
    /* The writes happen together, after everything else, so all values are read before any is stored. */
    Value *values = NEW_ARRAY(importer->scratch, Value, specs.count);
    for (int i = 0; i < specs.count; i++)
        if (written_name(specs.items[i]))
            values[i] = argument_operand(importer->graph, scope_read(scope, arguments.items[i])).value;
    for (int i = 0; i < specs.count; i++)
        if (values[i])
            variable_write(importer, input_named(scope, written_name(specs.items[i])), values[i]);
}

static void check_output_kinds(Importer *importer)
{
    JsonList specs = signature_part(importer, "output_specs");
    LIST_EACH (spec, specs) {
        const char *kind;
        json_need_variant(*spec, &kind);
        if (strcmp(kind, "user_output") != 0 && !written_name(*spec))
            fail("the model has an output of the kind '%s', which is not supported", kind);
    }
}

static void add_written_inputs(Scope *scope)
{
    Graph *graph = scope->importer->graph;
    LIST_EACH (input, graph->inputs) {
        if (*input == graph->random_state)
            continue;
        const char *name = graph_node(graph, *input)->at.text;
        const Storage *storage = input_named(scope, name)->storage;
        if (storage->written)
            graph_add_output(graph, name, storage->current);
    }
}

/* Fills in `state`, and returns whether there is any. */
static bool find_state(Importer *importer)
{
    JsonList specs = signature_part(importer, "input_specs");
    Map owners = {importer->scratch};
    LIST_EACH (spec, specs) {
        const char *name =
            json_string_value(json_object_get(json_object_get(*spec, "buffer"), "buffer_name"));
        const Variable *buffer = name ? map_find_text(&importer->buffers, name) : NULL;
        if (!buffer)
            continue;
        void **owner = map_place(&owners, &buffer->base, sizeof buffer->base);
        if (*owner && (buffer->storage->written || map_find_text(&importer->state, *owner)))
            fail("the model writes to memory that its buffers '%s' and '%s' share, which is not supported",
                 (const char *)*owner, name);
        *owner = (void *)name;
        if (buffer->storage->written)
            *map_place_text(&importer->state, name) = importer;
    }
    return importer->state.count > 0;
}

static void build_graph(Arena *arena, Importer *importer, const json_t *json)
{
    importer->graph = graph_create(arena, sym_pool_create(arena));
    importer->symbols = importer->data_symbols = importer->weights = importer->buffers =
        (Map){importer->scratch};
    Scope scope = {importer, json, {importer->scratch}};
    add_inputs(&scope);
    pt2_run_nodes(&scope);
    add_outputs(&scope);
    add_written_inputs(&scope);
    ops_advance_random_state(importer->graph);
}

Graph *import_pt2(Arena *arena, const char *path)
{
    Bytes file = file_map(arena, path);
    const char *outer_subject = fail_set_subject(path);
    Arena *scratch = arena_create(arena);
    Importer importer = {.scratch = scratch, .archive = open_archive(arena, file), .state = {scratch}};
    importer.program = read_program(&importer);
    const json_t *json = json_need(json_object_get(importer.program, "graph_module"), "graph", JSON_OBJECT);
    pt2_check_support(&importer, json);
    check_output_kinds(&importer);
    pt2_open_weights(&importer);
    build_graph(arena, &importer, json);
    if (find_state(&importer)) /* only now is it known which buffers are no constants */
        build_graph(arena, &importer, json);
    graph_verify(importer.graph);
    arena_destroy(scratch);
    fail_set_subject(outer_subject);
    return importer.graph;
}
