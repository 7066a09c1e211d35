/* See safetensors.h. A file is an 8-byte little-endian length, a JSON header of that length, and data
 * that the header's tensors cover exactly. */
#include "import/safetensors.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/tensor.h"
#include "import/json.h"

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100000000 /* the format's own limit */ };

static const char METADATA[] = "__metadata__";
static const char *const DTYPE_NAMES[DTYPE_COUNT] = {
    [HONE_BOOL] = "BOOL",
    [HONE_U8] = "U8",
    [HONE_I8] = "I8",
    [HONE_I16] = "I16",
    [HONE_I32] = "I32",
    [HONE_I64] = "I64",
    [HONE_F16] = "F16",
    [HONE_BF16] = "BF16",
    [HONE_F32] = "F32",
    [HONE_F64] = "F64",
    [HONE_F8_E4M3FN] = "F8_E4M3",
    [HONE_F8_E5M2] = "F8_E5M2",
    [HONE_F8_E4M3FNUZ] = "F8_E4M3FNUZ",
    [HONE_F8_E5M2FNUZ] = "F8_E5M2FNUZ",
    [HONE_F8_E8M0FNU] = "F8_E8M0",
};

typedef struct {
    int64_t begin, end;
} Extent;

static DType read_dtype(const char *name, const char *word)
{
    for (int i = 0; i < DTYPE_COUNT; i++)
        if (strcmp(word, DTYPE_NAMES[i]) == 0)
            return (DType)i;
    fail("tensor '%s' has the type %s, which is not supported", name, word);
}

static int64_t byte_count(const char *name, const hone_tensor *tensor)
{
    int64_t bytes = dtype_bytes(tensor->dtype);
    for (int i = 0; i < tensor->rank; i++)
        if (tensor->sizes[i] < 0 || __builtin_mul_overflow(bytes, tensor->sizes[i], &bytes))
            fail("tensor '%s' has impossible sizes", name);
    return bytes;
}

static Extent read_extent(const char *name, const json_t *entry, int64_t bytes, Bytes data)
{
    const json_t *offsets = json_need(entry, "data_offsets", JSON_ARRAY);
    Extent extent = {json_need_integer(json_array_get(offsets, 0), NULL),
                     json_need_integer(json_array_get(offsets, 1), NULL)};
    if (json_array_size(offsets) != 2 || extent.begin < 0 || extent.end < extent.begin ||
        extent.end - extent.begin != bytes)
        fail("the offsets of tensor '%s' do not fit its type and sizes", name);
    if ((size_t)extent.end > data.size)
        fail("the file is cut off: tensor '%s' ends past its end", name);
    return extent;
}

static hone_tensor read_tensor(Arena *arena, const char *name, const json_t *entry, Bytes data,
                               Extent *extent)
{
    const json_t *sizes = json_need(entry, "shape", JSON_ARRAY);
    if (json_array_size(sizes) > MAX_RANK)
        fail("tensor '%s' has more than %d axes", name, MAX_RANK);
    hone_tensor tensor = {.dtype = read_dtype(name, json_need_string(entry, "dtype")),
                          .rank = (int)json_array_size(sizes)};
    for (int i = 0; i < tensor.rank; i++)
        tensor.sizes[i] = json_need_integer(json_array_get(sizes, (size_t)i), NULL);
    int64_t bytes = byte_count(name, &tensor);
    *extent = read_extent(name, entry, bytes, data);
    const unsigned char *start = (const unsigned char *)data.data + extent->begin;
    for (int64_t i = 0; tensor.dtype == HONE_BOOL && i < bytes; i++)
        if (start[i] > 1)
            fail("the bool tensor '%s' holds %d", name, start[i]);
    bool aligned = (uintptr_t)start % (uintptr_t)dtype_bytes(tensor.dtype) == 0;
    tensor.data = aligned ? (void *)start : COPY_ARRAY(arena, start, bytes);
    return tensor;
}

static int compare_extents(const void *a, const void *b)
{
    const Extent *left = a, *right = b;
    if (left->begin != right->begin)
        return left->begin < right->begin ? -1 : 1;
    return (left->end > right->end) - (left->end < right->end);
}

static void check_coverage(Extent *extents, int count, Bytes data)
{
    qsort(extents, (size_t)count, sizeof *extents, compare_extents);
    int64_t covered = 0;
    for (int i = 0; i < count; covered = extents[i++].end)
        if (extents[i].begin != covered)
            fail("the file is damaged: its tensors overlap or leave a gap");
    if ((size_t)covered != data.size)
        fail("the file is damaged: it has bytes after its last tensor");
}

