/* Reading and writing safetensors files. */
#include <string.h>

#include "base/files.h"
#include "import/safetensors.h"
#include "support/protect.h"

static const char *new_path(Arena *arena)
{
    return arena_printf(arena, "%s/t.safetensors", folder_create_temporary(arena));
}

/* The header is written with ' for ". */
static const char *file_with(Arena *arena, const char *header, Bytes data)
{
    char *text = arena_printf(arena, "%s", header);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    uint64_t length = strlen(text);
    const char *path = new_path(arena);
    file_publish(arena, path, (Bytes[]){{&length, sizeof length}, {text, length}, data}, 3);
    return path;
}

static void read_file(Arena *arena, void *path)
{
    int count;
    safetensors_read(arena, path, &count);
}

ARENA_TEST(safetensors, reads_back_what_it_wrote)
{
    const hone_named_tensor written[] = {
        {"flags", {(bool[]){true, false, true}, HONE_BOOL, 1, {3}}},
        {"a \"quoted\" näme", {(double[]){-2.5}, HONE_F64}},
        {"empty", {NULL, HONE_BF16, 2, {4, 0}}},
        {"grid", {(int32_t[]){1, 2, 3, 4, 5, -6}, HONE_I32, 2, {2, 3}}},
    };
    const char *path = new_path(arena);
    safetensors_write(arena, path, written, COUNT_OF(written));
    int count;
    const hone_named_tensor *read = safetensors_read(arena, path, &count);
    cr_assert_eq(count, COUNT_OF(written));
    for (int i = 0; i < count; i++) {
        const hone_tensor *got = &read[i].tensor, *wanted = &written[i].tensor;
        cr_expect_str_eq(read[i].name, written[i].name);
        cr_assert(got->dtype == wanted->dtype && got->rank == wanted->rank);
        cr_assert(memcmp(got->sizes, wanted->sizes, sizeof got->sizes) == 0);
        cr_expect(!wanted->data || memcmp(got->data, wanted->data, hone_tensor_bytes(wanted)) == 0);
    }
}

ARENA_TEST(safetensors, aligns_a_tensor_that_the_file_does_not)
{
    const float value = 1.5F;
    for (int spaces = 0; spaces < 4; spaces++) {
        const char *header = arena_printf(
            arena, "{'__metadata__':{'a':'b'},'x':{'dtype':'F32','shape':[],'data_offsets':[0,4]}}%*s",
            spaces, "");
        int count;
        const hone_named_tensor *read =
            safetensors_read(arena, file_with(arena, header, (Bytes){&value, sizeof value}), &count);
        cr_assert(count == 1 && (uintptr_t)read->tensor.data % sizeof value == 0);
        cr_expect_eq(*(const float *)read->tensor.data, value);
    }
}

ARENA_TEST(safetensors, names_what_is_wrong_with_a_header)
{
    static const char *const FAULTS[][2] = {
        {"PK", "not a safetensors file"},
        {"{'x':", "not valid JSON"},
        {"{'x':{},'x':{}}", "duplicate"},
        {"{'x':{'dtype':'U8','data_offsets':[0,4]}}", "shape is missing"},
        {"{'x':{'dtype':'C64','shape':[],'data_offsets':[0,4]}}", "C64"},
        {"{'x':{'dtype':'U8','shape':[-2,-2],'data_offsets':[0,4]}}", "impossible sizes"},
        {"{'x':{'dtype':'U8','shape':[4294967296,4294967296],'data_offsets':[0,0]}}", "impossible sizes"},
        {"{'x':{'dtype':'U8','shape':[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,4],'data_offsets':[0,4]}}", "16 axes"},
        {"{'x':{'dtype':'F32','shape':[2],'data_offsets':[0,4]}}", "do not fit"},
        {"{'x':{'dtype':'F32','shape':[],'data_offsets':[-4,0]}}", "do not fit"},
        {"{'x':{'dtype':'F32','shape':[2],'data_offsets':[0,8]}}", "cut off"},
        {"{'x':{'dtype':'U8','shape':[3],'data_offsets':[1,4]}}", "leave a gap"},
        {"{'x':{'dtype':'U8','shape':[3],'data_offsets':[0,3]}}", "after its last tensor"},
        {"{'x':{'dtype':'U8','shape':[4],'data_offsets':[0,4]},'y':{'dtype':'U8','shape':[1],'data_offsets':["
         "3,4]}}",
         "overlap"},
        {"{'x':{'dtype':'BOOL','shape':[4],'data_offsets':[0,4]}}", "holds 2"},
    };
    for (int i = 0; i < COUNT_OF(FAULTS); i++)
        expect_failure(read_file, (void *)file_with(arena, FAULTS[i][0], (Bytes){"\0\1\2\3", 4}),
                       FAULTS[i][1]);
}

ARENA_TEST(safetensors, refuses_a_file_cut_off_anywhere)
{
    Bytes whole = file_map(
        arena, file_with(arena, "{'x':{'dtype':'U8','shape':[4],'data_offsets':[0,4]}}", (Bytes){"abcd", 4}));
    const char *path = new_path(arena);
    for (size_t size = 0; size < whole.size; size++) {
        file_publish(arena, path, &(Bytes){whole.data, size}, 1);
        expect_failure(read_file, (void *)path,
                       size > sizeof(uint64_t) ? "cut off" : "not a safetensors file");
    }
}

static void write_twins(Arena *arena, void *path)
{
    const hone_named_tensor twin = {"x", {(float[]){1}, HONE_F32}};
    safetensors_write(arena, path, (hone_named_tensor[]){twin, twin}, 2);
}

ARENA_TEST(safetensors, writes_nothing_when_names_repeat)
{
    const char *path = new_path(arena);
    expect_failure(write_twins, (void *)path, "two tensors are named 'x'");
    expect_failure(read_file, (void *)path, "No such file");
}
