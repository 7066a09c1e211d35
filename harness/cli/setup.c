/* From flags to libhone's objects, and the messages that name them. */
#include "cli/setup.h"

#include <stdio.h>
#include <unistd.h>

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s%s: %s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "", g_get_prgname(), message);
}

static void say_warning(void *data, const char *message)
{
    (void)data;
    say("warning: %s", message);
}

hone_store *setup_store(const Arguments *arguments)
{
    return hone_store_open(arguments_text(arguments, FLAG_RESULTS), say_warning, NULL);
}

hone_target *setup_target(const Arguments *arguments, hone_error *error)
{
    const char *named = arguments_text(arguments, FLAG_DEVICE);
    const char *architecture = arguments_text(arguments, FLAG_TARGET);
    int threads = (int)arguments_number(arguments, FLAG_THREADS, 0);
    if (named)
        return hone_target_open(device_named(named), architecture, threads, error);
    if (architecture)
        return hone_target_open(g_str_has_prefix(architecture, "sm_") ? HONE_CUDA : HONE_CPU, architecture,
                                threads, error);
    hone_target *gpu = hone_target_open(HONE_CUDA, NULL, threads, error);
    return gpu ? gpu : hone_target_open(HONE_CPU, NULL, threads, error);
}

static bool apply_annotation(hone_options *options, const char *annotation, const char *prefix,
                             hone_error *error)
{
    if (g_str_has_prefix(annotation, "train="))
        return options_apply(options, annotation, error);
    return !g_str_has_prefix(annotation, prefix) ||
           options_apply(options, annotation + strlen(prefix), error);
}

hone_options *setup_options(const Arguments *arguments, const char *const *annotations, hone_device device,
                            hone_error *error)
{
    g_autoptr(hone_options) options = hone_options_create(error);
    g_autofree char *prefix = g_strconcat(device_name(device), ".", NULL);
    for (; options && annotations && *annotations; annotations++)
        if (!apply_annotation(options, *annotations, prefix, error))
            return NULL;
    bool trains = arguments_have(arguments, FLAG_TRAIN) || arguments_have(arguments, FLAG_GRAD);
    if (options && trains && !hone_options_set(options, "train", "true", error))
        return NULL;
    for (const char *const *setting = arguments_list(arguments, FLAG_SET); options && *setting; setting++)
        if (!options_apply(options, *setting, error))
            return NULL;
    return g_steal_pointer(&options);
}

typedef struct {
    const char *graph;
    GStrv annotations;
} AnnotationSearch;

static void keep_annotations(void *data, const char *graph, const char *const *annotations)
{
    AnnotationSearch *search = data;
    if (!search->annotations && (!search->graph || strcmp(graph, search->graph) == 0))
        search->annotations = g_strdupv((char **)annotations);
}

GStrv setup_annotations(const char *path, const char *graph)
{
    AnnotationSearch search = {graph};
    hone_error ignored; /* loading the model reports what is wrong with the file */
    if (!g_str_has_suffix(path, ".pt2"))
        hone_model_list(path, keep_annotations, &search, &ignored);
    return search.annotations;
}

static hone_program *compile_with_plan(Compiled *compiled, const hone_options *options, const char *path,
                                       hone_error *error)
{
    g_autoptr(hone_plan) plan = hone_plan_load(path, error);
    hone_program *program =
        plan ? hone_compile(compiled->model, compiled->target, options, plan, error) : NULL;
    if (!program)
        return NULL;
    int count, planned = 0;
    const hone_choice *choices = hone_program_choices(program, &count);
    for (int i = 0; i < count; i++)
        planned += hone_plan_get(plan, choices[i].key) != NULL;
    compiled->origin.tuned = planned > 0;
    snprintf(compiled->origin.detail, sizeof compiled->origin.detail, "%d of %d choices from %s", planned,
             count, path);
    return program;
}

bool setup_compile(Compiled *compiled, const Arguments *arguments, hone_error *error)
{
    const char *graph = arguments_text(arguments, FLAG_CASE), *plan = arguments_text(arguments, FLAG_PLAN);
    compiled->store = setup_store(arguments);
    compiled->model = hone_model_load(arguments->model, graph, error);
    compiled->target = compiled->model ? setup_target(arguments, error) : NULL;
    if (!compiled->target)
        return false;
    hone_device device = hone_target_describe(compiled->target)->device;
    g_auto(GStrv) annotations = setup_annotations(arguments->model, graph);
    g_autoptr(hone_options) options =
        setup_options(arguments, (const char *const *)annotations, device, error);
    if (!options)
        return false;
    if (plan) {
        compiled->program = compile_with_plan(compiled, options, plan, error);
    } else if (device == HONE_REFERENCE) {
        compiled->origin = (hone_plan_origin){false, "the interpreter makes no choices"};
        compiled->program = hone_compile(compiled->model, compiled->target, options, NULL, error);
    } else {
        compiled->program = hone_store_compile(compiled->store, compiled->model, compiled->target, options,
                                               &compiled->origin, error);
    }
    return compiled->program;
}

void compiled_clear(Compiled *compiled)
{
    g_clear_pointer(&compiled->program, hone_program_free);
    g_clear_pointer(&compiled->model, hone_model_free);
    g_clear_pointer(&compiled->target, hone_target_free);
    g_clear_pointer(&compiled->store, hone_store_free);
}

const char *plan_word(const hone_plan_origin *origin)
{
    return origin->tuned ? "tuned" : "default";
}

void say_target(const hone_target *target, const hone_store *store)
{
    const hone_target_info *info = hone_target_describe(target);
    g_autofree char *threads = g_strdup_printf(", %d thread%s", info->threads, info->threads == 1 ? "" : "s");
    say("device %s (%s, %s%s); store %s", device_name(info->device), info->name, info->architecture,
        info->device == HONE_CPU ? threads : "", hone_store_folder(store));
}

void compiled_announce(const Compiled *compiled)
{
    say_target(compiled->target, compiled->store);
    say("plan %s: %s", plan_word(&compiled->origin), compiled->origin.detail);
}

json_t *origin_json(const hone_target *target, const hone_store *store, const hone_plan_origin *origin)
{
    const hone_target_info *info = hone_target_describe(target);
    return json_pack("{s:s, s:s, s:i, s:o, s:s, s:o}", "device", device_name(info->device), "architecture",
                     info->architecture, "threads", info->threads, "store",
                     json_text(hone_store_folder(store)), "plan", plan_word(origin), "plan_detail",
                     json_text(origin->detail));
}

json_t *compiled_json(const Compiled *compiled)
{
    return origin_json(compiled->target, compiled->store, &compiled->origin);
}

void json_print(json_t *object)
{
    json_dumpf(object, stdout, JSON_REAL_PRECISION(12));
    putchar('\n');
    fflush(stdout);
    json_decref(object);
}
