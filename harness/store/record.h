/* A run's results in memory: one array of rows for each table of its file. docs/store.md says what
 * each column means.
 *
 * Every column is text, an int64_t or a double. Rows refer to rows of other tables by position, and
 * -1 refers to none. A record owns the text in its rows. */
#ifndef HONE_STORE_RECORD_H
#define HONE_STORE_RECORD_H

#include "common/common.h"

/* Raised only when a reader of the last format would misread a file. New columns and tables do not
 * raise it. */
enum { STORE_FORMAT = 1 };

typedef struct {
    const char *id, *label, *command, *started, *finished;
    const char *version, *commit, *host, *system, *hdf5;
    int64_t cores, memory_bytes;
} RunRow;

/* With the problem, this is the key of a winner. */
typedef struct {
    const char *device, *device_name, *architecture;
    int64_t threads;
    const char *options, *generator, *compiler;
} Context;

typedef struct {
    const char *name, *model, *inputs, *problem;
    Context context;
    const char *driver, *protocol, *mode, *time;
    double budget;
    int64_t exhausted, default_trial, tuned_trial;
    double default_us, tuned_us, call_us, error;
    double flops, bytes, peak_flops, peak_bandwidth;
    int64_t peak_bytes;
    double compile_seconds, search_seconds, seconds;
} CaseRow;

/* The least time that the roofline allows, over the tuned time; NaN if neither roof applies. */
double case_share_of_peak(const CaseRow *row);

typedef struct {
    int64_t case_index;
    const char *tier, *problem, *value, *outcome, *message, *source_digest;
    double median_us, relative, error, worst_error;
    int64_t registers, spills, reused;
    double at_seconds;
} TrialRow;

typedef struct {
    int64_t trial, race;
    double us;
} SampleRow;

typedef struct {
    int64_t trial;
    const char *name, *origins, *problem;
    int64_t registers, spills;
} KernelRow;

typedef struct {
    int64_t trial, launch;
    const char *name;
    double value;
    const char *absent;
} CounterRow;

typedef struct {
    int64_t case_index;
    const char *tier, *problem, *summary, *value, *default_value;
    int64_t uses, confirmed;
    double default_us, tuned_us;
} WinnerRow;

typedef struct {
    int64_t trial;
    const char *plan, *source;
} ProgramRow;

typedef enum {
    TABLE_RUN,
    TABLE_CASES,
    TABLE_TRIALS,
    TABLE_SAMPLES,
    TABLE_KERNELS,
    TABLE_COUNTERS,
    TABLE_WINNERS,
    TABLE_PROGRAMS,
    TABLE_COUNT,
} Table;

typedef enum { COLUMN_TEXT, COLUMN_INTEGER, COLUMN_REAL } ColumnType;

typedef struct {
    const char *name;
    ColumnType type;
    size_t offset;
} Column;

typedef struct {
    const char *name;
    size_t row_size;
    const Column *columns;
    int column_count;
} Schema;

const Schema *record_schema(Table table);

typedef struct Record Record;

Record *record_create(void);
void record_free(Record *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Record, record_free)

/* Copies a row, and returns its position. NULL text becomes "", and all text becomes valid UTF-8. */
int record_add(Record *record, Table table, const void *row);

/* Valid until the table next grows. */
const void *record_rows(const Record *record, Table table, int *count);
int record_count(const Record *record, Table table);

/* Keeps only a table's first `count` rows. */
void record_truncate(Record *record, Table table, int count);

/* Whether the record has one run, and every reference is to a row that exists. */
bool record_is_consistent(const Record *record);

#endif
