/* Operands as templates see them: describing, viewing and copying. */
#include <assert.h>

#include "codegen/instance.h"

static int alignment_of(const Operand *operand, Sym address)
{
    Sym by_slot[AXIS_SLOTS] = {0};
    for (int i = 0; i < operand->rank; i++)
        if (operand->strides[i] == sym_const(1))
            by_slot[i] = sym_const(0);
    int64_t divisor = sym_divisor(sym_substitute(address, by_slot));
    int bytes = dtype_bytes(operand->dtype), alignment = 16;
    while (alignment > bytes && divisor % (alignment / bytes))
        alignment /= 2;
    return alignment;
}

static int count_operations(Arena *arena, ExprList roots)
{
    ExprList nodes = expr_collect(arena, roots.items, roots.count);
    int operations = 0;
    LIST_EACH (node, nodes)
        if ((*node)->kind == EXPR_MAP)
            operations += scalar_info((ScalarOp)(*node)->op)->cost;
    return operations;
}

static Operand describe(Arena *arena, Type type, Access access)
{
    access.dynamic = !sym_is_const(type_count(type));
    Operand operand = {type.dtype, type.rank, .access = COPY_ARRAY(arena, &access, 1)};
    for (int i = 0; i < type.rank; i++)
        operand.sizes[i] = type.sizes[i];
    operand.operations = count_operations(arena, access.roots);
    const Expr *first = access.roots.items[0];
    bool addressed = first->kind == EXPR_LOAD && !first->guarded && !first->arg_count;
    operand.direct = addressed && !access.is_result;
    operand.constant = !access.is_result && array_is_constant(arena, (Array){type, first});
    if (!addressed)
        return operand;
    Sym address = stage_address(first->stage, first->syms.items);
    for (int i = 0; i < type.rank; i++)
        operand.strides[i] = sym_stride(address, i);
    operand.alignment = alignment_of(&operand, address);
    return operand;
}

Operand operand_of_array(Arena *arena, Array array)
{
    return describe(arena, array.type, (Access){{COPY_ARRAY(arena, &array.element, 1), 1, 1}});
}

typedef struct {
    const Stage *product;
    const Expr *sums;
} Sums;

static const Expr *as_sums(const Expr *load, void *data)
{
    const Sums *sums = data;
    return load->stage == sums->product ? sums->sums : load;
}

ExprList epilogue_stores(Arena *arena, ExprPool *pool, const Kernel *kernel, const Expr *sums)
{
    ExprList stores = store_pairs(arena, pool, kernel);
    Rewrite rewrite = {.load = as_sums, .data = &(Sums){kernel->product, sums}};
    if (kernel->pooling) {
        rewrite.replaced = kernel->pooling->reduce;
        rewrite.replacement = expr_cast(pool, sums, rewrite.replaced->dtype);
    }
    for (int i = 1; i < stores.count; i += 2)
        stores.items[i] = expr_rewrite(pool, stores.items[i], &rewrite);
    return stores;
}

Operand operand_of_epilogue(Arena *arena, ExprPool *pool, const Kernel *kernel)
{
    Type type = {kernel->product->type.dtype, kernel->rank, kernel->sizes};
    return describe(arena, type,
                    (Access){epilogue_stores(arena, pool, kernel, expr_variable(pool, type.dtype, 0)), true});
}

Sym view_axis(const Problem *problem, const View *view, int axis)
{
    return sym_axis(problem->pool, axis, view->sizes[axis]);
}

static Array array_of(const Operand *operand)
{
    assert(!operand->access->is_result);
    return (Array){{operand->dtype, operand->rank, operand->sizes}, operand->access->roots.items[0]};
}

Operand instance_view(Instance *instance, const Operand *operand, const View *view)
{
    Source *source = instance_source(instance);
    Type type = {operand->dtype, view->rank, view->sizes};
    source_note_index(source, type_count(type));
    if (view->padded)
        return operand_of_array(source->arena, (Array){type, array_padded(source->pool, array_of(operand),
                                                                          view->coordinates, (Scalar){0})});
    Access access = {.is_result = operand->access->is_result};
    LIST_EACH (root, operand->access->roots)
        LIST_PUSH(source->arena, access.roots,
                  expr_at(source->pool, *root, view->coordinates, operand->rank, false));
    return describe(source->arena, type, access);
}

const Kernel *copy_kernel(Generator *generator, Array *array, const int *order)
{
    Arena *arena = generator->arena;
    Type type = array->type;
    type.sizes = COPY_ARRAY(arena, type.sizes, type.rank);
    Stage *stage = NEW(arena, Stage);
    *stage = (Stage){STAGE_SCRATCH, -1, type, .body = array->element,
                     .constant = array_is_constant(arena, *array)};
    stage_set_order(arena, stage, order);
    const Kernel *kernel = kernel_of_body(arena, generator->pool, stage);
    *array = (Array){type, store_place(generator->pool, kernel->stores.items)};
    return kernel;
}

Operand instance_copy(Instance *instance, const Operand *operand, DType dtype)
{
    Generator *generator = instance_generator(instance);
    Array array = array_of(operand);
    array.type.dtype = dtype;
    array.element = expr_cast(generator->pool, array.element, dtype);
    instance_prepare(instance, copy_kernel(generator, &array, NULL));
    return operand_of_array(instance_arena(instance), array);
}

Uses instance_tensor_map(Instance *instance, TensorMap *map, const Operand *operand)
{
    assert(operand->direct);
    const Expr *load = operand->access->roots.items[0];
    Sym origin[AXIS_SLOTS] = {0};
    for (int i = 0; i < operand->rank; i++)
        origin[i] = sym_const(0);
    map->pointer = source_pointer(instance_source(instance), load->stage, false, NULL);
    map->dtype = operand->dtype;
    map->offset = sym_substitute(stage_address(load->stage, load->syms.items), origin);
    return instance_use(instance, operand->access);
}
