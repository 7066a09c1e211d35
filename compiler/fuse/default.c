/* Default fusion, in three sweeps. The first inlines what is plainly cheaper to recompute than to store.
 * The second merges each remaining stage with its producers, wherever the estimate falls, and the third
 * merges independent siblings likewise. Each step looks at a bounded number of stages. */
#include "fuse/default.h"

#include <assert.h>

#include "fuse/siblings.h"

enum {
    MAX_INLINED_NODES = 96, /* keeps expressions, and the time to form them, small */
    MAX_KERNEL_STAGES = 256,
    MAX_MASKED_PARTS = 128, /* each is a pointer among the kernel's arguments */
    MAX_SIBLING_STORES = 8,
};

/* Siblings that share nothing save only a launch, and must gain enough to pay for their extra streams. */
static const double SIBLING_GAIN = 0.03;

/* A stage's body with its inlined producers. Shared producers count more than once. */
typedef struct {
    int nodes, operations, reads;
    double cost;  /* of the arithmetic for one element */
    double bytes; /* of the arrays that it reads */
    bool reduces;
    const Stage *product; /* the product whose epilogue it is, if any */
} Summary;

typedef struct {
    Arena *arena;
    Fusion *fusion;
    Summary *summaries;
    double *evaluations; /* by stage: how many of its elements its users load, in all */
    bool *in_slices;     /* by stage: it is a concatenation whose parts are stored */
    const Kernel **kernel_of;
} Fuser;

static bool is_dead(const Stage *stage)
{
    return !stage->exposed && stage->users.count == 0;
}

static void count_evaluations(Fuser *fuser, const Stage *stage, ExprList nodes)
{
    double trips = stage_reduces(stage) ? expr_trips(stage->body) : 1;
    LIST_EACH (node, nodes)
        if ((*node)->kind == EXPR_LOAD)
            fuser->evaluations[(*node)->stage->id] += stage_count(stage) * trips;
}

/* Only one product can host a stage, so the epilogues of all but the latest end before it. */
static const Stage *choose_host(Fuser *fuser, const Stage *stage)
{
    const Stage *host = NULL;
    LIST_EACH (read, stage->reads) {
        const Stage *product = fuser->summaries[(*read)->id].product;
        if (product && (!host || product->id > host->id))
            host = product;
    }
    LIST_EACH (read, stage->reads) {
        Summary *summary = &fuser->summaries[(*read)->id];
        if (summary->product && summary->product != host)
            fuser->fusion->is_member[(*read)->id] = true;
    }
    return host;
}

static Summary summarize(Fuser *fuser, const Stage *stage, ExprList nodes)
{
    Summary summary = {.nodes = nodes.count, .product = choose_host(fuser, stage)};
    LIST_EACH (each, nodes) {
        const Expr *node = *each;
        summary.reduces |= node->kind == EXPR_REDUCE;
        bool moves = node->op == SCALAR_SELECT || (node->op == SCALAR_AND && node->dtype == HONE_BOOL);
        if (node->kind == EXPR_MAP) {
            summary.operations++;
            summary.cost += moves ? 0 : scalar_info((ScalarOp)node->op)->cost;
        } else if (node->kind == EXPR_LOAD && fuser->fusion->is_member[node->stage->id]) {
            summary.reads++;
            summary.bytes += stage_bytes(node->stage);
        } else if (node->kind == EXPR_LOAD) {
            const Summary *inlined = &fuser->summaries[node->stage->id];
            summary.nodes += inlined->nodes;
            summary.operations += inlined->operations;
            summary.reads += inlined->reads;
            summary.cost += inlined->cost;
            summary.bytes += inlined->bytes;
        }
    }
    return summary;
}

/* Whether the stage's one user could go on with the same epilogue. */
static bool continues_epilogue(const Fuser *fuser, const Stage *stage)
{
    const Stage *user = stage->users.count == 1 ? stage->users.items[0] : NULL;
    return user && user->kind == STAGE_COMPUTED && user->constant == stage->constant &&
           type_count(user->type) == type_count(stage->type) &&
           fuser->evaluations[stage->id] == stage_count(stage);
}

/* Slices save a copy of each part that a kernel would have stored only to be concatenated. A mask lets
 * the whole be inlined, or be one kernel. */
