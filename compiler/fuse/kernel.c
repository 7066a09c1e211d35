/* Forming a kernel from its members, and the rules that may forbid it. */
#include "fuse/kernel.h"

#include <assert.h>
#include <stdlib.h>

#include "fuse/align.h"

/* What is known of a stage that the kernel computes. */
typedef struct {
    const Stage *stage;
    bool member;
    const Expr *body; /* with everything inlined */
    int needed_at;    /* the first stage outside the kernel that depends on it, or NO_DEADLINE */
} Part;

typedef struct {
    Arena *arena;
    const Fusion *fusion;
    ExprPool *pool;
    Map parts;
    Kernel *kernel;
} Former;

bool stage_must_be_member(const Stage *stage)
{
    if (stage->kind != STAGE_COMPUTED || stage->exposed || stage->is_copy)
        return true;
    LIST_EACH (user, stage->users)
        if (!stage->constant && (*user)->branch != stage->branch)
            return true;
    return false;
}

static Part *part_of(const Former *former, const Stage *stage)
{
    return map_find(&former->parts, &stage, sizeof stage);
}

static void add_part(Former *former, const Stage *stage, bool member)
{
    Part *part = NEW(former->arena, Part);
    *part = (Part){stage, member, .needed_at = NO_DEADLINE};
    *map_place(&former->parts, &stage, sizeof stage) = part;
    LIST_PUSH(former->arena, former->kernel->computed, stage);
}

static int by_id(const void *a, const void *b)
{
    return (*(const Stage *const *)a)->id - (*(const Stage *const *)b)->id;
}

static void gather_parts(Former *former, StageList members)
{
    StageList *computed = &former->kernel->computed;
    LIST_EACH (member, members)
        add_part(former, *member, true);
    for (int i = 0; i < computed->count; i++) {
        const Stage *stage = computed->items[i];
        LIST_EACH (read, stage->reads)
            if (!former->fusion->is_member[(*read)->id] && !part_of(former, *read))
                add_part(former, *read, false);
    }
    if (computed->count)
        qsort(computed->items, (size_t)computed->count, sizeof *computed->items, by_id);
}

/* An inlined stage that is needed outside is computed again there, from this kernel's members. */
static void find_outside_users(Former *former)
{
    const StageList *computed = &former->kernel->computed;
    for (int i = computed->count - 1; i >= 0; i--) {
        Part *part = part_of(former, computed->items[i]);
        LIST_EACH (user, part->stage->users) {
            if ((*user)->id >= part->needed_at) /* users are in order, and there may be very many */
                break;
            const Part *inside = part_of(former, *user);
            if (!inside || !inside->member)
                part->needed_at = MIN(part->needed_at, inside ? inside->needed_at : (*user)->id);
        }
    }
}

static const Expr *inline_load(const Expr *load, void *data)
{
    const Former *former = data;
    const Part *part = part_of(former, load->stage);
    if (!part || !part->body)
        return load;
    return expr_at(former->pool, part->body, load->syms.items, load->syms.count, load->guarded != 0);
}

static const Expr *inline_parts(Former *former, const Expr *x)
{
    return expr_rewrite(former->pool, x, &(Rewrite){.load = inline_load, .data = former});
}

static const char *inline_all(Former *former)
{
    Kernel *kernel = former->kernel;
    LIST_EACH (each, kernel->computed) {
        const Stage *stage = *each;
        if (stage->kind == STAGE_COMPUTED) {
            part_of(former, stage)->body = inline_parts(former, stage->body);
            continue;
        }
        if (kernel->product)
            return "a kernel holds at most one product";
        kernel->product = stage;
        for (int i = 0; i < stage->node->operand_count; i++)
            kernel->operands[i] =
                (Array){stage->operands[i].type, inline_parts(former, stage->operands[i].element)};
    }
    return NULL;
}

/* Lists the stores, each still over its own stage's axes. */
static const char *list_stores(Former *former, StageList members)
{
    Kernel *kernel = former->kernel;
    assert(members.items && members.count > 0);
    const Stage *last = members.items[members.count - 1];
    LIST_EACH (each, members) {
        const Stage *stage = *each;
        const Part *part = part_of(former, stage);
        if (stage->constant != last->constant || stage->branch != last->branch)
            return "its stages run at different times";
        kernel->needed_at = MIN(kernel->needed_at, MIN(part->needed_at, stage->deadline));
        if (kernel->needed_at <= last->id)
            return "another kernel must run between its stages";
        bool stored = stage->exposed || part->needed_at != NO_DEADLINE;
        if (stored || stage == kernel->product)
            LIST_PUSH(former->arena, kernel->members, stage);
        if (!stored)
            continue;
        Sym *axes = NEW_ARRAY(former->arena, Sym, stage->type.rank);
        loops_axes(former->pool, stage->type.sizes, stage->type.rank, axes);
        const Expr *value = part->body ? part->body : expr_load(former->pool, stage, axes, 0);
        LIST_PUSH(former->arena, kernel->stores, (Store){stage, axes, value});
    }
    if (kernel->stores.count > former->fusion->options->max_fusion_size)
        return "it would store more values than max_fusion_size";
    return kernel->stores.count ? NULL : "it stores nothing";
}

