/* ATen's views, and its operators that only move elements. */
#include "import/aten_table.h"
#include "ops/index.h"
#include "ops/views.h"

enum { MAX_PIECES = 1 << 16 };

static Shape shape_of(const Call *call, const char *name)
{
    return ops_shape(call->graph, call_tensor(call, name));
}

static int rank_of_self(const Call *call)
{
    return ops_rank(call->graph, call_self(call));
}

static Value reshape(const Call *call)
{
    return ops_reshape(call->graph, call_self(call), call_shape(call, call->arguments[1].keyword));
}

static Value reshape_as(const Call *call)
{
    return ops_reshape(call->graph, call_self(call), shape_of(call, "other"));
}

static Value flatten(const Call *call)
{
    int end = MIN(call_axis(call, "end_dim") + 1, rank_of_self(call));
    return ops_flatten(call->graph, call_self(call), call_axis(call, "start_dim"), end);
}

static Value unflatten(const Call *call)
{
    int axis = call_axis(call, "dim");
    return ops_reshape_axes(call->graph, call_self(call), axis, axis + 1, call_shape(call, "sizes"));
}

static Value squeeze(const Call *call)
{
    bool none = call_list(call, "dim").list.count == 0;
    return ops_squeeze(call->graph, call_self(call), none ? 0 : call_axes(call, "dim"));
}

static Value unsqueeze(const Call *call)
{
    return ops_unsqueeze(call->graph, call_self(call),
                         ops_axis(call_integer(call, "dim"), rank_of_self(call) + 1));
}

static Shape axis_list(const Call *call, const char *name)
{
    Shape axes = call_shape(call, name);
    for (int i = 0; i < axes.count; i++)
        axes.items[i] = sym_const(ops_axis(ops_fix_size(call->graph, axes.items[i]), rank_of_self(call)));
    return axes;
}

static Value permute(const Call *call)
{
    return ops_permute(call->graph, call_self(call), axis_list(call, "dims"));
}

static Value transpose(const Call *call)
{
    int a = call_axis(call, call->arguments[1].keyword);
    return ops_transpose(call->graph, call_self(call), a, call_axis(call, call->arguments[2].keyword));
}

static Value transpose_matrices(const Call *call)
{
    int rank = rank_of_self(call);
    return rank < 2 ? call_self(call) : ops_transpose(call->graph, call_self(call), rank - 2, rank - 1);
}

static Value reverse_axes(const Call *call)
{
    Shape order = {0};
    for (int axis = rank_of_self(call) - 1; axis >= 0; axis--)
        shape_push(&order, sym_const(axis));
    return ops_permute(call->graph, call_self(call), order);
}

static Value move_axes(const Call *call)
{
    return ops_move_axes(call->graph, call_self(call), axis_list(call, "source"),
                         axis_list(call, "destination"));
}

static Value expand(const Call *call)
{
    Shape sizes = call_has(call, "other") ? shape_of(call, "other") : call_shape(call, "size");
    int added = sizes.count - rank_of_self(call);
    for (int i = MAX(added, 0); i < sizes.count; i++)
        if (sym_is(sizes.items[i], -1))
            sizes.items[i] = ops_size(call->graph, call_self(call), i - added);
    return ops_broadcast(call->graph, call_self(call), sizes);
}

static Value unfold(const Call *call)
{
    return ops_window(call->graph, call_self(call), call_axis(call, "dimension"),
                      call_per_axis(call, "size", 1), call_per_axis(call, "step", 1), shape_filled(1, 1));
}

/* `count` consecutive pieces of `size` each, of which the last may be shorter. */
static Argument equal_pieces(const Call *call, Sym size, Sym count, bool drop_axis)
{
    Graph *graph = call->graph;
    int axis = call_axis(call, "dim");
    int64_t pieces = ops_fix_size(graph, count);
    if (pieces > MAX_PIECES)
        fail("cannot split a tensor into more than %d pieces", MAX_PIECES);
    Value x = call_self(call), *parts = NEW_ARRAY(graph->arena, Value, pieces);
    for (int i = 0; i < pieces; i++) {
        Sym start = sym_scale(size, i), rest = sym_sub(ops_size(graph, x, axis), start);
        parts[i] = drop_axis ? ops_pick(graph, x, axis, start)
                             : ops_narrow(graph, x, axis, start, i < pieces - 1 ? size : rest);
    }
    return argument_tensors(graph, parts, (int)pieces);
}