static bool prefers_slices(const Fuser *fuser, const Stage *whole, const bool *is_stored_anyway)
{
    if (fuser->fusion->options->force_pointwise_cat != CAT_EITHER)
        return fuser->fusion->options->force_pointwise_cat == CAT_IN_SLICES;
    double saved = 0;
    LIST_EACH (part, whole->reads)
        saved += is_stored_anyway[(*part)->id] ? stage_count(*part) : 0;
    return 2 * saved >= stage_count(whole) || whole->reads.count > MAX_MASKED_PARTS;
}

static void choose_concatenations(Fuser *fuser)
{
    const Loops *loops = fuser->fusion->loops;
    bool *is_stored_anyway = NEW_ARRAY(fuser->arena, bool, loops->stages.count);
    LIST_EACH (each, loops->stages) {
        const Stage *stage = *each;
        is_stored_anyway[stage->id] = stage->kind == STAGE_PRODUCT || stage_reduces(stage);
        LIST_EACH (read, stage->reads)
            is_stored_anyway[stage->id] |= is_stored_anyway[(*read)->id] && continues_epilogue(fuser, *read);
        fuser->in_slices[stage->id] = stage_is_concatenation(stage) && !stage->constant &&
                                      prefers_slices(fuser, stage, is_stored_anyway);
    }
}

static bool is_masked_part(const Fuser *fuser, const Stage *stage)
{
    return stage->whole && !fuser->in_slices[stage->whole->id];
}

/* Whether the stage may be left to an epilogue that ends after it. */
static bool passes_epilogue_on(const Fuser *fuser, const Stage *stage)
{
    return continues_epilogue(fuser, stage) && !is_masked_part(fuser, stage->users.items[0]);
}

static bool worth_inlining(const Fuser *fuser, const Stage *stage, const Summary *summary)
{
    if (stage->whole)
        return is_masked_part(fuser, stage);
    if (stage_must_be_member(stage) || fuser->in_slices[stage->id] || summary->reduces ||
        summary->nodes > MAX_INLINED_NODES)
        return false;
    if (summary->product)
        return passes_epilogue_on(fuser, stage);
    LIST_EACH (user, stage->users) {
        if ((*user)->kind == STAGE_PRODUCT && !stage->constant) /* it would be staged, so stored, anyway */
            return false;
        if ((*user)->kind == STAGE_COMPUTED && stage->constant && !(*user)->constant && summary->reads)
            return false; /* it would be computed in every call */
    }
    if (fuser->fusion->is_costly[stage->id])
        return false;
    double repeats = fuser->evaluations[stage->id] / MAX(stage_count(stage), 1);
    const Rates *rates = &fuser->fusion->rates;
    double recomputing = summary->cost * (repeats - 1) / rates->operations_per_second;
    double writing_and_reading = 2 * dtype_bytes(stage->type.dtype) / rates->bytes_per_second;
    return repeats <= 1 ||
           (recomputing <= writing_and_reading && summary->bytes <= 1.25 * stage_bytes(stage));
}

static void choose_members(Fuser *fuser)
{
    const Loops *loops = fuser->fusion->loops;
    ExprList *nodes = NEW_ARRAY(fuser->arena, ExprList, loops->stages.count);
    LIST_EACH (stage, loops->stages) {
        if ((*stage)->body && !is_dead(*stage)) {
            nodes[(*stage)->id] = expr_collect(fuser->arena, &(*stage)->body, 1);
            count_evaluations(fuser, *stage, nodes[(*stage)->id]);
        }
    }
    choose_concatenations(fuser);
    const Options *options = fuser->fusion->options;
    LIST_EACH (each, loops->stages) {
        const Stage *stage = *each;
        Summary *summary = &fuser->summaries[stage->id];
        bool member = !is_dead(stage) || stage->kind == STAGE_INPUT;
        if (member && stage->kind == STAGE_COMPUTED) {
            *summary = summarize(fuser, stage, nodes[stage->id]);
            fuser->fusion->is_costly[stage->id] =
                stage->users.count > 1 && (summary->reads > options->realize_reads_threshold ||
                                           summary->operations > options->realize_opcount_threshold);
            member = !worth_inlining(fuser, stage, summary);
        }
        if (member)
            summary->product =
                stage->kind == STAGE_PRODUCT && passes_epilogue_on(fuser, stage) ? stage : NULL;
        fuser->fusion->is_member[stage->id] = member;
    }
}

