/* The scripted lab. Plans are real ones, parsed by libhone. */
#include "support/scripted_lab.h"

#include <criterion/criterion.h>
#include <math.h>

static const double BUILD_SECONDS = 0.1, SAMPLE_SECONDS = 1e-3;

const char *scripted_key(Lab *lab, const char *name)
{
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_MD5, name, -1);
    return ledger_text(lab->ledger, key);
}

const char *scripted_plan(ScriptedLab *scripted, const char *name, const char *value)
{
    hone_error error;
    g_autoptr(hone_plan) plan = hone_plan_create(&error);
    cr_assert(plan && hone_plan_set(plan, scripted_key(&scripted->lab, name), value, &error), "%s",
              error.message);
    return ledger_text(scripted->lab.ledger, hone_plan_text(plan, &error));
}

const char *scripted_value_in(ScriptedLab *scripted, const char *plan, const char *name)
{
    hone_error error;
    g_autoptr(hone_plan) parsed = hone_plan_parse(plan, "the plan", &error);
    cr_assert(parsed, "%s", error.message);
    return ledger_text(scripted->lab.ledger, hone_plan_get(parsed, scripted_key(&scripted->lab, name)));
}

static const ScriptedValue *value_of(ScriptedLab *scripted, const Trial *trial, const ScriptedChoice *choice)
{
    bool is_tried = trial->choice == scripted_key(&scripted->lab, choice->name);
    const char *name = is_tried ? trial->value : scripted_value_in(scripted, trial->plan, choice->name);
    const ScriptedValue *value = choice->values;
    while (name && value->name && strcmp(value->name, name) != 0)
        value++;
    cr_assert(value->name, "%s has no value %s", choice->name, name);
    return value;
}

/* Only a script that begins with a region may have kernels under it. */
static bool is_in_program(ScriptedLab *scripted, const Trial *trial, const ScriptedChoice *choice)
{
    return !choice->under || strcmp(value_of(scripted, trial, scripted->script)->name, choice->under) == 0;
}

/* A kernel's piece is that kernel. A region's piece is the whole program. */
static ScriptedValue total_of(ScriptedLab *scripted, const Trial *trial)
{
    ScriptedValue total = {0};
    for (const ScriptedChoice *choice = scripted->script; choice->name; choice++) {
        const ScriptedValue *value = value_of(scripted, trial, choice);
        if (choice->tier == HONE_TIER_KERNEL && trial->choice == scripted_key(&scripted->lab, choice->name))
            return *value;
        if (!is_in_program(scripted, trial, choice))
            continue;
        total.us += MAX(choice->uses, 1) * (value->us_in_program ? value->us_in_program : value->us);
        total.spills = MAX(total.spills, value->spills);
        total.error += value->error;
    }
    return total;
}

static double now(Lab *lab)
{
    return ((ScriptedLab *)lab)->clock;
}

static const Choice *choices(Lab *lab, const char *plan, int *count)
{
    ScriptedLab *scripted = (ScriptedLab *)lab;
    Trial whole = {.plan = plan};
    GArray *listed = g_array_new(true, true, sizeof(Choice));
    for (const ScriptedChoice *source = scripted->script; source->name; source++) {
        if (!is_in_program(scripted, &whole, source))
            continue;
        const ScriptedValue *in_force = value_of(scripted, &whole, source);
        const char **others = g_new(const char *, MOST_SCRIPTED_VALUES);
        g_ptr_array_add(scripted->owned, others);
        Choice choice = {{source->tier, scripted_key(lab, source->name), source->name, in_force->name,
                          source->values->name, MAX(source->uses, 1)},
                         others};
        for (const ScriptedValue *value = source->values; value->name; value++)
            if (value != in_force)
                others[choice.candidate_count++] = value->name;
        g_array_append_val(listed, choice);
    }
    *count = (int)listed->len;
    void *kept = g_array_free(listed, false);
    g_ptr_array_add(scripted->owned, kept);
    return kept;
}

static void build(Lab *lab, Trial *const *trials, int count)
{
    ScriptedLab *scripted = (ScriptedLab *)lab;
    for (int i = 0; i < count && !lab_is_late(lab); i++) {
        scripted->clock += BUILD_SECONDS;
        trials[i]->built = true;
        trials[i]->spills = total_of(scripted, trials[i]).spills;
        trials[i]->tolerance = accuracy_tolerance(HONE_F32, false);
    }
}

static void check(Lab *lab, Trial *trial)
{
    double error = total_of((ScriptedLab *)lab, trial).error;
    trial->accuracy = (Accuracy){error, error};
    trial->runs = !lab_is_late(lab);
}

static double sample(Lab *lab, Trial *trial)
{
    ScriptedLab *scripted = (ScriptedLab *)lab;
    cr_assert(trial->runs, "%s was timed without a check", trial->value);
    ScriptedValue total = total_of(scripted, trial);
    if (total.crashes_after && (int)trial->samples->len == total.crashes_after) {
        trial_reject(lab->ledger, trial, OUTCOME_CRASHED, "as scripted");
        trial->runs = false;
    }
    if (!trial->runs || lab_is_late(lab))
        return NAN;
    scripted->clock += SAMPLE_SECONDS;
    scripted->slowdown *= 1 + scripted->drift;
    return total.us * scripted->slowdown * (1 + scripted->noise * g_rand_double(scripted->random));
}

static void release(Lab *lab G_GNUC_UNUSED, Trial *trial G_GNUC_UNUSED)
{
}

ScriptedLab *scripted_lab_create(const ScriptedChoice *script, guint32 seed)
{
    ScriptedLab *scripted = g_new(ScriptedLab, 1);
    *scripted = (ScriptedLab){
        .lab = {ledger_create(), 2, INFINITY, NULL, now, choices, build, check, sample, release},
        .script = script,
        .slowdown = 1,
        .random = g_rand_new_with_seed(seed),
        .owned = g_ptr_array_new_with_free_func(g_free),
    };
    return scripted;
}

void scripted_lab_free(ScriptedLab *scripted)
{
    ledger_free(scripted->lab.ledger);
    g_rand_free(scripted->random);
    g_ptr_array_unref(scripted->owned);
    g_free(scripted);
}
