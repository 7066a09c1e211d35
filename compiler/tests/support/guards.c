/* See guards.h. */
#include "support/guards.h"

bool guards_admit(const Graph *graph, const int64_t *sizes)
{
    LIST_EACH (guard, graph->guards)
        if (!sym_evaluate(guard->holds, sizes))
            return false;
    return true;
}
