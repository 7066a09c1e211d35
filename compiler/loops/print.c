/* The canonical text of stages and expressions. Keys are digests of it, and users' stores hold keys:
 * a change to this text orphans their winners. */
#include "loops/print.h"

#include <inttypes.h>
#include <string.h>

#include "graph/primitives.h"

static const char *name_in(Map *names, const void *object, const char *prefix, bool *fresh)
{
    void **place = map_place(names, &object, sizeof object);
    *fresh = !*place;
    if (*fresh)
        *place = arena_printf(names->arena, "%s%zu", prefix, names->count - 1);
    return *place;
}

static void print_leaf(Text *text, Sym x, void *data)
{
    Describer *describer = data;
    Leaf leaf = sym_leaf(x);
    bool fresh;
    if (leaf.kind == LEAF_OPAQUE)
        text_add(text, "%s", describe_expr(describer, leaf.payload));
    else if (leaf.kind == LEAF_AXIS && leaf.number < FIRST_REDUCTION_SLOT)
        text_add(text, "i%d", leaf.number);
    else if (leaf.kind == LEAF_AXIS)
        text_add(text, "r%d", leaf.number - FIRST_REDUCTION_SLOT);
    else if (describer->by_id)
        text_add(text, "%s", leaf.name);
    else /* a winner suits the size that it was tuned at */
        text_add(text, "%s~%" PRId64, name_in(&describer->sizes, x, "n", &fresh), sym_hint(x));
}

Describer *describer_create(Arena *arena)
{
    Describer *describer = NEW(arena, Describer);
    *describer = (Describer){{arena}, {arena}, {arena}, {arena}, .style = {false, print_leaf, describer}};
    return describer;
}

const char *describe_syms(Describer *describer, const Sym *syms, int count)
{
    Text text = {describer->text.arena};
    for (int i = 0; i < count; i++) {
        text_add(&text, "%s", i ? ", " : "");
        sym_print(&text, syms[i], &describer->style);
    }
    return text_string(&text);
}

static const char *describe_type(Describer *describer, Type type)
{
    return arena_printf(describer->text.arena, "%s[%s]", dtype_name(type.dtype),
                        describe_syms(describer, type.sizes, type.rank));
}

const char *describe_stage(Describer *describer, const Stage *stage)
{
    bool fresh;
    const char *name = name_in(&describer->stages, stage, "s", &fresh);
    if (describer->by_id)
        name = arena_printf(describer->text.arena, "s%d", stage->id);
    if (fresh) {
        const char *type = describe_type(describer, stage->type);
        text_line(&describer->text, "%s %s: %s strides [%s]", stage->constant ? "constant" : "array", name,
                  type, describe_syms(describer, stage->strides, stage->type.rank));
    }
    return name;
}

static void describe_operation(Describer *describer, Text *line, const Expr *x)
{
    if (x->kind == EXPR_MAP) {
        text_add(line, "%s", scalar_info((ScalarOp)x->op)->name);
    } else {
        text_add(line, "%s.%d over", reducer_info((Reducer)x->op)->name, x->member);
        LIST_EACH (axis, x->syms) {
            Sym extent = sym_leaf(*axis).extent;
            text_add(line, " %s<", describe_syms(describer, axis, 1));
            text_add(line, "%s", describe_syms(describer, &extent, 1));
        }
        text_add(line, " of");
    }
    for (int i = 0; i < x->arg_count; i++)
        text_add(line, " %s", describe_expr(describer, x->args[i]));
}

