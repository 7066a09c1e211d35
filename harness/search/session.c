/* A session's beginning and end: the run's name and its description of the machine.
 *
 * Each publication replaces the run's file whole. After the last, which says when the run finished,
 * the file never changes. */
#include "search/job.h"
#include "store/file.h"

#include <sys/utsname.h>

/* NULL outside a checkout, or without git. */
static char *checkout_commit(void)
{
    g_autofree char *checkout = locate_checkout();
    char *words[] = {"git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*", NULL};
    char *output = NULL;
    if (checkout)
        g_spawn_sync(checkout, words, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
                     &output, NULL, NULL, NULL);
    return output ? g_strchomp(output) : NULL;
}

/* Sorts by time, and is unique across the machines that share a store. */
static char *new_run_id(void)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%d-%H%M%S");
    g_autofree char *random = g_uuid_string_random();
    return g_strdup_printf("%s-%.8s", time, random);
}

hone_session *hone_session_begin(hone_store *store, const char *label, const char *command, hone_error *error)
{
    if (!store_check_writable(store, error))
        return NULL;
    struct utsname names;
    uname(&names);
    g_autofree char *id = new_run_id(), *started = clock_timestamp(), *commit = checkout_commit();
    g_autofree char *system = g_strjoin(" ", names.sysname, names.release, names.machine, NULL);
    RunRow run = {
        .id = id,
        .label = label,
        .command = command,
        .started = started,
        .version = hone_version(),
        .commit = commit,
        .host = names.nodename,
        .system = system,
        .hdf5 = run_file_library(),
        .cores = machine_cores(),
        .memory_bytes = machine_memory_bytes(),
    };
    hone_session *session = g_new(hone_session, 1);
    *session =
        (hone_session){store, record_create(), g_strdup_printf("%s/%s.h5", hone_store_folder(store), id)};
    record_add(session->record, TABLE_RUN, &run);
    return session;
}

const char *hone_session_file(const hone_session *session)
{
    return session->file;
}

bool hone_session_end(hone_session *session, hone_error *error)
{
    g_autofree char *finished = clock_timestamp();
    RunRow run = *(const RunRow *)record_rows(session->record, TABLE_RUN, NULL);
    run.finished = finished;
    record_truncate(session->record, TABLE_RUN, 0);
    record_add(session->record, TABLE_RUN, &run);
    bool published = record_count(session->record, TABLE_CASES) == 0 ||
                     store_publish(session->store, session->record, session->file, error);
    record_free(session->record);
    g_free(session->file);
    g_free(session);
    return published;
}
