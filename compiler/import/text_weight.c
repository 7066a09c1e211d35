/* The values of a text graph's weights: seeded, written out, or absent. */
#include <inttypes.h>
#include <math.h>

#include "import/text_reader.h"

enum { MAX_WEIGHT_GIB = 16 };

/* Default seeds count up from here, clear of the small ones that people write. */
enum { FIRST_DEFAULT_SEED = 1000000 };

static Tensor declare(Type type)
{
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < type.rank; i++) {
        if (!sym_is_const(type.sizes[i]) || sym_value(type.sizes[i]) < 0)
            fail("a weight's sizes must be constant and not negative");
        sizes[i] = sym_value(type.sizes[i]);
    }
    return tensor_dense(NULL, type.dtype, type.rank, sizes);
}

static void allocate(Reader *reader, Tensor *tensor)
{
    int64_t count = tensor_count(tensor), bytes = dtype_bytes(tensor->dtype);
    if (count > (((int64_t)MAX_WEIGHT_GIB << 30) - reader->weight_bytes) / bytes)
        fail("a text graph's weights may take at most %d GiB", MAX_WEIGHT_GIB);
    reader->weight_bytes += count * bytes;
    tensor->data = arena_allocate(reader->graph->arena, (size_t)count, (size_t)bytes);
}

static void read_distribution(Reader *reader, Weight *weight)
{
    const Token *name = reader_take(reader);
    bool normal = token_is(name, "normal");
    const char *keys[] = {normal ? "mean" : "low", normal ? "deviation" : "high", "seed", "fan"};
    Arguments given = reader_arguments(reader);
    reader->blamed = *name;
    const Argument *matched = reader_match(reader, given, name->text, (Words){keys, COUNT_OF(keys)}, 2);
    if (!dtype_is_float(weight->tensor.dtype))
        fail("a seeded weight must be floating-point, not %s", dtype_name(weight->tensor.dtype));
    int64_t fan = matched[3].keyword ? expect_constant(matched[3], "fan") : 1;
    if (fan < 1)
        fail("fan must be positive");

    weight->seeded = true;
    weight->distribution = normal ? RANDOM_NORMAL : RANDOM_UNIFORM;
    weight->a = expect_scalar(matched[0], HONE_F64, keys[0]).real / sqrt((double)fan);
    weight->b = expect_scalar(matched[1], HONE_F64, keys[1]).real / sqrt((double)fan);
    weight->seed =
        matched[2].keyword ? expect_constant(matched[2], "seed") : FIRST_DEFAULT_SEED + reader->weight_count;
    if (!isfinite(weight->a) || !isfinite(weight->b) || weight->b < (normal ? 0 : weight->a))
        fail("%s needs finite numbers, and %s", name->text,
             normal ? "a deviation that is not negative" : "low <= high");
    allocate(reader, &weight->tensor);
    tensor_randomize(&weight->tensor, weight->distribution, weight->a, weight->b, weight->seed);
}

static void read_elements(Reader *reader, Tensor *tensor)
{
    const Token *start = reader->next;
    Arguments given = reader_flatten(reader, reader_expression(reader));
    reader->blamed = *start;
    if (given.count != tensor_count(tensor))
        fail("the weight needs %" PRId64 " values, not %d", tensor_count(tensor), given.count);
    Scalar *values = NEW_ARRAY(reader->arena, Scalar, given.count);
    for (int i = 0; i < given.count; i++)
        values[i] = expect_scalar(given.items[i], tensor->dtype, "a weight's value");
    allocate(reader, tensor);
    dtype_store(tensor->dtype, tensor->data, 1, given.count, values);
}

const Weight *reader_weight(Reader *reader, Type type, bool is_parameter)
{
    Weight *weight = NEW(reader->graph->arena, Weight);
    weight->tensor = declare(type);
    weight->is_parameter = is_parameter;
    if (is_parameter && !dtype_is_float(type.dtype))
        fail("a parameter must be floating-point, not %s", dtype_name(type.dtype));
    reader->weight_count++;
    if (!reader_accept(reader, "="))
        return weight;
    if (token_is(reader->next, "normal") || token_is(reader->next, "uniform"))
        read_distribution(reader, weight);
    else
        read_elements(reader, &weight->tensor);
    return weight;
}
