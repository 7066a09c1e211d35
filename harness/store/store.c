/* Opening a store, publishing to it, and finding the winner that best fits a key. */
#include "store/store.h"

#include "store/file.h"
#include "store/index.h"
#include "store/summary.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

struct hone_store {
    char *folder;
    hone_warning *warn;
    void *data;
    Index *index;        /* opened when first needed */
    GHashTable *records; /* by file name */
    GHashTable *named;   /* the skipped files that have been warned of */
};

static char *default_folder(void)
{
    const char *chosen = g_getenv("HONE_RESULTS");
    if (chosen && *chosen)
        return g_strdup(chosen);
    g_autofree char *checkout = locate_checkout();
    return checkout ? g_build_filename(checkout, "results", NULL)
                    : g_build_filename(g_get_user_data_dir(), "hone", NULL);
}

hone_store *hone_store_open(const char *folder, hone_warning *warn, void *data)
{
    g_autofree char *chosen = folder ? g_strdup(folder) : default_folder();
    g_autofree char *current = g_get_current_dir();
    hone_store *store = g_new(hone_store, 1);
    *store = (hone_store){
        .folder = g_path_is_absolute(chosen) ? g_strdup(chosen) : g_build_filename(current, chosen, NULL),
        .warn = warn,
        .data = data,
        .records = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)record_free),
        .named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return store;
}

const char *hone_store_folder(const hone_store *store)
{
    return store->folder;
}

void hone_store_free(hone_store *store)
{
    if (!store)
        return;
    index_free(store->index);
    g_hash_table_unref(store->records);
    g_hash_table_unref(store->named);
    g_free(store->folder);
    g_free(store);
}

void store_warn(const hone_store *store, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (store->warn)
        store->warn(store->data, message);
}

static void warn_of_skipped(void *data, const char *file, const char *reason)
{
    hone_store *store = data;
    if (g_hash_table_add(store->named, g_strdup(file)))
        store_warn(store, "skipped %s/%s, which %s", store->folder, file, reason);
}

bool store_check_writable(const hone_store *store, hone_error *error)
{
    g_autofree char *probe = g_build_filename(store->folder, "probe.XXXXXX", NULL);
    int file = g_mkdir_with_parents(store->folder, 0777) == 0 ? g_mkstemp(probe) : -1;
    bool writable = file >= 0 && write(file, "", 1) == 1;
    int cause = errno;
    if (file >= 0) {
        close(file);
        unlink(probe);
    }
    return writable || refuse(error, "cannot write to the store %s: %s; choose another with --results",
                              store->folder, g_strerror(cause));
}

bool store_publish(hone_store *store, const Record *record, const char *path, hone_error *error)
{
    g_autofree char *file = g_path_get_basename(path);
    g_hash_table_remove(store->records, file);
    g_clear_pointer(&store->index, index_free);
    return run_file_write(record, path, error);
}

const Record *store_read(hone_store *store, const char *file)
{
    Record *record = g_hash_table_lookup(store->records, file);
    if (record)
        return record;
    g_autofree char *path = g_build_filename(store->folder, file, NULL);
    hone_error fault;
    record = run_file_read(path, &fault);
    if (record)
        g_hash_table_insert(store->records, g_strdup(file), record);
    else
        warn_of_skipped(store, file, fault.message);
    return record;
}

/* ---- Keys ---- */

Context context_of(const hone_target *target, const hone_options *options)
{
    const hone_target_info *info = hone_target_describe(target);
    return (Context){
        .device = device_name(info->device),
        .device_name = info->name,
        .architecture = info->architecture,
        .threads = info->threads,
        .options = options ? hone_options_text(options) : "",
        .generator = hone_generator_digest(),
        .compiler = info->compiler,
    };
}

static const char MEMORY_BUDGET[] = "activation_memory_budget";

/* Leaves out the options that cannot make a winner unfit: a choice that a precision or training affects has
 * it in its key, and benchmark_kernel only changes how source is shown. A winner under the other protocol is
 * better than none. */
static char *binding_options(const char *options, bool with_budget)
{
    static const char *const harmless[] = {
        "matmul_precision", "conv_precision", "benchmark_kernel", "train", "cache", NULL};
    g_auto(GStrv) settings = g_strsplit(options, " ", -1);
    GString *binding = g_string_new("");
    for (char **setting = settings; *setting; setting++) {
        g_autofree char *key = g_strndup(*setting, strcspn(*setting, "="));
        if (!g_strv_contains(harmless, key) && (with_budget || strcmp(key, MEMORY_BUDGET) != 0))
            g_string_append_printf(binding, "%s ", *setting);
    }
    return g_string_free(binding, false);
}

