/* hone.h: loading models. */
#include <string.h>

#include "api/objects.h"
#include "import/import.h"

typedef struct {
    const char *path, *text, *graph;
    hone_graph_visitor *visit;
    void *data;
} Request;

/* The content decides; the name only picks which reader explains a file that is neither. */
static bool is_archive(Arena *arena, const char *path)
{
    Bytes bytes = file_map(arena, path);
    if (bytes.size >= 2 && memcmp(bytes.data, "PK", 2) == 0)
        return true;
    const char *suffix = strrchr(path, '.');
    if (suffix && strcmp(suffix, ".hone") == 0)
        return false;
    return (suffix && strcmp(suffix, ".pt2") == 0) || memchr(bytes.data, 0, MIN(bytes.size, 1 << 16));
}

static void *load(Arena *arena, void *data)
{
    const Request *request = data;
    hone_model *model = NEW(arena, hone_model);
    model->arena = arena;
    if (request->text || !is_archive(arena, request->path))
        model->graph =
            import_text(arena, request->text ? request->text : file_read_text(arena, request->path),
                        request->path, request->graph);
    else if (request->graph)
        fail("%s is an archive of one model, so it has no graph named '%s'", request->path, request->graph);
    else
        model->graph = import_pt2(arena, request->path);
    return model;
}

hone_model *hone_model_load(const char *path, const char *graph, hone_error *error)
{
    return arena_construct(load, &(Request){path, NULL, graph}, error);
}

hone_model *hone_model_parse(const char *text, const char *label, const char *graph, hone_error *error)
{
    return arena_construct(load, &(Request){label, text, graph}, error);
}

void hone_model_free(hone_model *model)
{
    arena_destroy(model ? model->arena : NULL);
}

static void list(Arena *arena, void *data)
{
    const Request *request = data;
    import_text_list(arena, file_read_text(arena, request->path), request->path, request->visit,
                     request->data);
}

bool hone_model_list(const char *path, hone_graph_visitor *visit, void *data, hone_error *error)
{
    return arena_scope(list, &(Request){path, .visit = visit, .data = data}, error);
}
