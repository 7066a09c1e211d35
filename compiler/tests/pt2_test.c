/* The .pt2 importer on damaged, foreign and unusual archives, made by editing real exports. */
#include <string.h>
#include <zip.h>

#include "graph/print.h"
#include "import/archive.h"
#include "import/import.h"
#include "support/guards.h"
#include "support/protect.h"

static const char GRAPH[] = "models/model.json", WEIGHTS[] = "data/weights/model_weights_config.json";

typedef struct {
    const char *export;    /* the name of a recorded one */
    const char *entry;     /* the one to edit; it is left out if `from` is NULL */
    const char *from, *to; /* the first `from` is replaced */
    const char *root;      /* of the new archive */
} Edit;

static const char *export_path(Arena *arena, const char *name)
{
    return arena_printf(arena, "%s/compiler/tests/exports/%s.pt2", HONE_SOURCE_DIR, name);
}

static const char *new_path(Arena *arena)
{
    return arena_printf(arena, "%s/model.pt2", folder_create_temporary(arena));
}

static const char *file_of(Arena *arena, Bytes bytes)
{
    const char *path = new_path(arena);
    file_publish(arena, path, &bytes, 1);
    return path;
}

static void store(Arena *arena, zip_t *zip, const char *root, const char *name, Bytes bytes)
{
    zip_source_t *source = zip_source_buffer(zip, bytes.data, bytes.size, 0);
    zip_int64_t index = zip_file_add(zip, arena_printf(arena, "%s/%s", root, name), source, 0);
    cr_assert(index >= 0 && zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0);
}

static Bytes replaced(Arena *arena, Bytes bytes, const char *from, const char *to)
{
    const char *text = arena_printf(arena, "%.*s", (int)bytes.size, (const char *)bytes.data),
               *found = strstr(text, from);
    if (!found)
        fail("the export has no %s", from);
    text = arena_printf(arena, "%.*s%s%s", (int)(found - text), text, to, found + strlen(from));
    return (Bytes){text, strlen(text)};
}

/* Writes the archive again with stored entries, as PyTorch does. */
static const char *edited(Arena *arena, Edit edit)
{
    const char *original = export_path(arena, edit.export), *path = new_path(arena);
    Archive *archive = archive_open(arena, file_map(arena, original));
    zip_t *names = zip_open(original, ZIP_RDONLY, NULL), *zip = zip_open(path, ZIP_CREATE, NULL);
    cr_assert(archive && names && zip);
    for (zip_int64_t i = 0; i < zip_get_num_entries(names, 0); i++) {
        const char *name = strchr(zip_get_name(names, (zip_uint64_t)i, 0), '/') + 1;
        Bytes bytes = archive_read(archive, name);
        bool chosen = edit.entry && strcmp(name, edit.entry) == 0;
        if (!chosen || edit.from)
            store(arena, zip, edit.root ? edit.root : "m", name,
                  chosen ? replaced(arena, bytes, edit.from, edit.to) : bytes);
    }
    zip_discard(names);
    cr_assert_eq(zip_close(zip), 0);
    return path;
}

static void import(Arena *arena, void *path)
{
    import_pt2(arena, path);
}

static void expect_refusal(const char *path, const char *words)
{
    expect_failure(import, (void *)path, words);
}

static const char *printed(Arena *arena, const char *path)
{
    Text text = {arena};
    graph_print(&text, import_pt2(arena, path));
    return text_string(&text);
}

ARENA_TEST(pt2, says_how_to_export_when_given_another_kind_of_file)
{
    expect_refusal(new_path(arena), "No such file");
    expect_refusal(file_of(arena, (Bytes){"", 0}), "torch.export.save");
    expect_refusal(file_of(arena, (Bytes){"\x08\x09\x12\x07pytorch", 11}), "ONNX");
    const char *checkpoint = new_path(arena);
    zip_t *zip = zip_open(checkpoint, ZIP_CREATE, NULL);
    store(arena, zip, "weights", "data.pkl", (Bytes){"\x80\x02}.", 4});
    cr_assert_eq(zip_close(zip), 0);
    expect_refusal(checkpoint, "torch.save checkpoint");
}

ARENA_TEST(pt2, refuses_a_cut_off_archive)
{
    Bytes whole = file_map(arena, export_path(arena, "state-weights"));
    for (size_t size = 2; size < whole.size; size += 331)
        expect_refusal(file_of(arena, (Bytes){whole.data, size}), "cut off");
}

ARENA_TEST(pt2, notices_a_flipped_bit_in_a_weight)
{
    Bytes file = file_map(arena, edited(arena, (Edit){"state-weights"}));
    Bytes weight = archive_read(archive_open(arena, file), "data/weights/weight_0");
    char *copy = arena_copy(arena, file.data, file.size, 1);
    *(char *)memmem(copy, file.size, weight.data, weight.size) ^= 1;
    expect_refusal(file_of(arena, (Bytes){copy, file.size}), "weight_0 does not match its checksum");
}

