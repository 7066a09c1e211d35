/* Making and interning expressions. The few simplifications here concern indices only: arithmetic on
 * data was simplified in the Graph. */
#include "loops/expr.h"

#include <assert.h>
#include <string.h>

#include "loops/loops.h"

ExprPool *expr_pool_create(Arena *arena, SymPool *syms)
{
    ExprPool *pool = NEW(arena, ExprPool);
    *pool = (ExprPool){arena, syms, {arena}, {{arena}, {arena}}};
    return pool;
}

typedef struct {
    Arena *arena;
    ExprList payloads;
    bool dynamic;
} Leaves;

static Sym note_leaf(Sym x, void *data)
{
    Leaves *leaves = data;
    Leaf leaf = sym_leaf(x);
    leaves->dynamic |= leaf.kind == LEAF_SIZE;
    if (leaf.kind == LEAF_AXIS)
        leaves->dynamic |= !sym_is_const(leaf.extent);
    if (leaf.kind == LEAF_OPAQUE)
        LIST_PUSH(leaves->arena, leaves->payloads, leaf.payload);
    return x;
}

/* Fills in what follows from a new node's syms and operands. */
static void derive(ExprPool *pool, Expr *x)
{
    Leaves leaves = {pool->arena};
    AxisSet mentioned = 0;
    LIST_EACH (sym, x->syms) {
        mentioned |= sym_axes(*sym);
        sym_rewrite(*sym, note_leaf, &leaves);
    }
    if (leaves.payloads.count) {
        x->args = leaves.payloads.items;
        x->arg_count = leaves.payloads.count;
    }
    x->dynamic = leaves.dynamic;
    for (int i = 0; i < x->arg_count; i++) {
        x->axes |= x->args[i]->axes;
        x->dynamic |= x->args[i]->dynamic;
    }
    x->axes = x->kind == EXPR_REDUCE ? x->axes & ~mentioned : x->axes | mentioned;
}

static const Expr *intern(ExprPool *pool, Expr x)
{
    enum { FIXED = 7 };
    uint64_t key[FIXED + AXIS_SLOTS + MAX_ARITY] = {x.kind,
                                                    x.dtype,
                                                    (uint64_t)x.op,
                                                    (uint64_t)x.member,
                                                    x.guarded,
                                                    (uint64_t)x.value.integer,
                                                    (uintptr_t)x.stage};
    size_t length = FIXED;
    LIST_EACH (sym, x.syms)
        key[length++] = (uintptr_t)*sym;
    for (int i = 0; i < x.arg_count; i++)
        key[length++] = (uintptr_t)x.args[i];
    void **place = map_place(&pool->interned, key, length * sizeof *key);
    if (!*place) {
        x.syms.items = COPY_ARRAY(pool->arena, x.syms.items, x.syms.count);
        x.args = COPY_ARRAY(pool->arena, x.args, x.arg_count);
        x.number = (int)pool->interned.count;
        derive(pool, &x);
        *place = COPY_ARRAY(pool->arena, &x, 1);
    }
    return *place;
}

const Expr *expr_constant(ExprPool *pool, DType dtype, Scalar value)
{
    return intern(pool, (Expr){.kind = EXPR_CONSTANT, .dtype = dtype, .value = value});
}

const Expr *expr_variable(ExprPool *pool, DType dtype, int number)
{
    return intern(pool, (Expr){.kind = EXPR_VARIABLE, .dtype = dtype, .member = number});
}

const Expr *expr_index(ExprPool *pool, Sym index)
{
    if (sym_is_const(index))
        return expr_constant(pool, HONE_I64, (Scalar){.integer = sym_value(index)});
    return intern(pool, (Expr){.kind = EXPR_INDEX, .dtype = HONE_I64, .syms = {&index, 1}});
}

static bool always_inside(Sym index, Sym extent)
{
    return sym_proves_at_most(sym_const(0), index) && sym_proves_at_most(sym_offset(index, 1), extent);
}

