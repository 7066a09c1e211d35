/* Turns a store's winners into a program.
 *
 * The plan starts from the winner for the whole program, if there is one, and takes the rest from
 * winners for single choices, whichever model they were found in. A stored value that the compiler
 * refuses is left out. */
#include "store/store.h"

#include <math.h>
#include <stdio.h>

typedef struct {
    hone_store *store;
    const hone_model *model;
    hone_target *target;
    const hone_options *options;
    Context context;
    Fit least;
    hone_program *program; /* compiled under the winners accepted so far */
    GHashTable *accepted;  /* their values, by key */
} Planner;

static hone_plan *plan_of(GHashTable *values, hone_error *error)
{
    g_autoptr(hone_plan) plan = hone_plan_create(error);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, values);
    for (void *key, *value; plan && g_hash_table_iter_next(&entries, &key, &value);)
        if (!hone_plan_set(plan, key, value, error))
            return NULL;
    return g_steal_pointer(&plan);
}

static bool recompile(Planner *planner, const hone_plan *plan, hone_error *error)
{
    hone_program *program = hone_compile(planner->model, planner->target, planner->options, plan, error);
    if (program) {
        hone_program_free(planner->program);
        planner->program = program;
    }
    return program;
}

/* Usually all of a program's plan is legal, and one compilation settles every choice. */
static void accept_whole(Planner *planner, const hone_plan *whole)
{
    hone_error ignored; /* the tiers then find the culprit */
    if (!whole || !recompile(planner, whole, &ignored))
        return;
    int count;
    const hone_choice *choices = hone_program_choices(planner->program, &count);
    for (int i = 0; i < count; i++)
        if (hone_plan_get(whole, choices[i].key))
            g_hash_table_insert(planner->accepted, g_strdup(choices[i].key), g_strdup(choices[i].value));
}

/* Accepts `count` pairs of key and value. If they do not compile together, halving finds the
 * culprits in few compilations. */
static void accept_legal(Planner *planner, char **pairs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_hash_table_insert(planner->accepted, g_strdup(pairs[2 * i]), g_strdup(pairs[2 * i + 1]));
    hone_error cause;
    g_autoptr(hone_plan) plan = plan_of(planner->accepted, &cause);
    if (count == 0 || (plan && recompile(planner, plan, &cause)))
        return;
    for (size_t i = 0; i < count; i++)
        g_hash_table_remove(planner->accepted, pairs[2 * i]);
    if (count > 1) {
        accept_legal(planner, pairs, count / 2);
        accept_legal(planner, pairs + 2 * (count / 2), count - count / 2);
    } else if (planner->least > FIT_STALE) {
        store_warn(planner->store, "ignored a stored value that is no longer legal: %s", cause.message);
    }
}

static char *stored_value(const Planner *planner, const hone_plan *whole, const char *key)
{
    const char *value = whole ? hone_plan_get(whole, key) : NULL;
    if (value)
        return g_strdup(value);
    FindScope scope = planner->least <= FIT_STALE ? FIND_ANY : FIND_CONFIRMED;
    g_auto(Winner) winner = store_find(planner->store, key, &planner->context, scope);
    return winner.fit >= planner->least ? g_steal_pointer(&winner.value) : NULL;
}

static void plan_tier(Planner *planner, const hone_plan *whole, hone_tier tier)
{
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);
    int count;
    const hone_choice *choices = hone_program_choices(planner->program, &count);
    for (int i = 0; i < count; i++) {
        bool open = choices[i].tier == tier && !g_hash_table_contains(planner->accepted, choices[i].key);
        char *value = open ? stored_value(planner, whole, choices[i].key) : NULL;
        if (value) {
            g_ptr_array_add(pairs, g_strdup(choices[i].key));
            g_ptr_array_add(pairs, value);
        }
    }
    accept_legal(planner, (char **)pairs->pdata, pairs->len / 2);
}

static bool accept_cut(Planner *planner, const char *key, const char *value)
{
    hone_error ignored;
    g_autoptr(hone_plan) plan = hone_plan_create(&ignored);
    if (!plan || !hone_plan_set(plan, key, value, &ignored) || !recompile(planner, plan, &ignored))
        return false;
    g_hash_table_insert(planner->accepted, g_strdup(key), g_strdup(value));
    return true;
}

/* Where a training step's winning cut exceeds the memory budget, takes the fastest of its rivals that fits.
 */
