/* The table of primitives, and what can be done to any node's attributes from it. */
#include "graph/primitives.h"

#include <inttypes.h>
#include <string.h>

#include "graph/infer.h"

#define FIELD(member, kind)                         \
    {                                               \
#member, kind, offsetof(Attributes, member) \
    }
static const Field SCALAR = FIELD(scalar, FIELD_SCALAR_OP);
static const Field REDUCER = FIELD(reducer, FIELD_REDUCER);
static const Field DTYPE = FIELD(dtype, FIELD_DTYPE);
static const Field AXIS = FIELD(axis, FIELD_INT);
static const Field GROUPS = FIELD(groups, FIELD_INT);
static const Field ZEROES = FIELD(zeroes, FIELD_INT);
static const Field SCALE = FIELD(scale, FIELD_REAL);
static const Field FILL = FIELD(fill, FIELD_REAL);
static const Field AXES = FIELD(axes, FIELD_SYMS);
static const Field SIZES = FIELD(sizes, FIELD_SYMS);
static const Field START = FIELD(start, FIELD_SYMS);
static const Field STEP = FIELD(step, FIELD_SYMS);
static const Field BEFORE = FIELD(before, FIELD_SYMS);
static const Field AFTER = FIELD(after, FIELD_SYMS);
static const Field DILATION = FIELD(dilation, FIELD_SYMS);
static const Field DIAGONAL = FIELD(diagonal, FIELD_SYMS);
static const Field VALUE = FIELD(value, FIELD_VALUE);
static const Field TEXT = FIELD(text, FIELD_TEXT);
static const Field WEIGHT = FIELD(weight, FIELD_WEIGHT);

#define FIELDS(...) ((const Field *const[]){__VA_ARGS__, NULL})
static const Primitive PRIMITIVES[OP_COUNT] = {
    [OP_INPUT] = {"input", FIELDS(&TEXT, &DTYPE, &SIZES, &WEIGHT), 0, infer_input},
    [OP_WEIGHT] = {"weight", FIELDS(&TEXT, &DTYPE, &SIZES, &WEIGHT), 0, infer_weight},
    [OP_LITERAL] = {"literal", FIELDS(&DTYPE, &VALUE), 0, infer_literal},
    [OP_SIZE] = {"size", FIELDS(&SIZES), 0, infer_size},
    [OP_IOTA] = {"iota", FIELDS(&SIZES), 0, infer_iota},
    [OP_MAP] = {"map", FIELDS(&SCALAR, &DTYPE), SOME_OPERANDS, infer_map},
    [OP_REDUCE] = {"reduce", FIELDS(&REDUCER, &AXES), SOME_OPERANDS, infer_reduce},
    [OP_CONTRACT] = {"contract", FIELDS(NULL), 2, infer_contract},
    [OP_CONV] = {"conv", FIELDS(&STEP, &BEFORE, &AFTER, &DILATION, &GROUPS), 2, infer_conv},
    [OP_ATTENTION] = {"attention", FIELDS(&SCALE, &FILL, &DTYPE, &DIAGONAL, &ZEROES), SOME_OPERANDS,
                      infer_attention},
    [OP_RESHAPE] = {"reshape", FIELDS(&SIZES), 1, infer_reshape, .is_view = true},
    [OP_PERMUTE] = {"permute", FIELDS(&AXES), 1, infer_permute, .is_view = true},
    [OP_EXPAND] = {"expand", FIELDS(&SIZES), 1, infer_expand, .is_view = true},
    [OP_SLICE] = {"slice", FIELDS(&START, &STEP, &SIZES), 1, infer_slice, .is_view = true},
    [OP_PAD] = {"pad", FIELDS(&BEFORE, &AFTER, &VALUE), 1, infer_pad, .is_view = true},
    [OP_WINDOW] = {"window", FIELDS(&AXES, &SIZES, &STEP, &DILATION), 1, infer_window, .is_view = true},
    [OP_COPY] = {"copy", FIELDS(NULL), 1, infer_copy},
    [OP_CONCAT] = {"concat", FIELDS(&AXIS), SOME_OPERANDS, infer_concat},
    [OP_GATHER] = {"gather", FIELDS(NULL), SOME_OPERANDS, infer_gather},
    [OP_SCAN] = {"scan", FIELDS(&REDUCER), 1, infer_scan, .is_ordered = true},
    [OP_SCATTER] = {"scatter", FIELDS(&REDUCER, &SIZES), 2, infer_scatter, .is_ordered = true},
    [OP_SORT] = {"sort", FIELDS(NULL), 1, infer_sort, .is_ordered = true},
    [OP_DETACH] = {"detach", FIELDS(NULL), SOME_OPERANDS, infer_detach},
    [OP_ITEM] = {"item", FIELDS(&SIZES), 1, infer_item, .has_effect = true},
    [OP_ASSERT] = {"assert", FIELDS(&TEXT), SOME_OPERANDS, infer_assert, .has_effect = true},
    [OP_COND] = {"cond", FIELDS(NULL), 1, infer_cond, .region_count = 2},
    [OP_CALL] = {"call", FIELDS(&TEXT), 0, infer_call, .region_count = 1},
};

