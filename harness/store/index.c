/* The index is an SQLite database in the store's folder.
 *
 * It remembers a stamp of each file, so bringing it up to date lists the folder and reads only the
 * files that are new or changed. A database that gives any error is replaced. */
#include "store/index.h"

#include "store/file.h"
#include "store/summary.h"

#include <dirent.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

struct Index {
    char *folder, *path;
    sqlite3 *database;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

/* Versions that share a store must not share an index of another form: number the name anew when the
 * tables or STORE_FORMAT change. */
static const char INDEX_NAME[] = "index-2.sqlite";
static const char CREATE_TABLES[] =
    "CREATE TABLE IF NOT EXISTS files (name PRIMARY KEY, stamp, fault) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS winners (file, case_index, value, confirmed, device, device_name,"
    "    architecture, threads, options, generator, compiler, budget, exhausted, problem, time,"
    "    summary, outline);"
    "CREATE INDEX IF NOT EXISTS winners_by_outline ON winners (outline, time);"
    "CREATE INDEX IF NOT EXISTS winners_by_problem ON winners (problem, time);"
    "CREATE INDEX IF NOT EXISTS winners_by_file ON winners (file);"
    "CREATE INDEX IF NOT EXISTS faulty_files ON files (name) WHERE fault IS NOT NULL;";

enum { BUSY_MILLISECONDS = 10000 };

static sqlite3_stmt *prepare(const Index *index, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(index->database, sql, -1, &statement, NULL);
    return statement;
}

/* Runs statements that are formatted as by sqlite3_mprintf, whose %Q quotes a text. */
static bool execute(const Index *index, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    bool done = sql && sqlite3_exec(index->database, sql, NULL, NULL, NULL) == SQLITE_OK;
    sqlite3_free(sql);
    return done;
}

static const char *text_at(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

/* Maps the name of each run file to a stamp that changes when the file does. */
static GHashTable *list_files(const char *folder)
{
    GHashTable *stamps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(DIR) listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct stat status;
        if (!g_str_has_suffix(entry->d_name, ".h5") ||
            fstatat(dirfd(listing), entry->d_name, &status, 0) != 0 || !S_ISREG(status.st_mode))
            continue;
        char *stamp = g_strdup_printf("%jd %jd.%ld", (intmax_t)status.st_size,
                                      (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
        g_hash_table_insert(stamps, g_strdup(entry->d_name), stamp);
    }
    return stamps;
}

/* A whole program's winner stands for the plan of its case's winning trial. */
static const char *winning_value(const Record *record, const WinnerRow *winner, const CaseRow *found_by)
{
    int count;
    const ProgramRow *programs = record_rows(record, TABLE_PROGRAMS, &count);
    for (int i = 0; strcmp(winner->tier, "program") == 0 && i < count; i++)
        if (programs[i].trial == found_by->tuned_trial)
            return programs[i].plan;
    return winner->value;
}

static bool add_winners(const Index *index, const char *name, const Record *record)
{
    int count;
    const WinnerRow *winners = record_rows(record, TABLE_WINNERS, &count);
    const CaseRow *cases = record_rows(record, TABLE_CASES, NULL);
    bool added = true;
    for (int i = 0; added && i < count; i++) {
        const CaseRow *found_by = &cases[winners[i].case_index];
        const Context *context = &found_by->context;
        g_autofree char *outline = summary_outline(winners[i].summary);
        added = execute(
            index, "INSERT INTO winners VALUES (%Q,%d,%Q,%d,%Q,%Q,%Q,%d,%Q,%Q,%Q,'%!.17g',%d,%Q,%Q,%Q,%Q)",
            name, (int)winners[i].case_index, winning_value(record, &winners[i], found_by),
            winners[i].confirmed != 0, context->device, context->device_name, context->architecture,
            (int)context->threads, context->options, context->generator, context->compiler, found_by->budget,
            found_by->exhausted != 0, winners[i].problem, found_by->time, winners[i].summary, outline);
    }
    return added;
}

static bool forget_file(const Index *index, const char *name)
{
    return execute(index, "DELETE FROM files WHERE name = %Q; DELETE FROM winners WHERE file = %Q", name,
                   name);
}

static bool add_file(const Index *index, const char *name, const char *stamp)
{
    g_autofree char *path = g_build_filename(index->folder, name, NULL);
    hone_error fault;
    g_autoptr(Record) record = run_file_read(path, &fault);
    /* Another process may have added the file since the folder was listed. */
    return forget_file(index, name) &&
           execute(index, "INSERT INTO files VALUES (%Q,%Q,%Q)", name, stamp,
                   record ? NULL : fault.message) &&
           (!record || add_winners(index, name, record));
}

/* Takes the files that the index knows out of `stamps`, and lists those it knows that have changed or
 * gone. */
static bool compare_files(const Index *index, GHashTable *stamps, GPtrArray *outdated)
{
    g_autoptr(sqlite3_stmt) known = prepare(index, "SELECT name, stamp FROM files");
    int status = SQLITE_ERROR;
    while (known && (status = sqlite3_step(known)) == SQLITE_ROW)
        if (g_strcmp0(g_hash_table_lookup(stamps, text_at(known, 0)), text_at(known, 1)) == 0)
            g_hash_table_remove(stamps, text_at(known, 0));
        else
            g_ptr_array_add(outdated, g_strdup(text_at(known, 0)));
    return status == SQLITE_DONE;
}

static bool update(const Index *index)
{
    g_autoptr(GHashTable) stamps = list_files(index->folder);
    g_autoptr(GPtrArray) outdated = g_ptr_array_new_with_free_func(g_free);
    if (!compare_files(index, stamps, outdated))
        return false;
    if (outdated->len == 0 && g_hash_table_size(stamps) == 0)
        return true;
    bool updated = execute(index, "BEGIN IMMEDIATE");
    for (guint i = 0; updated && i < outdated->len; i++)
        updated = forget_file(index, outdated->pdata[i]);
    GHashTableIter fresh;
    g_hash_table_iter_init(&fresh, stamps);
    for (void *name, *stamp; updated && g_hash_table_iter_next(&fresh, &name, &stamp);)
        updated = add_file(index, name, stamp);
    return updated && execute(index, "COMMIT");
}

static bool attach(Index *index, const char *path)
{
    sqlite3_close(index->database);
    return sqlite3_open(path, &index->database) == SQLITE_OK &&
           sqlite3_busy_timeout(index->database, BUSY_MILLISECONDS) == SQLITE_OK &&
           execute(index, "PRAGMA synchronous = OFF; %s", CREATE_TABLES) && update(index);
}

static void rebuild(Index *index)
{
    bool busy = sqlite3_errcode(index->database) == SQLITE_BUSY;
    if (busy || unlink(index->path) != 0 || !attach(index, index->path))
        attach(index, ":memory:");
}

Index *index_open(const char *folder)
{
    Index *index = g_new0(Index, 1);
    index->folder = g_strdup(folder);
    index->path = g_build_filename(folder, INDEX_NAME, NULL);
    if (!attach(index, index->path))
        rebuild(index);
    return index;
}

void index_free(Index *index)
{
    if (!index)
        return;
    sqlite3_close(index->database);
    g_free(index->folder);
    g_free(index->path);
    g_free(index);
}

void index_each_skipped(Index *index, void (*visit)(void *data, const char *file, const char *reason),
                        void *data)
{
    g_autoptr(sqlite3_stmt) rows =
        prepare(index, "SELECT name, fault FROM files WHERE fault IS NOT NULL ORDER BY name");
    while (rows && sqlite3_step(rows) == SQLITE_ROW)
        visit(data, text_at(rows, 0), text_at(rows, 1));
}

static bool query_winners(const Index *index, const char *query, const char *wanted,
                          bool (*visit)(void *data, const IndexEntry *entry), void *data)
{
    g_autoptr(sqlite3_stmt) rows = prepare(index, query);
    int status = rows ? sqlite3_bind_text(rows, 1, wanted, -1, SQLITE_STATIC) : SQLITE_ERROR;
    while (rows && (status = sqlite3_step(rows)) == SQLITE_ROW) {
        IndexEntry entry = {
            .file = text_at(rows, 0),
            .case_index = sqlite3_column_int(rows, 1),
            .value = text_at(rows, 2),
            .confirmed = sqlite3_column_int(rows, 3),
            .context = {text_at(rows, 4), text_at(rows, 5), text_at(rows, 6), sqlite3_column_int(rows, 7),
                        text_at(rows, 8), text_at(rows, 9), text_at(rows, 10)},
            .budget = sqlite3_column_double(rows, 11),
            .exhausted = sqlite3_column_int(rows, 12),
            .summary = text_at(rows, 15),
        };
        if (!visit(data, &entry))
            return true;
    }
    return status == SQLITE_DONE;
}

static void visit_winners(Index *index, const char *query, const char *wanted,
                          bool (*visit)(void *data, const IndexEntry *entry), void *data)
{
    if (query_winners(index, query, wanted, visit, data))
        return;
    rebuild(index);
    query_winners(index, query, wanted, visit, data);
}

void index_each_winner(Index *index, const char *problem, bool (*visit)(void *data, const IndexEntry *entry),
                       void *data)
{
    visit_winners(index, "SELECT * FROM winners WHERE problem = ? ORDER BY time DESC", problem, visit, data);
}

void index_each_alike(Index *index, const char *summary, bool (*visit)(void *data, const IndexEntry *entry),
                      void *data)
{
    g_autofree char *outline = summary_outline(summary);
    visit_winners(index, "SELECT * FROM winners WHERE outline = ? ORDER BY time DESC LIMIT 1000", outline,
                  visit, data);
}
