/* The ledger of trials. */
#include "measure/trial.h"

#include <math.h>

static const char *const outcome_names[OUTCOME_COUNT] = {
    [OUTCOME_PENDING] = "pending", [OUTCOME_OK] = "ok",           [OUTCOME_SPILLED] = "spilled",
    [OUTCOME_WRONG] = "wrong",     [OUTCOME_CRASHED] = "crashed", [OUTCOME_TIMED_OUT] = "timed_out",
    [OUTCOME_FAILED] = "failed",
};

const char *outcome_name(Outcome outcome)
{
    return outcome_names[outcome];
}

Outcome outcome_named(const char *name)
{
    Outcome outcome = OUTCOME_COUNT - 1;
    while (outcome > OUTCOME_PENDING && strcmp(name, outcome_names[outcome]) != 0)
        outcome--;
    return outcome;
}

static void trial_free(void *object)
{
    Trial *trial = object;
    g_array_unref(trial->kernels);
    g_array_unref(trial->samples);
    g_array_unref(trial->counters);
    g_free(trial);
}

Ledger *ledger_create(void)
{
    Ledger *ledger = g_new0(Ledger, 1);
    ledger->trials = g_ptr_array_new_with_free_func(trial_free);
    ledger->strings = g_string_chunk_new(1 << 14);
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    if (!ledger)
        return;
    g_ptr_array_unref(ledger->trials);
    g_string_chunk_free(ledger->strings);
    g_free(ledger);
}

const char *ledger_text(Ledger *ledger, const char *text)
{
    return text ? g_string_chunk_insert_const(ledger->strings, text) : NULL;
}

Trial *ledger_add(Ledger *ledger, const char *plan, const char *choice, const char *value)
{
    Trial *trial = g_new(Trial, 1);
    *trial = (Trial){
        .id = (int)ledger->trials->len,
        .plan = ledger_text(ledger, plan),
        .choice = ledger_text(ledger, choice),
        .value = ledger_text(ledger, value),
        .registers = -1,
        .accuracy = {NAN, NAN},
        .median_us = NAN,
        .relative = NAN,
        .started = NAN,
        .kernels = g_array_new(false, false, sizeof(KernelRow)),
        .samples = g_array_new(false, false, sizeof(SampleRow)),
        .counters = g_array_new(false, false, sizeof(CounterRow)),
    };
    g_ptr_array_add(ledger->trials, trial);
    return trial;
}

hone_trial_counts ledger_count(const Ledger *ledger)
{
    int counts[OUTCOME_COUNT] = {0}, reused = 0;
    for (guint i = 0; i < ledger->trials->len; i++) {
        const Trial *trial = ledger->trials->pdata[i];
        if (trial->reused)
            reused++;
        else if (trial->outcome != OUTCOME_OK || trial->samples->len > 0)
            counts[trial->outcome]++;
    }
    return (hone_trial_counts){
        .measured = counts[OUTCOME_OK],
        .reused = reused,
        .spilled = counts[OUTCOME_SPILLED],
        .wrong = counts[OUTCOME_WRONG],
        .crashed = counts[OUTCOME_CRASHED],
        .timed_out = counts[OUTCOME_TIMED_OUT],
        .failed = counts[OUTCOME_FAILED],
    };
}

void trial_reject(Ledger *ledger, Trial *trial, Outcome outcome, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    trial->outcome = outcome;
    trial->message = ledger_text(ledger, message);
}

void trial_reject_for_spills(Ledger *ledger, Trial *trial, int limit)
{
    trial_reject(ledger, trial, OUTCOME_SPILLED, "a kernel has %d spills; the limit is %d", trial->spills,
                 limit);
}
