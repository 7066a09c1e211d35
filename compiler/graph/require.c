/* See require.h. */
#include "graph/require.h"

#include <stdarg.h>
#include <stdio.h>

/* The op and its operands' types, such as "add(f32[2], f32[3])". */
static const char *signature(const Inference *in)
{
    enum { SHOWN = 4 };
    const Node *node = in->node;
    Text text = {in->arena};
    text_add(&text, "%s(",
             node->op == OP_MAP ? scalar_info(node->at.scalar)->name : primitive_of(node->op)->name);
    for (int i = 0; i < MIN(node->operand_count, SHOWN); i++)
        text_add(&text, "%s%s", i ? ", " : "",
                 type_string(in->arena, graph_type(in->graph, node->operands[i])));
    text_add(&text, "%s)", node->operand_count > SHOWN ? ", ..." : "");
    return text_string(&text);
}

void node_refuse(const Inference *in, const char *format, ...)
{
    hone_error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.message, sizeof cause.message, format, arguments);
    va_end(arguments);
    fail("%s: %s", signature(in), cause.message);
}

void require_that(Inference *in, Sym holds, const char *fact)
{
    if (sym_is(holds, 0))
        node_refuse(in, "%s", fact);
    const char *text = arena_printf(in->arena, "%s: %s", signature(in), fact);
    LIST_PUSH(in->arena, in->guards, (Guard){holds, text, .inferred = true});
}

Sym condition_at_most(Sym a, Sym b)
{
    if (sym_proves_at_most(a, b))
        return sym_const(1);
    return sym_proves_at_most(sym_offset(b, 1), a) ? sym_const(0) : sym_less(a, sym_offset(b, 1));
}

void require_at_most(Inference *in, const char *what, Sym x, Sym limit)
{
    Sym holds = condition_at_most(x, limit);
    if (!sym_is(holds, 1))
        require_that(in, holds,
                     arena_printf(in->arena, "%s (%s) must be at most %s", what, sym_string(in->arena, x),
                                  sym_string(in->arena, limit)));
}

void require_at_least(Inference *in, const char *what, Sym x, int least)
{
    Sym holds = condition_at_most(sym_const(least), x);
    if (!sym_is(holds, 1))
        require_that(
            in, holds,
            arena_printf(in->arena, "%s (%s) must be at least %d", what, sym_string(in->arena, x), least));
}

void require_equal(Inference *in, const char *what, Sym a, Sym b)
{
    Sym holds = a == b ? sym_const(1) : sym_min(condition_at_most(a, b), condition_at_most(b, a));
    if (!sym_is(holds, 1))
        require_that(in, holds,
                     arena_printf(in->arena, "%s (%s and %s) must be equal", what, sym_string(in->arena, a),
                                  sym_string(in->arena, b)));
}