static void list_reads(Former *former)
{
    Kernel *kernel = former->kernel;
    Map seen = {former->arena};
    LIST_EACH (stage, kernel->computed) {
        LIST_EACH (read, (*stage)->reads) {
            void **place = map_place(&seen, read, sizeof *read);
            if (!*place && !part_of(former, *read))
                LIST_PUSH(former->arena, kernel->reads, *read);
            *place = former;
        }
    }
}

Kernel *kernel_form(Arena *arena, const Fusion *fusion, StageList members, const char **reason)
{
    Kernel *kernel = NEW(arena, Kernel);
    kernel->needed_at = NO_DEADLINE;
    Former former = {arena, fusion, fusion->loops->pool, {arena}, kernel};
    gather_parts(&former, members);
    find_outside_users(&former);
    if ((*reason = inline_all(&former)) || (*reason = list_stores(&former, members)) ||
        (*reason = kernel_align(arena, former.pool, kernel)))
        return NULL;
    if (kernel->pooling && !fusion->can_pool(kernel, fusion->data)) {
        *reason = "no template for this convolution can pool its result";
        return NULL;
    }
    list_reads(&former);
    return kernel;
}

Kernel *kernel_merge(Arena *arena, const Fusion *fusion, const Kernel *a, const Kernel *b,
                     const char **reason)
{
    StageList both = {0};
    for (int i = 0, j = 0; i < a->members.count || j < b->members.count;) {
        bool from_a = j == b->members.count ||
                      (i < a->members.count && a->members.items[i]->id < b->members.items[j]->id);
        LIST_PUSH(arena, both, from_a ? a->members.items[i++] : b->members.items[j++]);
    }
    return kernel_form(arena, fusion, both, reason);
}

const Kernel *kernel_of_body(Arena *arena, ExprPool *pool, const Stage *stage)
{
    Type type = stage->type;
    Sym *axes = NEW_ARRAY(arena, Sym, type.rank);
    loops_axes(pool, type.sizes, type.rank, axes);
    ExprList nodes = expr_collect(arena, &stage->body, 1);
    Kernel *kernel = NEW(arena, Kernel);
    *kernel =
        (Kernel){type.rank, type.sizes, .outer = reductions_axes(nodes, axes_in_use(type.sizes, type.rank))};
    LIST_PUSH(arena, kernel->stores, (Store){stage, axes, stage->body});
    LIST_PUSH(arena, kernel->members, stage);
    kernel->computed = kernel->members;
    return kernel;
}

const Expr *store_place(ExprPool *pool, const Store *store)
{
    const Stage *stage = store->stage;
    if (!stage->whole)
        return expr_load(pool, stage, store->coordinates, 0);
    Sym coordinates[MAX_RANK];
    for (int i = 0; i < stage->type.rank; i++)
        coordinates[i] =
            sym_add(store->coordinates[i], i == stage->whole->node->at.axis ? stage->start : sym_const(0));
    return expr_load(pool, stage->whole, coordinates, 0);
}

ExprList kernel_nodes(Arena *arena, const Kernel *kernel)
{
    const Expr **roots = NEW_ARRAY(arena, const Expr *, kernel->stores.count);
    for (int i = 0; i < kernel->stores.count; i++)
        roots[i] = kernel->stores.items[i].value;
    return expr_collect(arena, roots, kernel->stores.count);
}

AxisSet reductions_axes(ExprList nodes, AxisSet all)
{
    AxisSet axes = 0;
    bool any = false;
    LIST_EACH (node, nodes) {
        if ((*node)->kind == EXPR_REDUCE) {
            axes |= (*node)->axes & PARALLEL_AXES;
            any = true;
        }
    }
    return any ? axes : all;
}

AxisSet axes_in_use(const Sym *sizes, int rank)
{
    AxisSet axes = 0;
    for (int i = 0; i < rank; i++)
        axes |= sym_is(sizes[i], 1) ? 0 : AXIS_BIT(i);
    return axes;
}

void kernel_describe(Describer *describer, ExprPool *pool, const Kernel *kernel)
{
    text_line(&describer->text, "for [%s] {", describe_syms(describer, kernel->sizes, kernel->rank));
    if (kernel->product)
        describe_product(describer, kernel->product, kernel->operands);
    LIST_EACH (store, kernel->stores) {
        const Expr *place = store_place(pool, store);
        if (!place->stage)
            continue;
        const char *value = describe_expr(describer, store->value),
                   *name = describe_stage(describer, place->stage);
        text_line(&describer->text, "store %s[%s] = %s", name,
                  describe_syms(describer, place->syms.items, place->syms.count), value);
    }
    text_line(&describer->text, "}");
}
