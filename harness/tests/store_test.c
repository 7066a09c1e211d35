/* Run files, the index, and which winner a key finds. */
#include "store/file.h"
#include "store/store.h"
#include "support/scratch.h"

#include <hdf5.h>
#include <math.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(store, .timeout = 120);

/* HDF5 1.10 leaks an object's header when that fails its checksum. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libhdf5";
}

static const Context HERE = {"cpu", "Some Processor", "avx2", 4, "", "generator-1", "gcc 12"};

/* A run of one case, with a winner for the problem "p". */
static Record *run_with(const char *value, Context context, const char *time, bool confirmed)
{
    Record *record = record_create();
    record_add(record, TABLE_RUN, &(RunRow){.id = "id", .label = "it's \xc3\xa9 \xff", .cores = 4});
    record_add(record, TABLE_CASES,
               &(CaseRow){.context = context, .time = time, .budget = 0.1, .error = NAN});
    record_add(record, TABLE_TRIALS, &(TrialRow){.value = value, .median_us = 1.5});
    record_add(record, TABLE_WINNERS,
               &(WinnerRow){.tier = "kernel", .problem = "p", .value = value, .confirmed = confirmed});
    for (int i = 0; i < 100; i++)
        record_add(record, TABLE_SAMPLES, &(SampleRow){.race = i, .us = sqrt(i)});
    return record;
}

static const char *publish(Scratch *scratch, const char *name, const char *value, Context context,
                           const char *time)
{
    g_autoptr(Record) record = run_with(value, context, time, true);
    hone_error error;
    cr_assert(run_file_write(record, scratch_path(scratch, name), &error), "%s", error.message);
    return scratch_path(scratch, name);
}

typedef struct {
    Fit fit;
    const char *value, *differences, *warnings;
} Found;

static void collect(void *text, const char *message)
{
    g_string_append_printf(text, "%s\n", message);
}

/* Looks as a new process would. */
static Found find(Scratch *scratch, Context context)
{
    g_autoptr(GString) warnings = g_string_new("");
    g_autoptr(hone_store) store = hone_store_open(scratch->folder, collect, warnings);
    g_auto(Winner) winner = store_find(store, "p", &context, FIND_CONFIRMED);
    return (Found){winner.fit, scratch_keep(scratch, winner.value ? winner.value : ""),
                   scratch_keep(scratch, winner.differences ? winner.differences : ""),
                   scratch_keep(scratch, warnings->str)};
}

static bool same_rows(const Record *a, const Record *b, Table table)
{
    const Schema *schema = record_schema(table);
    int count;
    const char *ours = record_rows(a, table, &count), *theirs = record_rows(b, table, NULL);
    bool same = count == record_count(b, table);
    for (int i = 0; same && i < count * schema->column_count; i++) {
        const Column *column = &schema->columns[i % schema->column_count];
        size_t at = (size_t)(i / schema->column_count) * schema->row_size + column->offset;
        same = column->type == COLUMN_TEXT
                   ? strcmp(*(const char *const *)(ours + at), *(const char *const *)(theirs + at)) == 0
                   : memcmp(ours + at, theirs + at, sizeof(double)) == 0;
    }
    return same;
}

static bool same_record(const Record *a, const Record *b)
{
    for (Table table = 0; table < TABLE_COUNT; table++)
        if (!same_rows(a, b, table))
            return false;
    return true;
}

Test(store, a_file_reads_back_as_it_was_written)
{
    g_autoptr(Scratch) scratch = scratch_create();
    g_autoptr(Record) written = run_with("tile=4", HERE, "1", true);
    hone_error error;
    g_autoptr(Record) read = run_file_read(publish(scratch, "a.h5", "tile=4", HERE, "1"), &error);
    cr_assert(read, "%s", error.message);
    cr_expect(same_record(written, read));
    cr_expect_str_eq(((const RunRow *)record_rows(read, TABLE_RUN, NULL))->label,
                     "it's \xc3\xa9 \xef\xbf\xbd");
}