const char *describe_expr(Describer *describer, const Expr *x)
{
    const char *name = map_find(&describer->nodes, &x, sizeof x);
    if (name)
        return name;
    Text line = {describer->text.arena};
    if (x->kind == EXPR_CONSTANT && dtype_is_float(x->dtype)) {
        text_add(&line, "%.17g", x->value.real);
    } else if (x->kind == EXPR_CONSTANT) {
        text_add(&line, "%" PRId64, x->value.integer);
    } else if (x->kind == EXPR_MAP || x->kind == EXPR_REDUCE) {
        describe_operation(describer, &line, x);
    } else {
        text_add(&line, "%s",
                 x->stage                ? describe_stage(describer, x->stage)
                 : x->kind == EXPR_INDEX ? "index"
                                         : "inside");
        text_add(&line, "[%s]%s", describe_syms(describer, x->syms.items, x->syms.count),
                 x->guarded ? " guarded" : "");
    }
    bool fresh;
    name = name_in(&describer->nodes, x, "t", &fresh);
    text_line(&describer->text, "%s %s = %s", dtype_name(x->dtype), name, text_string(&line));
    return name;
}

bool array_is_constant(Arena *arena, Array array)
{
    ExprList nodes = expr_collect(arena, &array.element, 1);
    LIST_EACH (node, nodes)
        if ((*node)->stage && !(*node)->stage->constant)
            return false;
    return !array.element->dynamic && sym_is_const(type_count(array.type));
}

void describe_product(Describer *describer, const Stage *product, const Array *operands)
{
    Text line = {describer->text.arena};
    text_add(&line, "%s", primitive_call_name(line.arena, product->node));
    for (int i = 0; i < product->node->operand_count; i++) {
        bool hidden = !describer->by_id && array_is_constant(line.arena, operands[i]);
        text_add(&line, " %s", describe_type(describer, operands[i].type));
        text_add(&line, " %s", hidden ? "constant" : describe_expr(describer, operands[i].element));
    }
    const Attributes *at = &product->node->at;
    if (product->node->op == OP_CONV) {
        const Syms lists[] = {at->step, at->before, at->after, at->dilation};
        const char *const names[] = {"step", "before", "after", "dilation"};
        for (int i = 0; i < COUNT_OF(lists); i++)
            text_add(&line, " %s [%s]", names[i], describe_syms(describer, lists[i].items, lists[i].count));
        text_add(&line, " groups %d", at->groups);
    }
    if (product->node->op == OP_ATTENTION)
        text_add(&line, " scale %.17g fill %.9g %s diagonal [%s] zeroes %d", at->scale, at->fill,
                 dtype_name(at->dtype), describe_syms(describer, at->diagonal.items, at->diagonal.count),
                 at->zeroes);
    const char *name = describe_stage(describer, product);
    text_line(&describer->text, "%s = %s", name, text_string(&line));
}

void describe_definition(Describer *describer, const Stage *stage)
{
    const char *name = describe_stage(describer, stage);
    if (stage->kind == STAGE_PRODUCT) {
        describe_product(describer, stage, stage->operands);
    } else if (stage->body) {
        const char *value = describe_expr(describer, stage->body);
        text_line(&describer->text, "%s = %s%s", name, stage->is_copy ? "copy " : "", value);
    }
}

const char *describer_digest(const Describer *describer, Arena *arena)
{
    return text_digest(arena, text_string(&describer->text), describer->text.length);
}

const char *loops_digest(Arena *arena, const Loops *loops)
{
    Arena *work = arena_create(arena);
    const char **digests = NEW_ARRAY(work, const char *, loops->stages.count);
    LIST_EACH (each, loops->stages) {
        const Stage *stage = *each;
        if (stage->constant)
            continue;
        Describer *describer = describer_create(arena_create(work));
        describe_definition(describer, stage);
        if (stage->kind == STAGE_INPUT) /* inputs come first, so the id is the position */
            text_line(&describer->text, "input %d", stage->id);
        LIST_EACH (read, stage->reads)
            if (!(*read)->constant)
                text_line(&describer->text, "reads %s", digests[(*read)->id]);
        digests[stage->id] = describer_digest(describer, work);
        arena_destroy(describer->text.arena);
    }
    Text whole = {work};
    LIST_EACH (output, loops->outputs)
        text_line(&whole, "output %s", digests[(*output)->id]);
    LIST_EACH (check, loops->checks)
        text_line(&whole, "check %s", digests[check->condition->id]);
    const char *digest = text_digest(arena, text_string(&whole), whole.length);
    arena_destroy(work);
    return digest;
}
