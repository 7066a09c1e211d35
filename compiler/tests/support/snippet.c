/* See snippet.h. */
#include "support/snippet.h"

#include "import/import.h"

Graph *snippet_graph(Arena *arena, const char *statements)
{
    return import_text(arena, arena_printf(arena, "hone 1\ngraph main {\n%s\n}\n", statements), "snippet",
                       NULL);
}

static void read_snippet(Arena *arena, void *statements)
{
    snippet_graph(arena, statements);
}

const char *snippet_refusal(Arena *arena, const char *statements)
{
    hone_error *error = NEW(arena, hone_error);
    return arena_scope(read_snippet, (void *)statements, error) ? NULL : error->message;
}