/* Makes `kernel` the home of its members. Those of `offered` that it does not store become inlined. */
static void adopt(Fuser *fuser, const Kernel *kernel, StageList offered)
{
    LIST_EACH (stage, offered) {
        fuser->fusion->is_member[(*stage)->id] = false;
        fuser->kernel_of[(*stage)->id] = NULL;
    }
    LIST_EACH (stage, kernel->members) {
        fuser->fusion->is_member[(*stage)->id] = true;
        fuser->kernel_of[(*stage)->id] = kernel;
    }
}

/* `gain` is the share of their time that merging must save. */
static bool try_merge(Fuser *fuser, const Kernel *a, const Kernel *b, double gain)
{
    if ((a->product && b->product) || a->computed.count + b->computed.count > MAX_KERNEL_STAGES)
        return false;
    /* A producer merged ahead of a product would be its prologue, which is no gain by default. */
    if (b->product && kernel_last(a)->id < b->product->id)
        return false;
    Arena *trial = arena_create(fuser->arena);
    const Rates *rates = &fuser->fusion->rates;
    const char *reason;
    const Kernel *merged = kernel_merge(trial, fuser->fusion, a, b, &reason);
    if (!merged || kernel_seconds(trial, merged, rates) >=
                       (1 - gain) * (kernel_seconds(trial, a, rates) + kernel_seconds(trial, b, rates))) {
        arena_destroy(trial);
        return false;
    }
    adopt(fuser, merged, a->members);
    adopt(fuser, merged, b->members);
    return true;
}

/* The latest stage before `bound` that the kernel reads from another kernel. */
static const Stage *latest_producer(const Fuser *fuser, const Kernel *kernel, int bound)
{
    const Stage *latest = NULL;
    LIST_EACH (read, kernel->reads)
        if ((*read)->id < bound && fuser->kernel_of[(*read)->id] && (!latest || (*read)->id > latest->id))
            latest = *read;
    return latest;
}

static void place_stage(Fuser *fuser, const Stage *stage)
{
    StageList alone = {&stage, 1, 1};
    const char *reason;
    const Kernel *kernel = kernel_form(fuser->arena, fuser->fusion, alone, &reason);
    assert(kernel && "a stage alone is always a kernel");
    adopt(fuser, kernel, alone);
    for (const Stage *producer = stage; (producer = latest_producer(fuser, kernel, producer->id));)
        if (try_merge(fuser, fuser->kernel_of[producer->id], kernel, 0))
            kernel = fuser->kernel_of[stage->id];
}

static KernelList list_kernels(const Fuser *fuser)
{
    KernelList kernels = {0};
    for (int id = 0; id < fuser->fusion->loops->stages.count; id++)
        if (fuser->kernel_of[id] && kernel_last(fuser->kernel_of[id])->id == id)
            LIST_PUSH(fuser->arena, kernels, fuser->kernel_of[id]);
    return kernels;
}

static void merge_siblings(Fuser *fuser)
{
    Map offered = {fuser->arena};
    KernelList kernels = list_kernels(fuser);
    LIST_EACH (kernel, kernels) {
        const Kernel *sibling = siblings_offer(&offered, *kernel);
        sibling =
            sibling ? fuser->kernel_of[kernel_last(sibling)->id] : NULL; /* with those that it has joined */
        if (sibling && sibling->stores.count + (*kernel)->stores.count <= MAX_SIBLING_STORES)
            try_merge(fuser, sibling, *kernel, SIBLING_GAIN);
    }
}

KernelList fuse_by_default(Arena *arena, Fusion *fusion)
{
    const Loops *loops = fusion->loops;
    int count = loops->stages.count;
    fusion->is_member = NEW_ARRAY(arena, bool, count);
    fusion->is_costly = NEW_ARRAY(arena, bool, count);
    Fuser fuser = {arena,
                   fusion,
                   NEW_ARRAY(arena, Summary, count),
                   NEW_ARRAY(arena, double, count),
                   NEW_ARRAY(arena, bool, count),
                   NEW_ARRAY(arena, const Kernel *, count)};
    choose_members(&fuser);
    LIST_EACH (each, loops->stages) {
        const Stage *stage = *each;
        if (fusion->is_member[stage->id] && !fuser.in_slices[stage->id] &&
            (stage->body || stage->kind == STAGE_PRODUCT))
            place_stage(&fuser, stage);
    }
    merge_siblings(&fuser);
    return list_kernels(&fuser);
}
