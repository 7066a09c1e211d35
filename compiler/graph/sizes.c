/* See sizes.h. Messages have the form that PyTorch gives them. */
#include "graph/sizes.h"

#include <inttypes.h>
#include <stdio.h>

static bool refuse_guard(const Graph *graph, const Guard *guard, const int64_t *sizes, hone_error *error)
{
    Syms symbols = sym_pool_sizes(graph->pool);
    error_set(error, "Guard failed: %s", guard->text);
    for (int i = 0; error && i < symbols.count; i++) {
        hone_error so_far = *error;
        if (sym_mentions(guard->holds, symbols.items[i]))
            error_set(error, "%s, where %s is %" PRId64, so_far.message, sym_leaf(symbols.items[i]).name,
                      sizes[i]);
    }
    return false;
}

bool sizes_check_guards(const Graph *graph, int epoch, const int64_t *sizes, hone_error *error)
{
    LIST_EACH (guard, graph->guards)
        if (sym_epoch(guard->holds) == epoch && !sym_evaluate(guard->holds, sizes))
            return refuse_guard(graph, guard, sizes, error);
    return true;
}

typedef struct {
    char text[24];
} Bound;

static Bound bound_of(int64_t value)
{
    Bound bound;
    if (value == INT64_MIN || value == INT64_MAX)
        snprintf(bound.text, sizeof bound.text, "%sinf", value < 0 ? "-" : "");
    else
        snprintf(bound.text, sizeof bound.text, "%" PRId64, value);
    return bound;
}

bool sizes_bind_item(const Graph *graph, Sym size, int64_t value, int64_t *sizes, hone_error *error)
{
    Interval range = sym_bounds(size);
    if (value < range.low || value > range.high)
        return error_set(error, "%s (%" PRId64 ") is outside of inline constraint [%s, %s]",
                         sym_leaf(size).name, value, bound_of(range.low).text, bound_of(range.high).text);
    sizes[sym_leaf(size).number] = value;
    return sizes_check_guards(graph, sym_epoch(size), sizes, error);
}

bool sizes_hints_are_legal(const Graph *graph)
{
    LIST_EACH (guard, graph->guards)
        if (!sym_hint(guard->holds))
            return false;
    return true;
}