Test(store, the_schema_is_documented)
{
    g_autofree char *manual = NULL;
    cr_assert(g_file_get_contents(HONE_SOURCE_DIR "/docs/store.md", &manual, NULL, NULL));
    for (Table table = 0; table < TABLE_COUNT; table++) {
        const Schema *schema = record_schema(table);
        g_autofree char *heading = g_strdup_printf("### `%s`", schema->name);
        const char *start = strstr(manual, heading), *end = start ? strstr(start, "\n#") : NULL;
        cr_assert(end, "%s", heading);
        g_autofree char *section = g_strndup(start, end - start);
        for (int i = 0; i < schema->column_count; i++) {
            g_autofree char *quoted = g_strdup_printf("`%s`", schema->columns[i].name);
            expect_words(section, quoted);
        }
    }
}

Test(store, the_newest_winner_that_fits_best_is_found)
{
    g_autoptr(Scratch) scratch = scratch_create();
    cr_expect_eq(find(scratch, HERE).fit, FIT_NONE);
    Context other = HERE;
    other.generator = "generator-2";
    publish(scratch, "z.h5", "old", HERE, "1");
    cr_expect_str_eq(find(scratch, HERE).value, "old");
    const char *newer = publish(scratch, "a.h5", "new", HERE, "2");
    publish(scratch, "b.h5", "newest but stale", other, "3");
    cr_expect_str_eq(find(scratch, HERE).value, "new");
    unlink(newer);
    cr_expect_str_eq(find(scratch, HERE).value, "old");
}