static bool never_inside(Sym index, Sym extent)
{
    return sym_bounds(index).high < 0 || sym_proves_at_most(extent, index);
}

const Expr *expr_inside(ExprPool *pool, Sym index, Sym extent)
{
    bool always = always_inside(index, extent);
    if (always || never_inside(index, extent))
        return expr_constant(pool, HONE_BOOL, (Scalar){.integer = always});
    return intern(pool, (Expr){.kind = EXPR_INSIDE, .dtype = HONE_BOOL, .syms = {(Sym[]){index, extent}, 2}});
}

const Expr *expr_load(ExprPool *pool, const Stage *stage, const Sym *coordinates, uint32_t guarded)
{
    Type type = stage->type;
    guarded &= (1U << type.rank) - 1;
    for (int i = 0; i < type.rank; i++) {
        bool doubtful = guarded >> i & 1;
        if (sym_is(type.sizes[i], 0) || (doubtful && never_inside(coordinates[i], type.sizes[i])))
            return expr_constant(pool, type.dtype, (Scalar){0});
        if (doubtful && always_inside(coordinates[i], type.sizes[i]))
            guarded &= ~(1U << i);
    }
    return intern(pool, (Expr){.kind = EXPR_LOAD,
                               .dtype = type.dtype,
                               .guarded = guarded,
                               .stage = stage,
                               .syms = {coordinates, type.rank}});
}

/* The index that an i64 expression is, if it is one and is small enough to compute with freely. */
static Sym small_index(const Expr *x)
{
    if (x->kind == EXPR_INDEX)
        return sym_magnitude(x->syms.items[0]) <= INT32_MAX ? x->syms.items[0] : NULL;
    bool small = x->value.integer >= -INT32_MAX && x->value.integer <= INT32_MAX;
    return x->kind == EXPR_CONSTANT && x->dtype == HONE_I64 && small ? sym_const(x->value.integer) : NULL;
}

Sym expr_as_sym(ExprPool *pool, const Expr *index)
{
    if (index->kind == EXPR_INDEX)
        return index->syms.items[0];
    Sym small = small_index(index);
    return small ? small : sym_opaque(pool->syms, index, index->number, index->axes);
}

/* Arithmetic on indices stays in the index algebra, where a gather by it becomes a plain load. */
static const Expr *fold_indices(ExprPool *pool, ScalarOp op, const Expr *const *args)
{
    Sym (*apply)(Sym, Sym) = op == SCALAR_ADD   ? sym_add
                             : op == SCALAR_SUB ? sym_sub
                             : op == SCALAR_MIN ? sym_min
                             : op == SCALAR_MAX ? sym_max
                                                : NULL;
    Sym a = apply ? small_index(args[0]) : NULL, b = a ? small_index(args[1]) : NULL;
    return b ? expr_index(pool, apply(a, b)) : NULL;
}

static const Expr *fold(ExprPool *pool, ScalarOp op, DType dtype, const Expr *const *args)
{
    if (op == SCALAR_CAST && args[0]->dtype == dtype)
        return args[0];
    if (op == SCALAR_SELECT && args[0]->kind == EXPR_CONSTANT)
        return args[args[0]->value.integer ? 1 : 2];
    if (op == SCALAR_AND && dtype == HONE_BOOL)
        for (int i = 0; i < 2; i++)
            if (args[i]->kind == EXPR_CONSTANT)
                return args[i]->value.integer ? args[1 - i] : args[i];
    return fold_indices(pool, op, args);
}

const Expr *expr_map(ExprPool *pool, ScalarOp op, DType dtype, const Expr *const *args)
{
    int arity = scalar_info(op)->arity;
    assert(arity <= MAX_ARITY);
    const Expr *folded = fold(pool, op, dtype, args);
    if (folded)
        return folded;
    return intern(pool, (Expr){.kind = EXPR_MAP, .dtype = dtype, .op = op, .args = args, .arg_count = arity});
}

const Expr *expr_binary(ExprPool *pool, ScalarOp op, const Expr *a, const Expr *b)
{
    return expr_map(pool, op, scalar_info(op)->compares ? HONE_BOOL : a->dtype,
                    (const Expr *[MAX_ARITY]){a, b});
}

