/* The schema of a run's file, and rows in memory.
 *
 * Files of format 1 must stay readable: never rename or remove a column, or change its meaning. */
#include "store/record.h"

#include <math.h>

#define COLUMN_TYPE(value) \
    _Generic(value, const char * : COLUMN_TEXT, int64_t : COLUMN_INTEGER, double : COLUMN_REAL)
/* clang-format off */
#define NAMED(Row, field, name) {name, COLUMN_TYPE((Row){0}.field), offsetof(Row, field)}
#define COLUMN(Row, field) NAMED(Row, field, #field)
#define SCHEMA(name, Row, columns) {name, sizeof(Row), columns, G_N_ELEMENTS(columns)}
/* clang-format on */

static const Column run_columns[] = {
    COLUMN(RunRow, id),       COLUMN(RunRow, label),   COLUMN(RunRow, command), COLUMN(RunRow, started),
    COLUMN(RunRow, finished), COLUMN(RunRow, version), COLUMN(RunRow, commit),  COLUMN(RunRow, host),
    COLUMN(RunRow, system),   COLUMN(RunRow, hdf5),    COLUMN(RunRow, cores),   COLUMN(RunRow, memory_bytes),
};

static const Column case_columns[] = {
    COLUMN(CaseRow, name),
    COLUMN(CaseRow, model),
    COLUMN(CaseRow, inputs),
    COLUMN(CaseRow, problem),
    NAMED(CaseRow, context.device, "device"),
    NAMED(CaseRow, context.device_name, "device_name"),
    NAMED(CaseRow, context.architecture, "architecture"),
    NAMED(CaseRow, context.threads, "threads"),
    NAMED(CaseRow, context.options, "options"),
    NAMED(CaseRow, context.generator, "generator"),
    NAMED(CaseRow, context.compiler, "compiler"),
    COLUMN(CaseRow, driver),
    COLUMN(CaseRow, protocol),
    COLUMN(CaseRow, mode),
    COLUMN(CaseRow, time),
    COLUMN(CaseRow, budget),
    COLUMN(CaseRow, exhausted),
    COLUMN(CaseRow, default_trial),
    COLUMN(CaseRow, tuned_trial),
    COLUMN(CaseRow, default_us),
    COLUMN(CaseRow, tuned_us),
    COLUMN(CaseRow, call_us),
    COLUMN(CaseRow, error),
    COLUMN(CaseRow, flops),
    COLUMN(CaseRow, bytes),
    COLUMN(CaseRow, peak_flops),
    COLUMN(CaseRow, peak_bandwidth),
    COLUMN(CaseRow, peak_bytes),
    COLUMN(CaseRow, compile_seconds),
    COLUMN(CaseRow, search_seconds),
    COLUMN(CaseRow, seconds),
};

static const Column trial_columns[] = {
    NAMED(TrialRow, case_index, "case"),
    COLUMN(TrialRow, tier),
    COLUMN(TrialRow, problem),
    COLUMN(TrialRow, value),
    COLUMN(TrialRow, outcome),
    COLUMN(TrialRow, message),
    COLUMN(TrialRow, source_digest),
    COLUMN(TrialRow, median_us),
    COLUMN(TrialRow, relative),
    COLUMN(TrialRow, error),
    COLUMN(TrialRow, worst_error),
    COLUMN(TrialRow, registers),
    COLUMN(TrialRow, spills),
    COLUMN(TrialRow, reused),
    COLUMN(TrialRow, at_seconds),
};

static const Column sample_columns[] = {COLUMN(SampleRow, trial), COLUMN(SampleRow, race),
                                        COLUMN(SampleRow, us)};

static const Column kernel_columns[] = {
    COLUMN(KernelRow, trial),   COLUMN(KernelRow, name),      COLUMN(KernelRow, origins),
    COLUMN(KernelRow, problem), COLUMN(KernelRow, registers), COLUMN(KernelRow, spills),
};

static const Column counter_columns[] = {
    COLUMN(CounterRow, trial), COLUMN(CounterRow, launch), COLUMN(CounterRow, name),
    COLUMN(CounterRow, value), COLUMN(CounterRow, absent),
};

static const Column winner_columns[] = {
    NAMED(WinnerRow, case_index, "case"),
    COLUMN(WinnerRow, tier),
    COLUMN(WinnerRow, problem),
    COLUMN(WinnerRow, summary),
    COLUMN(WinnerRow, value),
    COLUMN(WinnerRow, default_value),
    COLUMN(WinnerRow, uses),
    COLUMN(WinnerRow, confirmed),
    COLUMN(WinnerRow, default_us),
    COLUMN(WinnerRow, tuned_us),
};