Test(store, a_miss_names_the_part_that_differs)
{
    g_autoptr(Scratch) scratch = scratch_create();
    publish(scratch, "a.h5", "v", HERE, "1");
    struct {
        Fit fit;
        const char *differences;
        Context context;
    } cases[] = {
        {FIT_FOREIGN,
         "device ('cpu' there, 'cuda' here)",
         {"cuda", "Some Processor", "avx2", 4, "", "generator-1", "gcc 12"}},
        {FIT_FOREIGN,
         "device name ('Some Processor' there, 'X' here)",
         {"cpu", "X", "avx2", 4, "", "generator-1", "gcc 12"}},
        {FIT_FOREIGN,
         "architecture ('avx2' there, 'X' here)",
         {"cpu", "Some Processor", "X", 4, "", "generator-1", "gcc 12"}},
        {FIT_FOREIGN,
         "threads ('4' there, '1' here)",
         {"cpu", "Some Processor", "avx2", 1, "", "generator-1", "gcc 12"}},
        {FIT_FOREIGN,
         "options ('' there, 'max_spills=3' here)",
         {"cpu", "Some Processor", "avx2", 4, "max_spills=3", "generator-1", "gcc 12"}},
        {FIT_USABLE,
         "options ('' there, 'matmul_precision=high' here)",
         {"cpu", "Some Processor", "avx2", 4, "matmul_precision=high", "generator-1", "gcc 12"}},
        {FIT_STALE,
         "code generator ('generator-1' there, 'X' here)",
         {"cpu", "Some Processor", "avx2", 4, "", "X", "gcc 12"}},
        {FIT_STALE,
         "compiler ('gcc 12' there, 'X' here)",
         {"cpu", "Some Processor", "avx2", 4, "", "generator-1", "X"}},
        {FIT_EXACT, "", HERE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Found found = find(scratch, cases[i].context);
        cr_expect_eq(found.fit, cases[i].fit, "%s", cases[i].differences);
        cr_expect_str_eq(found.differences, cases[i].differences);
    }
}

Test(store, an_unconfirmed_leader_is_only_a_starting_point)
{
    g_autoptr(Scratch) scratch = scratch_create();
    g_autoptr(Record) record = run_with("leader", HERE, "1", false);
    cr_assert(run_file_write(record, scratch_path(scratch, "a.h5"), NULL));
    cr_expect_eq(find(scratch, HERE).fit, FIT_NONE);
    g_autoptr(hone_store) store = hone_store_open(scratch->folder, NULL, NULL);
    g_auto(Winner) winner = store_find(store, "p", &HERE, FIND_ANY);
    cr_expect_str_eq(winner.value, "leader");
    cr_expect_eq(winner.budget, 0.1, "a budget must come back exactly, or the same one would seem larger");
}

Test(store, damaged_and_foreign_files_are_named_and_skipped)
{
    g_autoptr(Scratch) scratch = scratch_create();
    publish(scratch, "good.h5", "good", HERE, "1");
    const char *cut = publish(scratch, "cut.h5", "cut", HERE, "2");
    cr_expect_str_eq(find(scratch, HERE).value, "cut");
    cr_assert(truncate(cut, 3000) == 0);
    scratch_write(scratch, "empty.h5", "", 0);
    scratch_write(scratch, "text.h5", "not HDF5", -1);
    for (int time = 0; time < 2; time++) { /* the second answer comes from the index */
        Found found = find(scratch, HERE);
        cr_expect_str_eq(found.value, "good");
        expect_words(found.warnings, "cut.h5, which is damaged");
        expect_words(found.warnings, "empty.h5, which is damaged");
        expect_words(found.warnings, "text.h5, which is damaged");
    }
}

Test(store, a_flipped_bit_is_noticed_or_harmless)
{
    g_autoptr(Scratch) scratch = scratch_create();
    g_autoptr(Record) written = run_with("v", HERE, "1", true);
    g_autofree char *bytes = NULL;
    size_t size;
    cr_assert(g_file_get_contents(publish(scratch, "a.h5", "v", HERE, "1"), &bytes, &size, NULL));
    int noticed = 0;
    const char *index = memmem(bytes, size, "TREE\1", 5); /* of the first table's chunks */
    cr_assert(index);
    for (size_t at = 0; at < size; at += bytes + at + 53 >= index && bytes + at < index + 96 ? 1 : 53) {
        bytes[at] ^= 1;
        g_autoptr(Record) read = run_file_read(scratch_write(scratch, "b.h5", bytes, (ssize_t)size), NULL);
        bytes[at] ^= 1;
        cr_expect(!read || same_record(read, written), "byte %zu", at);
        noticed += !read;
    }
    cr_expect_gt(noticed, 20);
}

Test(store, a_newer_format_is_refused_by_name)
{
    g_autoptr(Scratch) scratch = scratch_create();
    hid_t file = H5Fopen(publish(scratch, "future.h5", "v", HERE, "1"), H5F_ACC_RDWR, H5P_DEFAULT);
    hid_t attribute = H5Aopen(file, "hone_format", H5P_DEFAULT);
    cr_assert(H5Awrite(attribute, H5T_NATIVE_INT, &(int){99}) >= 0);
    H5Aclose(attribute);
    H5Fclose(file);
    Found found = find(scratch, HERE);
    cr_expect_eq(found.fit, FIT_NONE);
    expect_words(found.warnings, "future.h5, which has format 99, which is newer");
}

Test(store, the_index_can_be_lost_damaged_or_unwritable)
{
    g_autoptr(Scratch) scratch = scratch_create();
    publish(scratch, "a.h5", "v", HERE, "1");
    cr_expect_str_eq(find(scratch, HERE).value, "v");
    const char *index = scratch_path(scratch, "index-2.sqlite");
    cr_assert(truncate(index, 5000) == 0);
    cr_expect_str_eq(find(scratch, HERE).value, "v");
    scratch_write(scratch, "index-2.sqlite", "this is no database", -1);
    cr_expect_str_eq(find(scratch, HERE).value, "v");
    cr_assert(unlink(index) == 0 && mkdir(index, 0700) == 0);
    cr_expect_str_eq(find(scratch, HERE).value, "v");
}

Test(store, a_failed_write_leaves_the_earlier_file)
{
    g_autoptr(Scratch) scratch = scratch_create();
    const char *path = publish(scratch, "a.h5", "earlier", HERE, "1");
    g_autoptr(Record) later = run_with("later", HERE, "2", true);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before.rlim_max});
    hone_error error;
    bool written = run_file_write(later, path, &error);
    setrlimit(RLIMIT_FSIZE, &before);
    cr_assert_not(written);
    expect_words(error.message, "File too large");
    cr_expect_str_eq(find(scratch, HERE).value, "earlier");
}

