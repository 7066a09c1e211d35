/* hone.h: versions, tensors and safetensors files. */
#include "base/tensor.h"
#include "import/safetensors.h"

const char *hone_version(void)
{
    return HONE_VERSION;
}

const char *hone_dtype_name(hone_dtype dtype)
{
    return (unsigned)dtype < DTYPE_COUNT ? dtype_name(dtype) : "an unknown type";
}

bool hone_dtype_is_float(hone_dtype dtype)
{
    return dtype_is_float(dtype);
}

int64_t hone_tensor_count(const hone_tensor *tensor)
{
    uint64_t count = 1;
    for (int i = 0; i < tensor->rank; i++)
        count *= (uint64_t)tensor->sizes[i];
    return (int64_t)count;
}

size_t hone_tensor_bytes(const hone_tensor *tensor)
{
    return (size_t)hone_tensor_count(tensor) * (size_t)dtype_bytes(tensor->dtype);
}

static Tensor run_of(void *data, DType dtype, int64_t first, int64_t count)
{
    return (Tensor){count ? (char *)data + first * dtype_bytes(dtype) : data, dtype, 1, {count}, {1}};
}

void hone_tensor_get(const hone_tensor *tensor, int64_t first, int64_t count, double *values)
{
    Tensor to = run_of(values, HONE_F64, 0, count), from = run_of(tensor->data, tensor->dtype, first, count);
    tensor_copy(&to, &from);
}

void hone_tensor_set(const hone_tensor *tensor, int64_t first, int64_t count, const double *values)
{
    Tensor to = run_of(tensor->data, tensor->dtype, first, count),
           from = run_of((void *)values, HONE_F64, 0, count);
    tensor_copy(&to, &from);
}

void hone_tensor_randomize(const hone_tensor *tensor, uint64_t seed)
{
    Tensor all = run_of(tensor->data, tensor->dtype, 0, hone_tensor_count(tensor));
    tensor_randomize(&all, RANDOM_NORMAL, 0, 1, seed);
}

struct hone_tensor_file {
    Arena *arena;
    const char *path;
    const hone_named_tensor *entries;
    int count;
};

static void *open_file(Arena *arena, void *path)
{
    hone_tensor_file *file = NEW(arena, hone_tensor_file);
    file->arena = arena;
    file->entries = safetensors_read(arena, path, &file->count);
    return file;
}

hone_tensor_file *hone_tensor_file_open(const char *path, hone_error *error)
{
    return arena_construct(open_file, (void *)path, error);
}

const hone_named_tensor *hone_tensor_file_entries(const hone_tensor_file *file, int *count)
{
    *count = file->count;
    return file->entries;
}

void hone_tensor_file_free(hone_tensor_file *file)
{
    arena_destroy(file ? file->arena : NULL);
}

static void save_file(Arena *arena, void *data)
{
    const hone_tensor_file *file = data;
    safetensors_write(arena, file->path, file->entries, file->count);
}

bool hone_tensor_file_save(const char *path, const hone_named_tensor *tensors, int count, hone_error *error)
{
    return arena_scope(save_file, &(hone_tensor_file){NULL, path, tensors, count}, error);
}