const hone_named_tensor *safetensors_read(Arena *arena, const char *path, int *count)
{
    Bytes file = file_map(arena, path);
    const char *outer = fail_set_subject(path), *bytes = file.data;
    uint64_t length = UINT64_MAX;
    if (file.size > LENGTH_BYTES && bytes[LENGTH_BYTES] == '{')
        memcpy(&length, bytes, LENGTH_BYTES);
    length = le64toh(length);
    if (length > MAX_HEADER_BYTES)
        fail("this is not a safetensors file. Write one with safetensors.torch.save_file");
    if (length > file.size - LENGTH_BYTES)
        fail("the file is cut off within its header");
    json_t *header = json_parse(arena, (Bytes){bytes + LENGTH_BYTES, length}, "the header"), *entry;
    Bytes data = {bytes + LENGTH_BYTES + length, file.size - LENGTH_BYTES - length};

    hone_named_tensor *tensors = NEW_ARRAY(arena, hone_named_tensor, json_object_size(header));
    Extent *extents = NEW_ARRAY(arena, Extent, json_object_size(header));
    const char *name;
    *count = 0;
    json_object_foreach (header, name, entry) {
        if (strcmp(name, METADATA) != 0) {
            tensors[*count] =
                (hone_named_tensor){name, read_tensor(arena, name, entry, data, &extents[*count])};
            ++*count;
        }
    }
    check_coverage(extents, *count, data);
    fail_set_subject(outer);
    return tensors;
}

static void describe(Arena *arena, json_t *header, const hone_named_tensor *named, Extent extent)
{
    const hone_tensor *tensor = &named->tensor;
    json_t *sizes = json_owned(arena, json_array());
    for (int i = 0; i < tensor->rank; i++)
        if (json_array_append_new(sizes, json_integer(tensor->sizes[i])) != 0)
            fail("out of memory");
    json_t *entry =
        json_owned(arena, json_pack("{s:s, s:O, s:[II]}", "dtype", DTYPE_NAMES[tensor->dtype], "shape", sizes,
                                    "data_offsets", (json_int_t)extent.begin, (json_int_t)extent.end));
    if (json_object_get(header, named->name))
        fail("two tensors are named '%s'", named->name);
    if (strcmp(named->name, METADATA) == 0 || json_object_set(header, named->name, entry) != 0)
        fail("a safetensors file cannot hold a tensor named '%s'", named->name);
}

/* The header with its length before it, and spaces after it that align the data. */
static Bytes write_header(Arena *arena, const json_t *header)
{
    size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
    size_t padded = (length + LENGTH_BYTES - 1) / LENGTH_BYTES * LENGTH_BYTES;
    char *bytes = memset(arena_allocate(arena, LENGTH_BYTES + padded, 1), ' ', LENGTH_BYTES + padded);
    uint64_t prefix = htole64(padded);
    memcpy(bytes, &prefix, LENGTH_BYTES);
    if (length == 0 || json_dumpb(header, bytes + LENGTH_BYTES, length, JSON_COMPACT) != length)
        fail("out of memory");
    return (Bytes){bytes, LENGTH_BYTES + padded};
}

void safetensors_write(Arena *arena, const char *path, const hone_named_tensor *tensors, int count)
{
    json_t *header = json_owned(arena, json_object());
    Extent *extents = NEW_ARRAY(arena, Extent, count);
    Bytes *pieces = NEW_ARRAY(arena, Bytes, 1 + count), *piece = pieces + 1;
    int64_t offset = 0;
    /* The widest types go first, which keeps every tensor aligned. */
    for (int width = dtype_bytes(HONE_F64); width > 0; width /= 2) {
        for (int i = 0; i < count; i++) {
            if (dtype_bytes(tensors[i].tensor.dtype) == width) {
                int64_t bytes = byte_count(tensors[i].name, &tensors[i].tensor);
                extents[i] = (Extent){offset, offset + bytes};
                *piece++ = (Bytes){tensors[i].tensor.data, (size_t)bytes};
                offset += bytes;
            }
        }
    }
    for (int i = 0; i < count; i++)
        describe(arena, header, &tensors[i], extents[i]);
    pieces[0] = write_header(arena, header);
    file_publish(arena, path, pieces, 1 + count);
}