const Expr *expr_select(ExprPool *pool, const Expr *condition, const Expr *a, const Expr *b)
{
    return expr_map(pool, SCALAR_SELECT, a->dtype, (const Expr *[MAX_ARITY]){condition, a, b});
}

const Expr *expr_cast(ExprPool *pool, const Expr *x, DType dtype)
{
    return expr_map(pool, SCALAR_CAST, dtype, (const Expr *[MAX_ARITY]){x});
}

const Expr *expr_reduce(ExprPool *pool, Reducer reducer, int member, Syms axes, const Expr *const *tuple)
{
    DType dtype = tuple[member]->dtype;
    Sym loops[AXIS_SLOTS];
    int count = 0;
    LIST_EACH (axis, axes) {
        if (sym_is_const(*axis)) /* an extent of 1 */
            continue;
        assert(sym_leaf(*axis).kind == LEAF_AXIS);
        loops[count++] = *axis;
    }
    if (count == 0)
        return tuple[member];
    return intern(pool, (Expr){.kind = EXPR_REDUCE,
                               .dtype = dtype,
                               .op = reducer,
                               .member = member,
                               .syms = {loops, count},
                               .args = tuple,
                               .arg_count = reducer_info(reducer)->width});
}

/* Whether (value, position) pair `b` replaces pair `a`: NaN wins, and among equals the first. */
static const Expr *displaces(ExprPool *pool, Reducer reducer, const Expr *const *a, const Expr *const *b)
{
    const Expr *better = reducer == REDUCE_ARGMAX ? expr_binary(pool, SCALAR_LT, a[0], b[0])
                                                  : expr_binary(pool, SCALAR_LT, b[0], a[0]);
    const Expr *equal = expr_binary(pool, SCALAR_EQ, a[0], b[0]);
    if (dtype_is_float(a[0]->dtype)) {
        const Expr *b_is_nan = expr_binary(pool, SCALAR_NE, b[0], b[0]);
        const Expr *a_is_nan = expr_binary(pool, SCALAR_NE, a[0], a[0]);
        better = expr_select(pool, b_is_nan, expr_binary(pool, SCALAR_EQ, a[0], a[0]), better);
        equal = expr_select(pool, b_is_nan, a_is_nan, equal);
    }
    const Expr *earlier = expr_binary(pool, SCALAR_LT, b[1], a[1]);
    return expr_binary(pool, SCALAR_OR, better, expr_binary(pool, SCALAR_AND, equal, earlier));
}

void expr_combine(ExprPool *pool, Reducer reducer, const Expr **into, const Expr *const *next)
{
    const ReducerInfo *info = reducer_info(reducer);
    if (info->width == 1) {
        into[0] = expr_binary(pool, info->scalar, into[0], next[0]);
        return;
    }
    const Expr *replace = displaces(pool, reducer, into, next);
    for (int i = 0; i < info->width; i++)
        into[i] = expr_select(pool, replace, next[i], into[i]);
}

static void collect(Map *seen, ExprList *list, const Expr *x)
{
    void **place = map_place(seen, &x, sizeof x);
    if (*place)
        return;
    *place = list;
    for (int i = 0; i < x->arg_count; i++)
        collect(seen, list, x->args[i]);
    LIST_PUSH(seen->arena, *list, x);
}

ExprList expr_collect(Arena *arena, const Expr *const *roots, int count)
{
    Map seen = {arena_create(arena)};
    ExprList list = {0};
    for (int i = 0; i < count; i++)
        collect(&seen, &list, roots[i]);
    ExprList kept = {COPY_ARRAY(arena, list.items, list.count), list.count, list.count};
    arena_destroy(seen.arena);
    return kept;
}

double expr_trips(const Expr *reduce)
{
    double trips = 1;
    LIST_EACH (axis, reduce->syms)
        trips *= (double)sym_hint(sym_leaf(*axis).extent);
    return trips;
}
