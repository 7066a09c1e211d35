/* The commands of `bench` that measure nothing: list, explain and export-plan. */
#include "cli/cases.h"
#include "cli/commands.h"

#include <errno.h>
#include <stdio.h>

ExitStatus command_list(const Arguments *arguments, hone_error *error)
{
    g_autoptr(GPtrArray) cases = cases_of_all_suites(error);
    const char *suite = "";
    for (guint i = 0; cases && i < cases->len; i++) {
        const Case *one = cases->pdata[i];
        const char *device = case_device(one);
        if (arguments_have(arguments, FLAG_JSON)) {
            json_print(json_pack("{s:o, s:o, s:o, s:o}", "suite", json_text(one->suite), "case",
                                 json_text(one->name), "file", json_text(one->path), "only_on",
                                 device ? json_text(device) : json_null()));
            continue;
        }
        if (strcmp(suite, one->suite) != 0)
            printf("%s  (%s)\n", one->suite, one->path);
        suite = one->suite;
        printf("  %s%s%s\n", one->name, device ? "  only on " : "", device ? device : "");
    }
    return cases ? EXIT_DONE : EXIT_FAILED;
}

ExitStatus command_explain(const Arguments *arguments, hone_error *error)
{
    g_auto(Selection) selection = {0};
    ExitStatus status = cases_select(&selection, arguments, error);
    if (status != EXIT_DONE)
        return status;
    int explained = 0;
    for (guint i = 0; i < selection.cases->len; i++) {
        const Case *one = selection.cases->pdata[i];
        g_autoptr(hone_model) model = hone_model_load(one->path, one->graph, error);
        g_autofree char *text = model ? hone_store_explain(selection.store, model, selection.target,
                                                           selection.options->pdata[i], error)
                                      : NULL;
        if (!text) {
            say("%s: %s", one->name, error->message);
            continue;
        }
        if (explained++ == 0)
            say_target(selection.target, selection.store);
        if (arguments_have(arguments, FLAG_JSON))
            json_print(json_pack("{s:o, s:o}", "case", json_text(one->name), "text", json_text(text)));
        else
            printf("%s%s", explained > 1 ? "\n" : "", text);
    }
    *error->message = '\0';
    return explained > 0 ? EXIT_DONE : EXIT_FAILED;
}

static bool write_plan(const hone_program *program, const char *path, hone_error *error)
{
    g_autoptr(hone_plan) plan = hone_program_plan(program, error);
    const char *text = plan ? hone_plan_text(plan, error) : NULL;
    if (!text)
        return false;
    FILE *file = fopen(path, "we");
    bool written = file && fputs(text, file) >= 0;
    return (file && fclose(file) == 0 && written) ||
           refuse(error, "cannot write %s: %s", path, g_strerror(errno));
}

ExitStatus command_export_plan(const Arguments *arguments, hone_error *error)
{
    g_auto(Selection) selection = {0};
    ExitStatus status = cases_select(&selection, arguments, error);
    if (status != EXIT_DONE)
        return status;
    if (selection.cases->len > 1)
        return usage_error(error, "a plan is for one case: choose it with --case NAME");
    const Case *one = selection.cases->pdata[0];
    const char *path = arguments_text(arguments, FLAG_OUTPUT);
    g_auto(Compiled) compiled = {g_steal_pointer(&selection.target), g_steal_pointer(&selection.store),
                                 hone_model_load(one->path, one->graph, error)};
    if (compiled.model)
        compiled.program = hone_store_compile(compiled.store, compiled.model, compiled.target,
                                              selection.options->pdata[0], &compiled.origin, error);
    if (!compiled.program || !write_plan(compiled.program, path, error))
        return EXIT_FAILED;
    compiled_announce(&compiled);
    if (arguments_have(arguments, FLAG_JSON))
        json_print(compiled_json(&compiled));
    return EXIT_DONE;
}