static Sym split_length(const Call *call)
{
    return ops_size(call->graph, call_self(call), call_axis(call, "dim"));
}

static Argument listed_pieces(const Call *call)
{
    Argument sizes = call_list(call, call->arguments[1].keyword);
    Value *parts = NEW_ARRAY(call->graph->arena, Value, sizes.list.count);
    Sym start = sym_const(0);
    for (int i = 0; i < sizes.list.count; i++) {
        Sym size = argument_size(sizes.list.items[i]);
        parts[i] = ops_narrow(call->graph, call_self(call), call_axis(call, "dim"), start, size);
        start = sym_add(start, size);
    }
    if (!ops_assume_equal(call->graph, start, split_length(call)))
        fail("the pieces' sizes do not add up to the axis's");
    return argument_tensors(call->graph, parts, sizes.list.count);
}

static Argument split(const Call *call)
{
    if (call->arguments[1].kind == ARGUMENT_LIST)
        return listed_pieces(call);
    Sym size = argument_size(call->arguments[1]);
    if (sym_hint(size) < MIN(sym_hint(split_length(call)), 1))
        fail("the size of a piece must be positive");
    return equal_pieces(call, size, sym_max(sym_ceil_div(split_length(call), size), sym_const(1)), false);
}

static Argument chunk(const Call *call)
{
    Sym length = split_length(call), count = call_size(call, "chunks"), size = sym_ceil_div(length, count);
    if (sym_hint(count) < 1)
        fail("the number of chunks must be positive");
    bool even = sym_is(sym_mod(length, count), 0);
    return equal_pieces(call, size, even ? count : sym_ceil_div(length, size), false);
}

static Argument unbind(const Call *call)
{
    return equal_pieces(call, sym_const(1), split_length(call), true);
}

static Value *promoted_tensors(const Call *call, int *count)
{
    Value *tensors = call_tensors(call, "tensors", false, count);
    DType dtype = HONE_BOOL;
    for (int i = 0; i < *count; i++)
        dtype = dtype_promote(dtype, ops_dtype(call->graph, tensors[i]));
    for (int i = 0; i < *count; i++)
        tensors[i] = ops_cast(call->graph, tensors[i], dtype);
    return tensors;
}

/* PyTorch lets an empty vector stand among tensors of any rank. */
static Value concatenate(const Call *call)
{
    Graph *graph = call->graph;
    int count, kept = 0;
    Value *parts = promoted_tensors(call, &count);
    for (int i = 0; i < count; i++)
        if (ops_rank(graph, parts[i]) != 1 || !sym_is(ops_size(graph, parts[i], 0), 0))
            parts[kept++] = parts[i];
    if (kept == 0)
        return parts[0];
    return ops_concat(graph, parts, kept, ops_axis(call_integer(call, "dim"), ops_rank(graph, parts[0])));
}

static Value stack(const Call *call)
{
    int count;
    Value *parts = promoted_tensors(call, &count);
    int axis = ops_axis(call_integer(call, "dim"), ops_rank(call->graph, parts[0]) + 1);
    for (int i = 0; i < count; i++)
        parts[i] = ops_unsqueeze(call->graph, parts[i], axis);
    return ops_concat(call->graph, parts, count, axis);
}

static Value difference(const Call *call)
{
    Graph *graph = call->graph;
    const char *const names[] = {"prepend", "self", "append"};
    Value parts[3];
    int count = 0, axis = call_axis(call, "dim");
    for (int i = 0; i < COUNT_OF(names); i++)
        if (call_has(call, names[i]))
            parts[count++] = call_tensor(call, names[i]);
    if (call_integer(call, "n") != 1)
        fail("differences of any order but 1 are not supported");
    Value x = ops_concat(graph, parts, count, axis);
    Value later = ops_slice(graph, x, axis, sym_const(1), ops_size(graph, x, axis), sym_const(1));
    Value earlier = ops_narrow(graph, x, axis, sym_const(0), ops_size(graph, later, axis));
    return ops_binary(graph, ops_dtype(graph, x) == HONE_BOOL ? SCALAR_XOR : SCALAR_SUB, later, earlier);
}

