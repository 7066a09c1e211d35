/* A kernel above the limit first tries its next schedules. If all of those spill too, its region tries
 * other partitions. Each takes the first value within the limit, or else the one that spills least. */
#include "runtime/spill_limit.h"

#include <string.h>

#include "codegen/nest.h"

enum { MAX_ALTERNATIVES = 16, BUILT_TOGETHER = 4 };

/* A build costs far more than the rest of compiling. No template's default comes near the usual limit, so
 * that one is checked only for loop forms with enough values to reach it. */
static bool is_checked(const Compiled *compiled, const Launch *launch)
{
    int64_t limit = compiled->lowered->options.max_spills;
    const Nest *nest = launch->site->problem.nest;
    return limit == USUAL_SPILL_LIMIT ? nest && nest->node_count > limit : limit != NO_SPILL_LIMIT;
}

static void build_checked(Arena *arena, Compiled *const *programs, int count)
{
    LIST(Unit *) units = {0};
    LIST(Arena *) owners = {0};
    for (int i = 0; i < count; i++) {
        LIST_EACH (step, programs[i]->program.steps) {
            if (is_checked(programs[i], *step)) {
                LIST_PUSH(arena, units, (*step)->unit);
                LIST_PUSH(arena, owners, programs[i]->arena);
            }
        }
    }
    Device *device = (Device *)programs[0]->lowered->device;
    if (units.count)
        device->backend->build(device, units.items, owners.items, units.count);
}

/* A region is not split over a schedule that the plan set, nor over a product, which would keep its spills.
 */
static bool governs(const Compiled *compiled, const Choice *choice, const Site *site)
{
    if (choice->site)
        return strcmp(choice->site->key, site->key) == 0;
    return !site->kernel->product && !plan_get(&compiled->plan, site->key) &&
           region_place(choice->region, kernel_last(site->kernel)) >= 0;
}

/* In any one checked kernel that the choice governs. */
static int most_spills(const Compiled *compiled, const Choice *choice)
{
    int most = 0;
    LIST_EACH (each, compiled->program.steps) {
        const Launch *launch = *each;
        if (is_checked(compiled, launch) && governs(compiled, choice, launch->site))
            most = MAX(most,
                       launch->unit->failure ? INT32_MAX : launch->unit->entries.items[launch->entry].spills);
    }
    return most;
}

/* Returns NULL if none spills less than the value in force. */
static const char *find_alternative(Arena *arena, const Compiled *compiled, const Choice *choice, int least)
{
    int64_t limit = compiled->lowered->options.max_spills;
    StringList values = compile_candidates(arena, compiled, choice);
    const char *best = NULL;
    int tried = MIN(values.count, MAX_ALTERNATIVES);
    for (int first = 0; first < tried && least > limit; first += BUILT_TOGETHER) {
        Compiled *pieces[BUILT_TOGETHER];
        int count = MIN(BUILT_TOGETHER, tried - first);
        for (int i = 0; i < count; i++)
            pieces[i] = compile_piece(arena, compiled, choice, values.items[first + i], &compiled->amended);
        build_checked(arena, pieces, count);
        for (int i = 0; i < count && least > limit; i++) {
            int spills = most_spills(pieces[i], choice);
            best = spills < least ? values.items[first + i] : best;
            least = MIN(least, spills);
        }
    }
    return best;
}

static bool is_over_limit(const Compiled *compiled)
{
    LIST_EACH (step, compiled->program.steps)
        if (is_checked(compiled, *step) &&
            (*step)->unit->entries.items[(*step)->entry].spills > compiled->lowered->options.max_spills)
            return true;
    return false;
}

/* Adds to `amended` for the tier's choices that have not been looked at. Returns whether any changes. */
static bool amend(Compiled *compiled, hone_tier tier, Plan *amended)
{
    Arena *work = arena_create(compiled->arena);
    build_checked(work, &compiled, 1);
    bool changed = false, over = is_over_limit(compiled);
    for (int i = 0; over && i < compiled->choices.count; i++) {
        const Choice *choice = compiled->choices.items[i];
        if (choice->shown.tier != tier || choice->planned || plan_get(amended, choice->shown.key))
            continue;
        int spills = most_spills(compiled, choice);
        if (spills <= compiled->lowered->options.max_spills)
            continue;
        const char *value = find_alternative(work, compiled, choice, spills);
        plan_set(amended, choice->shown.key, value ? value : choice->shown.value);
        changed |= value != NULL;
    }
    arena_destroy(work);
    return changed;
}

Compiled *spill_limit_compile_whole(Arena *arena, const Lowered *lowered, const Plan *plan)
{
    const hone_tier rounds[] = {HONE_TIER_KERNEL, HONE_TIER_REGION, HONE_TIER_KERNEL};
    Plan amended = plan_create(arena);
    Compiled *compiled = compile_whole(arena, lowered, plan, &amended);
    for (int i = 0; i < COUNT_OF(rounds); i++)
        if (amend(compiled, rounds[i], &amended))
            compiled = compile_whole(arena, lowered, plan, &amended);
    compiled->amended = amended;
    return compiled;
}

Compiled *spill_limit_compile_piece(Arena *arena, const Compiled *whole, const Choice *choice,
                                    const char *value)
{
    Plan amended = plan_copy(arena, &whole->amended);
    Compiled *piece = compile_piece(arena, whole, choice, value, &amended);
    return choice->region && amend(piece, HONE_TIER_KERNEL, &amended)
               ? compile_piece(arena, whole, choice, value, &amended)
               : piece;
}
