/* `hone pass`: applies graph passes in turn, and prints the result as a text graph. */
#include "cli/commands.h"

#include <stdio.h>

typedef struct {
    const char *name;
    hone_model *(*plain)(const hone_model *model, hone_error *error);
    hone_model *(*tested)(const hone_model *model, hone_node_test *test, void *data, hone_error *error);
} Pass;

static const Pass PASSES[] = {
    {"simplify", hone_model_simplify},           {"copy-views", hone_model_copy_views},
    {"assert-ranges", hone_model_assert_ranges}, {"inline", hone_model_inline},
    {"split", NULL, hone_model_split},           {"partition", NULL, hone_model_partition},
};

/* `text` is NAME, or NAME=PATTERN,... for a pass that tests nodes. NULL if it is neither. */
static const Pass *find_pass(const char *text)
{
    for (const Pass *pass = PASSES; pass < PASSES + G_N_ELEMENTS(PASSES); pass++)
        if (g_str_has_prefix(text, pass->name) && text[strlen(pass->name)] == (pass->tested ? '=' : '\0'))
            return pass;
    return NULL;
}

static ExitStatus refuse_pass(const char *text, hone_error *error)
{
    g_autoptr(GString) known = g_string_new("");
    for (const Pass *pass = PASSES; pass < PASSES + G_N_ELEMENTS(PASSES); pass++)
        g_string_append_printf(known, "%s%s%s", known->len ? ", " : "", pass->name,
                               pass->tested ? "=PATTERNS" : "");
    return usage_error(error, "'%s' is not a pass; the passes are %s", text, known->str);
}

static bool matches(void *patterns, const hone_node *node)
{
    for (char **pattern = patterns; *pattern; pattern++)
        if (g_pattern_match_simple(*pattern, node->op) || g_pattern_match_simple(*pattern, node->origin))
            return true;
    return false;
}

static hone_model *apply(const hone_model *model, const char *text, hone_error *error)
{
    const Pass *pass = find_pass(text);
    if (pass->plain)
        return pass->plain(model, error);
    g_auto(GStrv) patterns = g_strsplit(strchr(text, '=') + 1, ",", -1);
    return pass->tested(model, matches, patterns, error);
}

static void free_model(void *model)
{
    hone_model_free(model);
}

ExitStatus command_pass(const Arguments *arguments, hone_error *error)
{
    const char *const *passes = arguments_list(arguments, FLAG_APPLY);
    for (const char *const *pass = passes; *pass; pass++)
        if (!find_pass(*pass))
            return refuse_pass(*pass, error);
    GSList *earlier = NULL; /* each must outlive the next, so the latest is first */
    hone_model *model = hone_model_load(arguments->model, arguments_text(arguments, FLAG_CASE), error);
    for (const char *const *pass = passes; model && *pass; pass++) {
        earlier = g_slist_prepend(earlier, model);
        model = apply(model, *pass, error);
    }
    const char *text = model ? hone_model_text(model, error) : NULL;
    if (text)
        fputs(text, stdout);
    ExitStatus status = text ? EXIT_DONE : EXIT_FAILED;
    g_slist_free_full(g_slist_prepend(earlier, model), free_model);
    return status;
}
