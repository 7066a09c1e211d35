/* The conditions on sizes under which an export is valid.
 *
 * A branch on a size leaves no trace in the graph but a line of Python in `guards_code`, such as
 * L['x'].size()[0] % 4 == 0. One that cannot be read restricts the model to its example sizes. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "import/pt2.h"
#include "ops/core.h"
#include "sym/parse.h"

enum { MAX_NESTING = 64 };

/* The tensors among forward's arguments, by path. x['a'][0] has the path x_a_0, which is also how the
 * archive names the members of *args. */
typedef struct {
    Importer *importer;
    const Value *arguments;
    int count, next;
    Map paths; /* to one of `arguments`, or to `nothing` where two have one path */
    Value nothing;
} Sources;

static json_t *parse_string(Sources *sources, const char *text)
{
    return json_parse(sources->importer->scratch, (Bytes){text, strlen(text)}, "the model's signature");
}

static const json_t *keys_of(Sources *sources, const json_t *tree)
{
    const char *type = json_need_string(tree, "type");
    bool keyed = strcmp(type, "builtins.dict") == 0 || strcmp(type, "collections.OrderedDict") == 0;
    return keyed ? parse_string(sources, json_need_string(tree, "context")) : NULL;
}

static void name_leaves(Sources *sources, const json_t *tree, const char *path, int depth)
{
    if (depth > MAX_NESTING)
        fail("the model's arguments are nested more than %d deep", MAX_NESTING);
    if (!json_is_string(json_object_get(tree, "type"))) {
        void **place = map_place_text(&sources->paths, path);
        bool known = !*place && sources->next < sources->count;
        *place = known ? (void *)&sources->arguments[sources->next] : &sources->nothing;
        sources->next++;
        return;
    }
    Arena *arena = sources->importer->scratch;
    const json_t *keys = keys_of(sources, tree);
    JsonList children = json_need_list(arena, tree, "children_spec");
    for (int i = 0; i < children.count; i++) {
        const json_t *key = json_array_get(keys, (size_t)i);
        const char *step = json_is_string(key)
                               ? json_string_value(key)
                               : arena_printf(arena, "%lld", key ? json_integer_value(key) : i);
        name_leaves(sources, children.items[i], arena_printf(arena, "%s_%s", path, step), depth + 1);
    }
}

/* The signature's tree is a pair: the positional arguments, then those given by keyword. */
static void name_arguments(Sources *sources)
{
    Arena *arena = sources->importer->scratch;
    const json_t *calls =
        json_object_get(json_object_get(sources->importer->program, "graph_module"), "module_call_graph");
    const json_t *signature = json_object_get(json_array_get(calls, 0), "signature");
    const json_t *names = json_object_get(signature, "forward_arg_names");
    if (!json_is_array(names))
        return;
    const json_t *tree = json_array_get(parse_string(sources, json_need_string(signature, "in_spec")), 1);
    JsonList groups = json_need_list(arena, tree, "children_spec");
    size_t position = 0;
    LIST_EACH (group, groups) {
        const json_t *keys = keys_of(sources, *group);
        JsonList children = json_need_list(arena, *group, "children_spec");
        for (int i = 0; i < children.count; i++) {
            const json_t *name = keys ? json_array_get(keys, (size_t)i) : json_array_get(names, position++);
            name_leaves(sources, children.items[i], json_is_string(name) ? json_string_value(name) : "", 0);
        }
    }
}

/* Reads subscripts such as ['x'][0], and returns their path. */
static const char *read_path(Arena *arena, const char **cursor)
{
    Text path = {arena};
    while (**cursor == '[') {
        const char *key = *cursor + 1;
        int length = (int)strcspn(key, "]"), quoted = length >= 2 && key[0] == '\'';
        if (!key[length])
            break;
        text_add(&path, "%s%.*s", path.length ? "_" : "", length - 2 * quoted, key + quoted);
        *cursor = key + length + 1;
    }
    return text_string(&path);
}

