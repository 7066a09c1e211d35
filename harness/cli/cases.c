/* A suite is a file NAME.hone, and its cases are its graphs. The folders in $HONE_SUITES are searched
 * before Hone's own, so a user's suite hides one of the same name. */
#include "cli/cases.h"

static const char SUITE_SUFFIX[] = ".hone";

static void case_free(void *object)
{
    Case *one = object;
    g_free(one->suite);
    g_free(one->name);
    g_free(one->path);
    g_free(one->graph);
    g_strfreev(one->annotations);
    g_free(one);
}

const char *case_device(const Case *one)
{
    for (char **annotation = one->annotations; annotation && *annotation; annotation++)
        if (g_str_has_prefix(*annotation, "device="))
            return *annotation + strlen("device=");
    return NULL;
}

static void add_suites_in(GTree *suites, const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *file; listing && (file = g_dir_read_name(listing));) {
        if (*file == '.' || !g_str_has_suffix(file, SUITE_SUFFIX))
            continue;
        g_autofree char *name = g_strndup(file, strlen(file) - strlen(SUITE_SUFFIX));
        if (!g_tree_lookup(suites, name))
            g_tree_insert(suites, g_steal_pointer(&name), g_build_filename(folder, file, NULL));
    }
}

static int compare_names(const void *a, const void *b, void *data)
{
    (void)data;
    return strcmp(a, b);
}

/* Maps names to paths. */
static GTree *find_suites(void)
{
    GTree *suites = g_tree_new_full(compare_names, NULL, g_free, g_free);
    const char *extra = g_getenv("HONE_SUITES");
    g_auto(GStrv) folders = g_strsplit(extra ? extra : "", ":", -1);
    for (char **folder = folders; *folder; folder++)
        add_suites_in(suites, *folder);
    g_autofree char *own = hone_suite_folder();
    add_suites_in(suites, own);
    return suites;
}

typedef struct {
    const char *suite, *path;
    GPtrArray *cases;
} Listing;

static void add_case(void *data, const char *graph, const char *const *annotations)
{
    const Listing *listing = data;
    Case *one = g_new(Case, 1);
    *one = (Case){g_strdup(listing->suite), g_strjoin("/", listing->suite, graph, NULL),
                  g_strdup(listing->path), g_strdup(graph), g_strdupv((char **)annotations)};
    g_ptr_array_add(listing->cases, one);
}

static GPtrArray *cases_of_suite(const char *wanted, hone_error *error)
{
    g_autoptr(GTree) suites = find_suites();
    g_autoptr(GPtrArray) cases = g_ptr_array_new_with_free_func(case_free);
    g_autoptr(GString) names = g_string_new("");
    bool all = strcmp(wanted, "all") == 0;
    for (GTreeNode *node = g_tree_node_first(suites); node; node = g_tree_node_next(node)) {
        Listing listing = {g_tree_node_key(node), g_tree_node_value(node), cases};
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", listing.suite);
        if ((all || strcmp(wanted, listing.suite) == 0) &&
            !hone_model_list(listing.path, add_case, &listing, error))
            return NULL;
    }
    if (all || g_tree_lookup(suites, wanted))
        return g_steal_pointer(&cases);
    refuse(error, "there is no suite '%s'; the suites are: %s", wanted, names->len ? names->str : "none");
    return NULL;
}

GPtrArray *cases_of_all_suites(hone_error *error)
{
    return cases_of_suite("all", error);
}

static GPtrArray *case_of_model(const char *path, const char *graph)
{
    g_autofree char *file = g_path_get_basename(path);
    Case *one = g_new(Case, 1);
    *one = (Case){NULL, g_strjoin("/", file, graph, NULL), g_strdup(path), g_strdup(graph),
                  setup_annotations(path, graph)};
    GPtrArray *cases = g_ptr_array_new_with_free_func(case_free);
    g_ptr_array_add(cases, one);
    return cases;
}

/* A graph with a parameter answers to any whole number, which then names the case. */
static void set_parameter(Case *one, const char *number)
{
    for (char **annotation = one->annotations; annotation && *annotation; annotation++) {
        if (g_str_has_prefix(*annotation, "parameter=") &&
            g_ascii_string_to_unsigned(number, 10, 0, G_MAXINT, NULL, NULL)) {
            g_free(one->name);
            g_free(one->graph);
            one->name = g_strjoin("/", one->suite, number, NULL);
            one->graph = g_strdup(number);
        }
    }
}

static bool keep_named(GPtrArray *cases, const char *name, hone_error *error)
{
    if (cases->len == 1)
        set_parameter(cases->pdata[0], name);
    g_autoptr(GString) others = g_string_new("");
    for (guint i = 0; i < cases->len;) {
        const Case *one = cases->pdata[i];
        if (strcmp(name, one->graph) == 0 || strcmp(name, one->name) == 0) {
            i++;
            continue;
        }
        g_string_append_printf(others, "%s%s", others->len ? ", " : "", one->name);
        g_ptr_array_remove_index(cases, i);
    }
    return cases->len > 0 || refuse(error, "there is no case '%s'; the cases are: %s", name, others->str);
}

static bool keep_runnable(GPtrArray *cases, const char *device, hone_error *error)
{
    refuse(error, "the suite has no cases");
    for (guint i = 0; i < cases->len;) {
        const Case *one = cases->pdata[i];
        if (!case_device(one) || strcmp(case_device(one), device) == 0) {
            i++;
            continue;
        }
        refuse(error, "%s runs only on %s, and the device is %s", one->name, case_device(one), device);
        if (cases->len > 1)
            say("skipped: %s", error->message);
        g_ptr_array_remove_index(cases, i);
    }
    return cases->len > 0;
}

static bool select_cases(Selection *selection, const Arguments *arguments, hone_error *error)
{
    const char *suite = arguments_text(arguments, FLAG_SUITE), *name = arguments_text(arguments, FLAG_CASE);
    selection->cases = suite ? cases_of_suite(suite, error) : case_of_model(arguments->model, name);
    if (!selection->cases || (suite && name && !keep_named(selection->cases, name, error)) ||
        !(selection->target = setup_target(arguments, error)))
        return false;
    hone_device device = hone_target_describe(selection->target)->device;
    if (!keep_runnable(selection->cases, device_name(device), error))
        return false;
    selection->options = g_ptr_array_new_with_free_func((GDestroyNotify)hone_options_free);
    for (guint i = 0; i < selection->cases->len; i++) {
        const Case *one = selection->cases->pdata[i];
        hone_options *options =
            setup_options(arguments, (const char *const *)one->annotations, device, error);
        if (!options)
            return false;
        g_ptr_array_add(selection->options, options);
    }
    selection->store = setup_store(arguments);
    return true;
}

ExitStatus cases_select(Selection *selection, const Arguments *arguments, hone_error *error)
{
    if (arguments_have(arguments, FLAG_SUITE) == arguments_have(arguments, FLAG_MODEL))
        return usage_error(error, "give either --suite NAME or --model MODEL");
    if (g_strcmp0(arguments_text(arguments, FLAG_DEVICE), device_name(HONE_REFERENCE)) == 0)
        return usage_error(error, "--device takes cpu or cuda here: the interpreter has nothing to tune");
    return select_cases(selection, arguments, error) ? EXIT_DONE : EXIT_FAILED;
}

void selection_clear(Selection *selection)
{
    g_clear_pointer(&selection->options, g_ptr_array_unref);
    g_clear_pointer(&selection->cases, g_ptr_array_unref);
    g_clear_pointer(&selection->store, hone_store_free);
    g_clear_pointer(&selection->target, hone_target_free);
}