static const Column program_columns[] = {COLUMN(ProgramRow, trial), COLUMN(ProgramRow, plan),
                                         COLUMN(ProgramRow, source)};

static const Schema schemas[TABLE_COUNT] = {
    [TABLE_RUN] = SCHEMA("run", RunRow, run_columns),
    [TABLE_CASES] = SCHEMA("cases", CaseRow, case_columns),
    [TABLE_TRIALS] = SCHEMA("trials", TrialRow, trial_columns),
    [TABLE_SAMPLES] = SCHEMA("samples", SampleRow, sample_columns),
    [TABLE_KERNELS] = SCHEMA("kernels", KernelRow, kernel_columns),
    [TABLE_COUNTERS] = SCHEMA("counters", CounterRow, counter_columns),
    [TABLE_WINNERS] = SCHEMA("winners", WinnerRow, winner_columns),
    [TABLE_PROGRAMS] = SCHEMA("programs", ProgramRow, program_columns),
};

static const struct {
    Table from, to;
    size_t offset;
    int64_t least;
} references[] = {
    {TABLE_CASES, TABLE_TRIALS, offsetof(CaseRow, default_trial), 0},
    {TABLE_CASES, TABLE_TRIALS, offsetof(CaseRow, tuned_trial), -1},
    {TABLE_TRIALS, TABLE_CASES, offsetof(TrialRow, case_index), 0},
    {TABLE_WINNERS, TABLE_CASES, offsetof(WinnerRow, case_index), 0},
    {TABLE_SAMPLES, TABLE_TRIALS, offsetof(SampleRow, trial), 0},
    {TABLE_KERNELS, TABLE_TRIALS, offsetof(KernelRow, trial), 0},
    {TABLE_COUNTERS, TABLE_TRIALS, offsetof(CounterRow, trial), 0},
    {TABLE_PROGRAMS, TABLE_TRIALS, offsetof(ProgramRow, trial), 0},
};

struct Record {
    GStringChunk *strings;
    GArray *tables[TABLE_COUNT];
};

double case_share_of_peak(const CaseRow *row)
{
    double seconds = 1e-6 * row->tuned_us;
    double arithmetic = row->flops > 0 ? row->flops / row->peak_flops / seconds : NAN;
    double memory = row->bytes / row->peak_bandwidth / seconds;
    /* Well past main memory's rate, the data must be in cache, where that is no roof. */
    return memory > 1.25 ? arithmetic : fmax(arithmetic, memory > 1 ? 1 : memory);
}

const Schema *record_schema(Table table)
{
    return &schemas[table];
}

Record *record_create(void)
{
    Record *record = g_new0(Record, 1);
    record->strings = g_string_chunk_new(1 << 14);
    for (Table table = 0; table < TABLE_COUNT; table++)
        record->tables[table] = g_array_new(false, false, schemas[table].row_size);
    return record;
}

void record_free(Record *record)
{
    if (!record)
        return;
    for (Table table = 0; table < TABLE_COUNT; table++)
        g_array_unref(record->tables[table]);
    g_string_chunk_free(record->strings);
    g_free(record);
}

static void *field_of(const Record *record, Table table, int row, size_t offset)
{
    return record->tables[table]->data + (size_t)row * schemas[table].row_size + offset;
}

int record_add(Record *record, Table table, const void *row)
{
    int position = record_count(record, table);
    g_array_append_vals(record->tables[table], row, 1);
    for (int i = 0; i < schemas[table].column_count; i++) {
        const Column *column = &schemas[table].columns[i];
        if (column->type != COLUMN_TEXT)
            continue;
        const char **text = field_of(record, table, position, column->offset);
        g_autofree char *valid = g_utf8_make_valid(*text ? *text : "", -1);
        *text = g_string_chunk_insert_const(record->strings, valid);
    }
    return position;
}

const void *record_rows(const Record *record, Table table, int *count)
{
    if (count)
        *count = record_count(record, table);
    return record->tables[table]->data;
}

int record_count(const Record *record, Table table)
{
    return (int)record->tables[table]->len;
}

void record_truncate(Record *record, Table table, int count)
{
    g_array_set_size(record->tables[table], (guint)count);
}

bool record_is_consistent(const Record *record)
{
    for (size_t i = 0; i < G_N_ELEMENTS(references); i++)
        for (int row = 0; row < record_count(record, references[i].from); row++) {
            const int64_t *position = field_of(record, references[i].from, row, references[i].offset);
            if (*position < references[i].least || *position >= record_count(record, references[i].to))
                return false;
        }
    return record_count(record, TABLE_RUN) == 1;
}