static Value find_argument(Sources *sources, const char *path)
{
    static const char FLAT[] = "flat_args_", KEYWORDS[] = "kwargs_";
    const Value *found = map_find_text(&sources->paths, path);
    if (!found && strncmp(path, KEYWORDS, strlen(KEYWORDS)) == 0)
        found = map_find_text(&sources->paths, path + strlen(KEYWORDS));
    if (!found && strncmp(path, FLAT, strlen(FLAT)) == 0) {
        unsigned long position = strtoul(path + strlen(FLAT), NULL, 10);
        return position < (unsigned long)sources->count ? sources->arguments[position] : 0;
    }
    return found ? *found : 0;
}

static Sym resolve_source(const char **cursor, void *data)
{
    static const char SIZE[] = ".size()[";
    Sources *sources = data;
    const char *at = *cursor;
    if (*at++ != 'L')
        return NULL;
    Value tensor = find_argument(sources, read_path(sources->importer->scratch, &at));
    if (!tensor || strncmp(at, SIZE, strlen(SIZE)) != 0)
        return NULL;
    char *end;
    unsigned long axis = strtoul(at + strlen(SIZE), &end, 10);
    Type type = graph_type(sources->importer->graph, tensor);
    if (*end != ']' || axis >= (unsigned long)type.rank)
        return NULL;
    *cursor = end + 1;
    return type.sizes[axis];
}

static Sym resolve_symbol(const char **cursor, void *data)
{
    const Importer *importer = data;
    int length = 0;
    while (isalnum((unsigned char)(*cursor)[length]) || (*cursor)[length] == '_')
        length++;
    Sym symbol = map_find_text(&importer->symbols, arena_printf(importer->scratch, "%.*s", length, *cursor));
    *cursor += symbol ? length : 0;
    return symbol;
}

static Sym parse_whole(const char *text, SymResolver *resolve, void *data)
{
    Sym parsed = sym_parse(&text, resolve, data);
    return text[strspn(text, " \n")] ? NULL : parsed;
}

static void allow_only_examples(Graph *graph, const char *code)
{
    Syms sizes = sym_pool_sizes(graph->pool);
    const char *text = arena_printf(
        graph->arena, "the sizes are those of the export's example, as this condition cannot be checked: %s",
        code);
    LIST_EACH (size, sizes)
        graph_add_guard(graph, sym_equal(*size, sym_const(sym_hint(*size))), text);
}

/* The ranges of derived sizes, such as 2*s0. Those of the symbols themselves are already proven. */
static void add_range_guards(Importer *importer)
{
    json_t *ranges = json_need(importer->program, "range_constraints", JSON_OBJECT), *unused;
    const char *key;
    json_object_foreach (ranges, key, unused) {
        Sym size = parse_whole(key, resolve_symbol, importer);
        Interval range = pt2_range(importer, key);
        if (size && range.low > 2)
            ops_assume_at_most(importer->graph, sym_const(range.low), size);
        if (size && range.high < sym_bounds(size).high)
            ops_assume_at_most(importer->graph, size, sym_const(range.high));
    }
}

void pt2_add_guards(Importer *importer, const Value *arguments, int count)
{
    Graph *graph = importer->graph;
    add_range_guards(importer);
    if (!json_object_get(importer->program, "guards_code")) {
        allow_only_examples(graph, "this version of PyTorch did not save its guards");
        return;
    }
    Sources sources = {importer, arguments, count, .paths = {importer->scratch}};
    JsonList guards = json_need_list(importer->scratch, importer->program, "guards_code");
    if (guards.count > 0)
        name_arguments(&sources);
    LIST_EACH (guard, guards) {
        const char *code = arena_printf(graph->arena, "%s", json_need_string(*guard, NULL));
        Sym holds = parse_whole(code, resolve_source, &sources);
        if (holds && sym_hint(holds) == 1)
            graph_add_guard(graph, holds, code);
        else
            allow_only_examples(graph, code);
    }
}