static Argument broadcast_tensors(const Call *call)
{
    int count;
    Value *tensors = call_tensors(call, "tensors", false, &count);
    ops_broadcast_together(call->graph, tensors, count);
    return argument_tensors(call->graph, tensors, count);
}

static Argument meshgrid(const Call *call)
{
    int count;
    Value *vectors = call_tensors(call, "tensors", false, &count);
    bool swaps = call_choice(call, "indexing", (const char *[]){"ij", "xy", NULL}) && count > 1;
    for (int i = 0; i < count; i++)
        vectors[i] = ops_along(call->graph, vectors[i], swaps && i < 2 ? 1 - i : i, count);
    ops_broadcast_together(call->graph, vectors, count);
    return argument_tensors(call->graph, vectors, count);
}

static Value flip(const Call *call)
{
    bool none = call_list(call, "dims").list.count == 0;
    return ops_flip(call->graph, call_self(call), none ? 0 : call_axes(call, "dims"));
}

static Value flat_self(const Call *call)
{
    return ops_flatten(call->graph, call_self(call), 0, rank_of_self(call));
}

static Value roll(const Call *call)
{
    Graph *graph = call->graph;
    Shape axes = call_has(call, "dims") ? axis_list(call, "dims") : (Shape){0};
    Shape shifts = call_per_axis(call, "shifts", MAX(axes.count, 1));
    if (axes.count == 0)
        return ops_reshape(graph, ops_roll(graph, flat_self(call), 0, shifts.items[0]),
                           shape_of(call, "self"));
    Value x = call_self(call);
    for (int i = 0; i < axes.count; i++)
        x = ops_roll(graph, x, (int)sym_value(axes.items[i]), shifts.items[i]);
    return x;
}

static Value repeat(const Call *call)
{
    return ops_repeat(call->graph, call_self(call), call_shape(call, "repeats"));
}

static Value tile(const Call *call)
{
    Shape times = call_shape(call, "dims");
    return ops_repeat(call->graph, call_self(call),
                      shape_join(shape_filled(rank_of_self(call) - times.count, 1), times));
}

static Value repeat_interleave(const Call *call)
{
    if (!call_has(call, "dim"))
        return ops_repeat_each(call->graph, flat_self(call), 0, call_size(call, "repeats"));
    return ops_repeat_each(call->graph, call_self(call), call_axis(call, "dim"), call_size(call, "repeats"));
}

enum { PAD_CONSTANT = EDGE_CIRCULAR + 1, PAD_BY_MODE };

/* PyTorch lists the amounts in pairs, from the last axis. */
static Value pad(const Call *call)
{
    static const char *const MODES[] = {"reflect", "replicate", "circular", "constant", NULL};
    Argument amounts = call_list(call, call->arguments[1].keyword);
    if (amounts.list.count % 2)
        fail("padding needs two amounts for each axis");
    Shape before = {0}, after = {0};
    for (int i = amounts.list.count - 2; i >= 0; i -= 2) {
        shape_push(&before, argument_size(amounts.list.items[i]));
        shape_push(&after, argument_size(amounts.list.items[i + 1]));
    }
    Value x = call_self(call);
    int mode = call->variant == PAD_BY_MODE ? call_choice(call, "mode", MODES) : call->variant;
    if (mode != PAD_CONSTANT)
        return ops_pad_edges(call->graph, x, before, after, mode);
    Operand value =
        call_has(call, "value") ? call_operand(call, "value") : operand_known(HONE_I64, (Scalar){0});
    if (value.value)
        fail("padding with a value that is known only at run time is not supported");
    return ops_pad(call->graph, x, before, after,
                   scalar_cast(value.known, value.dtype, ops_dtype(call->graph, x)));
}

static Value pixel_shuffle(const Call *call)
{
    return ops_depth_to_space(call->graph, call_self(call), call_per_axis(call, "upscale_factor", 2));
}

static Value pixel_unshuffle(const Call *call)
{
    return ops_space_to_depth(call->graph, call_self(call), call_per_axis(call, "downscale_factor", 2));
}