ARENA_TEST(pt2, maps_aligned_weights_and_copies_the_others)
{
    const char *compressed = printed(arena, export_path(arena, "state-weights"));
    int mapped = 0;
    for (int length = 1; length <= 8; length++) { /* the root's length shifts the first entry */
        const char *path =
            edited(arena, (Edit){"state-weights", .root = arena_printf(arena, "%0*d", length, 0)});
        cr_expect_str_eq(printed(arena, path), compressed);
        Bytes file = file_map(arena, path);
        uintptr_t weight = (uintptr_t)archive_read(archive_open(arena, file), "data/weights/weight_0").data;
        cr_expect_eq(weight % sizeof(double), 0);
        mapped += weight - (uintptr_t)file.data < file.size;
    }
    cr_expect_eq(mapped, 1);
}

ARENA_TEST(pt2, keeps_tied_weights_as_one_and_names_origins)
{
    const char *text = printed(arena, export_path(arena, "state-weights"));
    cr_expect(!strstr(text, "\"first.weight\"") != !strstr(text, "\"second.weight\""), "%s", text);
    cr_expect(strstr(text, "linear_1 (aten.linear)"), "%s", text);
}

ARENA_TEST(pt2, names_what_is_wrong_with_an_archive)
{
    static const struct {
        const char *entry, *from, *to, *words;
    } FAULTS[] = {
        {GRAPH, NULL, NULL, "no exported program"},
        {GRAPH, "{", "[", "not valid JSON"},
        {GRAPH, "\"major\": 8", "\"major\": 7", "older schema 7"},
        {GRAPH, "\"major\": 8", "\"major\": 9", "newer"},
        {GRAPH, "\"nodes\"", "\"knots\"", "nodes is missing"},
        {GRAPH, "\"target\": \"torch.ops.aten.cat.default\"", "\"target\": \"torch.ops.my.op.default\"",
         "my.op.default"},
        {GRAPH, "\"outputs\": [{\"as_tensor\": {\"name\": \"cat\"}}]", "\"outputs\": []",
         "recorded 0 results"},
        {GRAPH, "\"linear\": {\"dtype\": 7", "\"linear\": {\"dtype\": 8",
         "recorded f64[2, 4] for 'linear', but Hone infers f32[2, 4]"},
        {GRAPH, "\"x\": {\"dtype\": 7", "\"x\": {\"dtype\": 10", "complex"},
        {"byteorder", "little", "big", "big-endian"},
        {"data/weights/weight_0", NULL, NULL, "lacks data/weights/weight_0"},
        {WEIGHTS, NULL, NULL, "PyTorch 2.10"},
        {WEIGHTS, "\"use_pickle\": false", "\"use_pickle\": true", "pickled"},
        {WEIGHTS, "\"cpu\"", "\"meta\"", "meta device"},
        {WEIGHTS, "\"layout\": 7", "\"layout\": 1", "sparse"},
        {WEIGHTS, "\"strided\"", "\"other\"", "lacks the weight 'strided'"},
        {WEIGHTS, "offset\": {\"as_int\": 0", "offset\": {\"as_int\": 1", "reaches outside"},
        {WEIGHTS, "offset\": {\"as_int\": 0", "offset\": {\"as_int\": -1", "reaches outside"},
        {WEIGHTS, "strides\": [{\"as_int\": ", "strides\": [{\"as_int\": -", "reaches outside"},
        {WEIGHTS, "strides\": [{\"as_int\": ", "strides\": [{\"as_int\": 900000000000000000",
         "reaches outside"},
    };
    for (int i = 0; i < COUNT_OF(FAULTS); i++)
        expect_refusal(edited(arena, (Edit){"state-weights", FAULTS[i].entry, FAULTS[i].from, FAULTS[i].to}),
                       FAULTS[i].words);
}

ARENA_TEST(pt2, lists_every_unsupported_op)
{
    expect_refusal(export_path(arena, "refuse-ops"),
                   "not supported: aten.det.default, aten.matrix_exp.default");
}

ARENA_TEST(pt2, refuses_a_model_in_training_mode)
{
    expect_refusal(export_path(arena, "refuse-training"), "model.eval()");
}

ARENA_TEST(pt2, enforces_a_branch_on_a_size)
{
    const Graph *graph = import_pt2(arena, export_path(arena, "dynamic-guard"));
    cr_expect(guards_admit(graph, (int64_t[]){5, 12}));
    cr_expect(!guards_admit(graph, (int64_t[]){4, 9}));
    cr_expect_eq(sym_bounds(sym_pool_sizes(graph->pool).items[0]).low, 1, "a recorded minimum of 2 admits 1");
}

ARENA_TEST(pt2, admits_only_the_example_under_a_guard_that_it_cannot_read)
{
    static const char *const CHANGES[][2] = {{".size()[0] % 4", ".stride()[0] % 4"},
                                             {"L['second']", "L['third']"},
                                             {") == 0\"", ") == 0 if a else b\""},
                                             {"\"guards_code\"", "\"unknown\""}};
    for (int i = 0; i < COUNT_OF(CHANGES); i++) {
        const Graph *graph =
            import_pt2(arena, edited(arena, (Edit){"dynamic-guard", GRAPH, CHANGES[i][0], CHANGES[i][1]}));
        cr_expect(guards_admit(graph, (int64_t[]){3, 8}), "%s", CHANGES[i][1]);
        cr_expect(!guards_admit(graph, (int64_t[]){3, 12}) && !guards_admit(graph, (int64_t[]){5, 8}), "%s",
                  CHANGES[i][1]);
    }
}