static void plan_cut(Planner *planner)
{
    int count;
    const hone_choice *first = hone_program_choices(planner->program, &count);
    if (count == 0 || first->tier != HONE_TIER_GRAPH || g_hash_table_contains(planner->accepted, first->key))
        return;
    g_autofree char *key = g_strdup(first->key);
    g_auto(Winner) winner = store_find(planner->store, key, &planner->context, FIND_CONFIRMED);
    if (winner.fit < planner->least || accept_cut(planner, key, winner.value))
        return;
    const Record *record = store_read(planner->store, winner.file);
    const TrialRow *trials = record ? record_rows(record, TABLE_TRIALS, &count) : NULL;
    double fastest = INFINITY;
    for (const TrialRow *trial = trials; trials && trial < trials + count; trial++)
        if (trial->case_index == winner.case_index && strcmp(trial->problem, key) == 0 &&
            strcmp(trial->outcome, "ok") == 0 && trial->relative < fastest &&
            accept_cut(planner, key, trial->value))
            fastest = trial->relative;
}

static void describe_origin(const Planner *planner, const Winner *whole, hone_plan_origin *origin)
{
    int count, planned = 0;
    const hone_choice *choices = hone_program_choices(planner->program, &count);
    for (int i = 0; i < count; i++)
        planned += g_hash_table_contains(planner->accepted, choices[i].key);
    origin->tuned = planned > 0 || (count == 0 && whole->fit >= planner->least);

    g_autoptr(GString) detail = g_string_new("");
    if (origin->tuned)
        g_string_printf(detail, "%d of %d choices from %s", planned, count,
                        whole->fit >= planner->least ? whole->file : "winners for other models");
    const char *separator = origin->tuned ? "; " : "";
    if (whole->fit == FIT_NONE)
        g_string_append_printf(detail, "%sthe store has no winner for this problem", separator);
    else if (whole->fit != FIT_EXACT)
        g_string_append_printf(detail, "%sthe key of the nearest winner differs in %s", separator,
                               whole->differences);
    else if (!origin->tuned)
        g_string_append_printf(detail, "the plan in %s is no longer legal", whole->file);
    g_strlcpy(origin->detail, detail->str, sizeof origin->detail);
}

hone_program *store_compile(hone_store *store, const hone_model *model, hone_target *target,
                            const hone_options *options, const Context *context, Fit least,
                            hone_plan_origin *origin, hone_error *error)
{
    g_autoptr(hone_program) untuned = hone_compile(model, target, options, NULL, error);
    if (!untuned)
        return NULL;
    g_auto(Winner) winner = store_find(store, hone_program_key(untuned), context, FIND_CONFIRMED);
    hone_error ignored;
    g_autoptr(hone_plan) whole =
        winner.fit >= least ? hone_plan_parse(winner.value, winner.file, &ignored) : NULL;
    g_autoptr(GHashTable) accepted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Planner planner = {store, model, target, options, *context, least, g_steal_pointer(&untuned), accepted};
    accept_whole(&planner, whole);
    plan_cut(&planner);
    plan_tier(&planner, whole, HONE_TIER_REGION);
    plan_tier(&planner, whole, HONE_TIER_KERNEL); /* the regions decide which kernels there are */
    describe_origin(&planner, &winner, origin);
    return planner.program;
}

hone_program *hone_store_compile(hone_store *store, const hone_model *model, hone_target *target,
                                 const hone_options *options, hone_plan_origin *origin, hone_error *error)
{
    Context context = context_of(target, options);
    g_autoptr(hone_program) program =
        store_compile(store, model, target, options, &context, FIT_USABLE, origin, error);
    hone_error cause;
    if (!program || !origin->tuned || hone_build(&program, 1, &cause))
        return g_steal_pointer(&program);
    origin->tuned = false;
    snprintf(origin->detail, sizeof origin->detail, "the stored plan does not build: %.900s", cause.message);
    return hone_compile(model, target, options, NULL, error);
}

hone_plan *hone_program_plan(const hone_program *program, hone_error *error)
{
    g_autoptr(hone_plan) plan = hone_plan_create(error);
    int count;
    const hone_choice *choices = hone_program_choices(program, &count);
    for (int i = 0; plan && i < count; i++)
        if (!hone_plan_set(plan, choices[i].key, choices[i].value, error))
            return NULL;
    return g_steal_pointer(&plan);
}