const AtenOp ATEN_VIEWS[] = {
    {"view", "default", "self, size", reshape, .aliasing = ALIAS_ALWAYS},
    {"_unsafe_view", "default", "self, size", reshape, .aliasing = ALIAS_ALWAYS},
    {"view_as", "default", "self, other", reshape_as, .aliasing = ALIAS_ALWAYS},
    {"reshape", "default", "self, shape", reshape, .aliasing = ALIAS_UNLESS_COPIED},
    {"reshape_as", "default", "self, other", reshape_as, .aliasing = ALIAS_UNLESS_COPIED},
    {"flatten", "using_ints", "self, start_dim=0, end_dim=-1", flatten, .aliasing = ALIAS_UNLESS_COPIED},
    {"ravel", "default", "self", flat_self, .aliasing = ALIAS_UNLESS_COPIED},
    {"unflatten", "int", "self, dim, sizes", unflatten, .aliasing = ALIAS_ALWAYS},
    {"squeeze", "default dim dims", "self, dim=None", squeeze, .aliasing = ALIAS_ALWAYS},
    {"unsqueeze", "default", "self, dim", unsqueeze, .aliasing = ALIAS_ALWAYS},

    {"permute", "default", "self, dims", permute, .aliasing = ALIAS_ALWAYS},
    {"transpose", "int", "self, dim0, dim1", transpose, .aliasing = ALIAS_ALWAYS},
    {"swapaxes", "default", "self, axis0, axis1", transpose, .aliasing = ALIAS_ALWAYS},
    {"t", "default", "self", transpose_matrices, .aliasing = ALIAS_ALWAYS},
    {"mT", "default", "self", transpose_matrices, .aliasing = ALIAS_ALWAYS},
    {"numpy_T", "default", "self", reverse_axes, .aliasing = ALIAS_ALWAYS},
    {"movedim", "int intlist", "self, source, destination", move_axes, .aliasing = ALIAS_ALWAYS},

    {"expand", "default", "self, size, implicit=False", expand, .aliasing = ALIAS_ALWAYS},
    {"broadcast_to", "default", "self, size", expand, .aliasing = ALIAS_ALWAYS},
    {"expand_as", "default", "self, other", expand, .aliasing = ALIAS_ALWAYS},
    {"broadcast_tensors", "default", "tensors", .general = broadcast_tensors, .aliasing = ALIAS_ALWAYS},
    {"meshgrid", "default indexing", "tensors, indexing=ij", .general = meshgrid, .aliasing = ALIAS_ALWAYS},
    {"unfold", "default", "self, dimension, size, step", unfold, .aliasing = ALIAS_ALWAYS},

    {"split", "Tensor sizes", "self, split_size, dim=0", .general = split, .aliasing = ALIAS_ALWAYS},
    {"split_with_sizes", "default", "self, split_sizes, dim=0", .general = listed_pieces,
     .aliasing = ALIAS_ALWAYS},
    {"chunk", "default", "self, chunks, dim=0", .general = chunk, .aliasing = ALIAS_ALWAYS},
    {"unbind", "int", "self, dim=0", .general = unbind, .aliasing = ALIAS_ALWAYS},

    {"cat", "default", "tensors, dim=0", concatenate},
    {"stack", "default", "tensors, dim=0", stack},
    {"diff", "default", "self, n=1, dim=-1, prepend=None, append=None", difference},
    {"flip", "default", "self, dims", flip},
    {"roll", "default", "self, shifts, dims=None", roll},
    {"repeat", "default", "self, repeats", repeat},
    {"tile", "default", "self, dims", tile},
    {"repeat_interleave", "self_int", "self, repeats, dim=None, output_size=None", repeat_interleave},
    {"pixel_shuffle", "default", "self, upscale_factor", pixel_shuffle},
    {"pixel_unshuffle", "default", "self, downscale_factor", pixel_unshuffle},

    {"pad", "default", "self, pad, mode=constant, value=None", pad, PAD_BY_MODE},
    {"constant_pad_nd", "default", "self, pad, value=0", pad, PAD_CONSTANT},
    {"reflection_pad1d", "default", "self, padding", pad, EDGE_REFLECT},
    {"reflection_pad2d", "default", "self, padding", pad, EDGE_REFLECT},
    {"reflection_pad3d", "default", "self, padding", pad, EDGE_REFLECT},
    {"replication_pad1d", "default", "self, padding", pad, EDGE_REPLICATE},
    {"replication_pad2d", "default", "self, padding", pad, EDGE_REPLICATE},
    {"replication_pad3d", "default", "self, padding", pad, EDGE_REPLICATE},
    {0},
};