/* This file must never be replaced: it stands for the stores that users already have. */
Test(store, a_file_of_format_1_opens_whole)
{
    g_autoptr(hone_store) store = hone_store_open(HONE_SOURCE_DIR "/harness/tests/data", NULL, NULL);
    const Record *record = store_read(store, "format-1.h5");
    cr_assert(record);
    const int counts[] = {
        [TABLE_RUN] = 1,      [TABLE_CASES] = 1,    [TABLE_TRIALS] = 11, [TABLE_SAMPLES] = 95,
        [TABLE_KERNELS] = 12, [TABLE_COUNTERS] = 1, [TABLE_WINNERS] = 3, [TABLE_PROGRAMS] = 1};
    for (Table table = 0; table < G_N_ELEMENTS(counts); table++)
        cr_expect_eq(record_count(record, table), counts[table], "%s", record_schema(table)->name);
    const CaseRow *row = record_rows(record, TABLE_CASES, NULL);
    cr_expect_str_eq(row->context.architecture, "avx512");
    cr_expect_float_eq(row->tuned_us, 0.8888006, 1e-7);
    cr_expect_str_eq(((const RunRow *)record_rows(record, TABLE_RUN, NULL))->label, "example");

    g_autoptr(Scratch) scratch = scratch_create();
    cr_assert(symlink(HONE_SOURCE_DIR "/harness/tests/data/format-1.h5", scratch_path(scratch, "old.h5")) ==
              0);
    g_autoptr(hone_store) linked = hone_store_open(scratch->folder, NULL, NULL);
    g_auto(Winner) winner = store_find(linked, row->problem, &row->context, FIND_CONFIRMED);
    cr_expect_eq(winner.fit, FIT_EXACT);
    expect_words(winner.value, "0b36122839cb1a627824b1255b5bc4c6 rows keep=0 unroll=4 parallel=0");
}

Test(store, the_nearest_sizes_seed_a_new_problem)
{
    const char *const winners[][2] = {{"reduce to f32[32, 48]", "small"},
                                      {"reduce to f32[4096, 1000]", "large"},
                                      {"reduce to f16[4000, 1024]", "half"}};
    g_autoptr(Scratch) scratch = scratch_create();
    g_autoptr(Record) record = run_with("unrelated", HERE, "1", true);
    for (size_t i = 0; i < G_N_ELEMENTS(winners); i++)
        record_add(record, TABLE_WINNERS,
                   &(WinnerRow){.tier = "kernel", .summary = winners[i][0], .value = winners[i][1]});
    hone_error error;
    cr_assert(run_file_write(record, scratch_path(scratch, "a.h5"), &error), "%s", error.message);
    g_autoptr(hone_store) store = hone_store_open(scratch->folder, NULL, NULL);
    g_autofree char *large = store_find_nearby(store, "reduce to f32[4000, 1024]", &HERE);
    g_autofree char *small = store_find_nearby(store, "reduce to f32[7, 100]", &HERE);
    cr_expect_str_eq(large, "large");
    cr_expect_str_eq(small, "small");
    cr_expect_null(store_find_nearby(store, "map to f32[32, 48]", &HERE));
    Context elsewhere = HERE;
    elsewhere.threads++;
    cr_expect_null(store_find_nearby(store, "reduce to f32[32, 48]", &elsewhere));
}