const Primitive *primitive_of(OpKind op)
{
    return &PRIMITIVES[op];
}

bool primitive_has_reducer(OpKind op)
{
    return PRIMITIVES[op].fields[0] == &REDUCER;
}

const char *primitive_call_name(Arena *arena, const Node *node)
{
    const char *name = PRIMITIVES[node->op].name;
    if (node->op == OP_MAP)
        return arena_printf(arena, "%s.%s", name, scalar_info(node->at.scalar)->name);
    if (primitive_has_reducer(node->op))
        return arena_printf(arena, "%s.%s", name, reducer_info(node->at.reducer)->name);
    return name;
}

const void *field_of(const Attributes *at, const Field *field)
{
    return (const char *)at + field->offset;
}

size_t field_bytes(const Field *field)
{
    static const size_t BYTES[] = {
        [FIELD_SCALAR_OP] = sizeof(ScalarOp), [FIELD_REDUCER] = sizeof(Reducer),
        [FIELD_DTYPE] = sizeof(DType),        [FIELD_INT] = sizeof(int),
        [FIELD_SYMS] = sizeof(Syms),          [FIELD_VALUE] = sizeof(Scalar),
        [FIELD_TEXT] = sizeof(const char *),  [FIELD_WEIGHT] = sizeof(const Weight *),
        [FIELD_REAL] = sizeof(double),
    };
    return BYTES[field->kind];
}

Attributes attributes_copy(Arena *arena, OpKind op, const Attributes *at)
{
    Attributes copy = {0};
    for (const Field *const *field = PRIMITIVES[op].fields; *field; field++) {
        void *member = memcpy((char *)&copy + (*field)->offset, field_of(at, *field), field_bytes(*field));
        if ((*field)->kind == FIELD_SYMS) {
            Syms *list = member;
            list->items = COPY_ARRAY(arena, list->items, list->count);
        } else if ((*field)->kind == FIELD_TEXT) {
            copy.text = arena_printf(arena, "%s", at->text ? at->text : "");
        }
    }
    return copy;
}

static void describe_list(Text *text, const Syms *list, const SymStyle *style)
{
    text_add(text, "[");
    for (int i = 0; i < list->count; i++) {
        text_add(text, "%s", i ? "," : "");
        sym_print(text, list->items[i], style);
    }
    text_add(text, "]");
}

void primitive_describe(Text *text, const Graph *graph, const Node *node, const SymStyle *style)
{
    const Attributes *at = &node->at;
    text_add(text, "%s", PRIMITIVES[node->op].name);
    for (const Field *const *field = PRIMITIVES[node->op].fields; *field; field++) {
        switch ((*field)->kind) {
        case FIELD_SCALAR_OP: text_add(text, " %s", scalar_info(at->scalar)->name); break;
        case FIELD_REDUCER: text_add(text, " %s", reducer_info(at->reducer)->name); break;
        case FIELD_DTYPE: text_add(text, " %s", dtype_name(at->dtype)); break;
        case FIELD_INT: text_add(text, " %s=%d", (*field)->name, *(const int *)field_of(at, *field)); break;
        case FIELD_REAL:
            text_add(text, " %s=%.17g", (*field)->name, *(const double *)field_of(at, *field));
            break;
        case FIELD_SYMS:
            text_add(text, " %s=", (*field)->name);
            describe_list(text, field_of(at, *field), style);
            break;
        case FIELD_VALUE:
            if (dtype_is_float(graph_type(graph, node->result).dtype))
                text_add(text, " value=%.17g", at->value.real);
            else
                text_add(text, " value=%" PRId64, at->value.integer);
            break;
        case FIELD_TEXT:
        case FIELD_WEIGHT: break;
        }
    }
}
