/* A .pt2 archive's parameters, buffers and constants: strided views of its entries, never copies. */
#include <string.h>

#include "import/pt2.h"
#include "ops/core.h"

enum { STRIDED_LAYOUT = 7 };

static const char *const KINDS[] = {"weights", "constants"};

void pt2_open_weights(Importer *importer)
{
    for (int i = 0; i < COUNT_OF(KINDS); i++) {
        const char *name =
            arena_printf(importer->scratch, "data/%s/model_%s_config.json", KINDS[i], KINDS[i]);
        if (!archive_has(importer->archive, name))
            fail("the archive lacks %s, so it is damaged or its weights are pickled. Export it again with "
                 "PyTorch 2.10 or later",
                 name);
        const json_t *config = json_parse(importer->scratch, archive_read(importer->archive, name), name);
        importer->payloads[i] = json_need(config, "config", JSON_OBJECT);
    }
}

/* Whether the tensor, `offset` elements into a blob of `capacity`, has all its elements inside. */
static bool lies_within(const Tensor *tensor, int64_t offset, int64_t capacity)
{
    int64_t last = offset, count = 1, reach;
    for (int i = 0; i < tensor->rank; i++)
        if (tensor->sizes[i] < 0 || tensor->strides[i] < 0 ||
            __builtin_mul_overflow(count, tensor->sizes[i], &count) ||
            __builtin_mul_overflow(tensor->sizes[i] - 1, tensor->strides[i], &reach) ||
            __builtin_add_overflow(last, reach, &last))
            return false;
    return count == 0 || (offset >= 0 && last < capacity);
}

static void read_tensor(Importer *importer, const char *name, const json_t *meta, Bytes blob, Tensor *tensor)
{
    JsonList sizes = json_need_list(importer->scratch, meta, "sizes");
    JsonList strides = json_need_list(importer->scratch, meta, "strides");
    if (json_need_integer(meta, "layout") != STRIDED_LAYOUT || sizes.count > MAX_RANK ||
        strides.count != sizes.count)
        fail("the weight '%s' is sparse or has more than %d axes, which is not supported", name, MAX_RANK);
    if (strcmp(json_need_string(json_object_get(meta, "device"), "type"), "meta") == 0)
        fail("the weight '%s' has no values: the model was exported from the meta device", name);
    tensor->dtype = pt2_dtype(json_need_integer(meta, "dtype"));
    tensor->rank = sizes.count;
    for (int i = 0; i < sizes.count; i++) {
        tensor->sizes[i] = pt2_example_size(importer, sizes.items[i]);
        tensor->strides[i] = pt2_example_size(importer, strides.items[i]);
    }
    int64_t offset = pt2_example_size(importer, json_object_get(meta, "storage_offset")),
            width = dtype_bytes(tensor->dtype);
    if (!lies_within(tensor, offset, (int64_t)blob.size / width))
        fail("the weight '%s' reaches outside the %zu bytes that the archive holds for it. Export the model "
             "again",
             name, blob.size);
    tensor->data = (char *)blob.data + (tensor_count(tensor) ? offset * width : 0);
}

static Weight *read_weight(Importer *importer, const char *name)
{
    for (int i = 0; i < COUNT_OF(KINDS); i++) {
        const json_t *payload = json_object_get(importer->payloads[i], name);
        if (!payload)
            continue;
        if (json_need_bool(payload, "use_pickle"))
            fail("the weight '%s' is pickled, and loading a pickle can run any code. Export the model with "
                 "plain tensors",
                 name);
        const char *entry =
            arena_printf(importer->scratch, "data/%s/%s", KINDS[i], json_need_string(payload, "path_name"));
        Weight *weight = NEW(importer->graph->arena, Weight);
        const json_t *meta = json_need(payload, "tensor_meta", JSON_OBJECT);
        read_tensor(importer, name, meta, archive_read(importer->archive, entry), &weight->tensor);
        weight->is_parameter = json_is_true(json_object_get(payload, "is_param")) &&
                               json_is_true(json_object_get(meta, "requires_grad")) &&
                               dtype_is_float(weight->tensor.dtype);
        return weight;
    }
    fail("the archive is damaged: it lacks the weight '%s'. Export it again", name);
}

static Value add_tensor(Graph *graph, OpKind op, const char *name, const Weight *weight)
{
    Shape sizes = {0};
    for (int i = 0; i < weight->tensor.rank; i++)
        shape_push(&sizes, sym_const(weight->tensor.sizes[i]));
    Attributes at = {
        .text = name, .dtype = weight->tensor.dtype, .sizes = shape_syms(&sizes), .weight = weight};
    return graph_add(graph, op, NULL, 0, &at);
}

Value pt2_weight(Importer *importer, const char *name)
{
    const Weight *weight = read_weight(importer, name);
    void **place = map_place(&importer->weights, &weight->tensor, sizeof weight->tensor);
    if (!*place) {
        Value value = add_tensor(importer->graph, OP_WEIGHT, name, weight);
        *place = COPY_ARRAY(importer->scratch, &value, 1);
    }
    return *(const Value *)*place;
}

Value pt2_state(Importer *importer, const char *name)
{
    Weight *weight = read_weight(importer, name);
    Tensor saved = weight->tensor;
    weight->tensor = tensor_allocate(importer->graph->arena, saved.dtype, saved.rank, saved.sizes);
    tensor_copy(&weight->tensor, &saved);
    return add_tensor(importer->graph, OP_INPUT, name, weight);
}
