/* hone.h: options and plans. */
#include "api/objects.h"

typedef struct {
    void *object;
    const char *key, *value;
} Request;

/* Getters cannot fail, so all their text is made whenever an option changes. */
static void refresh(hone_options *options)
{
    options->text = options_string(options->arena, &options->options);
    for (int i = 0; options_key(i); i++)
        *map_place_text(&options->values, options_key(i)) =
            (void *)options_get(options->arena, &options->options, options_key(i));
}

static void *create_options(Arena *arena, void *unused)
{
    (void)unused;
    hone_options *options = NEW(arena, hone_options);
    *options = (hone_options){arena, options_default(), .values = {arena}};
    refresh(options);
    return options;
}

hone_options *hone_options_create(hone_error *error)
{
    return arena_construct(create_options, NULL, error);
}

static void set_option(void *data)
{
    const Request *request = data;
    hone_options *options = request->object;
    options_set(&options->options, request->key, request->value);
    refresh(options);
}

bool hone_options_set(hone_options *options, const char *key, const char *value, hone_error *error)
{
    return fail_protect(set_option, &(Request){options, key, value}, error);
}

const char *hone_options_get(const hone_options *options, const char *key)
{
    return map_find_text(&options->values, key);
}

const char *hone_options_text(const hone_options *options)
{
    return options->text;
}

void hone_options_free(hone_options *options)
{
    arena_destroy(options ? options->arena : NULL);
}

/* With a label in `key`, it parses the text in `value`, or else the file of that name. */
static void *create_plan(Arena *arena, void *data)
{
    const Request *request = data;
    hone_plan *plan = NEW(arena, hone_plan);
    plan->plan = plan_create(arena);
    if (request->key)
        plan_parse(&plan->plan, request->value ? request->value : file_read_text(arena, request->key),
                   request->key);
    return plan;
}

hone_plan *hone_plan_create(hone_error *error)
{
    return arena_construct(create_plan, &(Request){0}, error);
}

hone_plan *hone_plan_parse(const char *text, const char *label, hone_error *error)
{
    return arena_construct(create_plan, &(Request){NULL, label, text}, error);
}

hone_plan *hone_plan_load(const char *path, hone_error *error)
{
    return arena_construct(create_plan, &(Request){NULL, path}, error);
}

static void set_entry(void *data)
{
    const Request *request = data;
    plan_set(request->object, request->key, request->value);
}

bool hone_plan_set(hone_plan *plan, const char *key, const char *value, hone_error *error)
{
    return fail_protect(set_entry, &(Request){&plan->plan, key, value}, error);
}

const char *hone_plan_get(const hone_plan *plan, const char *key)
{
    return plan_get(&plan->plan, key);
}

static void print_plan(void *data)
{
    Request *request = data;
    const Plan *plan = request->object;
    request->value = plan_string(plan->arena, plan);
}

const char *hone_plan_text(hone_plan *plan, hone_error *error)
{
    Request request = {&plan->plan};
    fail_protect(print_plan, &request, error);
    return request.value;
}

void hone_plan_free(hone_plan *plan)
{
    arena_destroy(plan ? plan->plan.arena : NULL);
}