typedef struct {
    Fit fit;
    int count;
    GString *words;
} Differences;

static void compare_part(Differences *found, const char *part, const char *stored, const char *wanted,
                         Fit left)
{
    if (strcmp(stored, wanted) == 0)
        return;
    found->fit = MIN(found->fit, left);
    g_string_append_printf(found->words, "%s%s ('%s' there, '%s' here)", found->count++ ? ", " : "", part,
                           stored, wanted);
}

static Differences compare_contexts(const Context *stored, const Context *wanted)
{
    Differences found = {FIT_EXACT, 0, g_string_new("")};
    g_autofree char *stored_threads = g_strdup_printf("%" PRId64, stored->threads);
    g_autofree char *wanted_threads = g_strdup_printf("%" PRId64, wanted->threads);
    g_autofree char *stored_binding = binding_options(stored->options, true);
    /* A search without a memory budget has measured cuts for every budget. */
    g_autofree char *wanted_binding =
        binding_options(wanted->options, strstr(stored->options, MEMORY_BUDGET));
    compare_part(&found, "device", stored->device, wanted->device, FIT_FOREIGN);
    compare_part(&found, "device name", stored->device_name, wanted->device_name, FIT_FOREIGN);
    compare_part(&found, "architecture", stored->architecture, wanted->architecture, FIT_FOREIGN);
    compare_part(&found, "threads", stored_threads, wanted_threads, FIT_FOREIGN);
    compare_part(&found, "options", stored->options, wanted->options,
                 strcmp(stored_binding, wanted_binding) == 0 ? FIT_USABLE : FIT_FOREIGN);
    compare_part(&found, "code generator", stored->generator, wanted->generator, FIT_STALE);
    compare_part(&found, "compiler", stored->compiler, wanted->compiler, FIT_STALE);
    return found;
}

typedef struct {
    const Context *wanted;
    FindScope scope;
    Winner best;
    int difference_count;
} Finding;

static bool consider(void *data, const IndexEntry *entry)
{
    Finding *finding = data;
    if (!entry->confirmed && finding->scope == FIND_CONFIRMED)
        return true;
    Differences found = compare_contexts(&entry->context, finding->wanted);
    g_autoptr(GString) words = found.words;
    bool nearer = found.fit == FIT_FOREIGN && found.count < finding->difference_count;
    if (found.fit > finding->best.fit || (found.fit == finding->best.fit && nearer)) {
        winner_clear(&finding->best);
        finding->difference_count = found.count;
        finding->best =
            (Winner){found.fit,         g_strdup(words->str), g_strdup(entry->value), g_strdup(entry->file),
                     entry->case_index, entry->budget,        entry->exhausted};
    }
    return finding->best.fit != FIT_EXACT;
}

static Index *index_of(hone_store *store)
{
    if (!store->index) {
        store->index = index_open(store->folder);
        index_each_skipped(store->index, warn_of_skipped, store);
    }
    return store->index;
}

Winner store_find(hone_store *store, const char *problem, const Context *context, FindScope scope)
{
    Finding finding = {context, scope};
    index_each_winner(index_of(store), problem, consider, &finding);
    return finding.best;
}

typedef struct {
    const char *summary;
    const Context *wanted;
    double distance;
    char *value;
} Nearest;

static bool consider_nearness(void *data, const IndexEntry *entry)
{
    Nearest *nearest = data;
    Differences found = compare_contexts(&entry->context, nearest->wanted);
    g_string_free(found.words, true);
    double distance = summary_distance(entry->summary, nearest->summary);
    if (found.fit >= FIT_STALE && distance < nearest->distance) {
        g_free(nearest->value);
        nearest->value = g_strdup(entry->value);
        nearest->distance = distance;
    }
    return true;
}

char *store_find_nearby(hone_store *store, const char *summary, const Context *context)
{
    Nearest nearest = {summary, context, G_MAXDOUBLE};
    index_each_alike(index_of(store), summary, consider_nearness, &nearest);
    return nearest.value;
}

void winner_clear(Winner *winner)
{
    g_free(winner->differences);
    g_free(winner->value);
    g_free(winner->file);
    *winner = (Winner){0};
}
