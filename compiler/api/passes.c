/* hone.h: the graph passes that users may apply, and a model's text. */
#include "passes/passes.h"
#include "api/objects.h"
#include "graph/print.h"
#include "passes/parts.h"

typedef struct {
    const hone_model *model;
    Graph *(*plain)(Arena *arena, const Graph *graph);
    Graph *(*tested)(Arena *arena, const Graph *graph, NodeTest test);
    hone_node_test *test;
    void *data;
    Arena *arena;
} Request;

static bool ask_caller(const Node *node, void *data)
{
    const Request *request = data;
    hone_node shown = {primitive_call_name(request->arena, node), node->origin ? node->origin : ""};
    return request->test(request->data, &shown);
}

/* A pass adds to its graph's pool, so it works on a copy: other threads may be compiling the model. */
static void *apply(Arena *arena, void *data)
{
    Request *request = data;
    request->arena = arena;
    const Graph *graph = pass_copy(arena, request->model->graph);
    hone_model *model = NEW(arena, hone_model);
    *model =
        (hone_model){arena, request->plain ? request->plain(arena, graph)
                                           : request->tested(arena, graph, (NodeTest){ask_caller, request})};
    return model;
}

hone_model *hone_model_simplify(const hone_model *model, hone_error *error)
{
    return arena_construct(apply, &(Request){model, pass_simplify}, error);
}

hone_model *hone_model_copy_views(const hone_model *model, hone_error *error)
{
    return arena_construct(apply, &(Request){model, pass_copy_views}, error);
}

hone_model *hone_model_assert_ranges(const hone_model *model, hone_error *error)
{
    return arena_construct(apply, &(Request){model, pass_assert_ranges}, error);
}

hone_model *hone_model_inline(const hone_model *model, hone_error *error)
{
    return arena_construct(apply, &(Request){model, pass_inline}, error);
}

hone_model *hone_model_split(const hone_model *model, hone_node_test *starts, void *data, hone_error *error)
{
    return arena_construct(apply, &(Request){model, NULL, pass_split, starts, data}, error);
}

hone_model *hone_model_partition(const hone_model *model, hone_node_test *supported, void *data,
                                 hone_error *error)
{
    return arena_construct(apply, &(Request){model, NULL, pass_partition, supported, data}, error);
}

static void print_model(void *data)
{
    hone_model *model = data;
    Text text = {model->arena};
    graph_print(&text, model->graph);
    model->text = text_string(&text);
}

const char *hone_model_text(hone_model *model, hone_error *error)
{
    return model->text || fail_protect(print_model, model, error) ? model->text : NULL;
}
