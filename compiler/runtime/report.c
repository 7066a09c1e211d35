/* Facts and listings. */
#include "runtime/report.h"

#include "graph/primitives.h"

static const char *origins_of(Arena *arena, const Kernel *kernel)
{
    Text text = {arena};
    Map seen = {arena};
    LIST_EACH (stage, kernel->computed) {
        const char *origin = (*stage)->node->origin;
        if (!origin || ((*stage)->constant && !kernel_last(kernel)->constant) || map_find_text(&seen, origin))
            continue;
        *map_place_text(&seen, origin) = arena;
        text_add(&text, "%s%s", text.length ? ", " : "", origin);
    }
    return text_string(&text);
}

static double product_flops(const Stage *product)
{
    if (primitive_of(product->node->op)->is_ordered)
        return 0;
    Type weight = product->operands[1].type;
    if (product->node->op == OP_ATTENTION)
        return 2 * (double)sym_hint(weight.sizes[2]) *
               (stage_count(product) + (double)sym_hint(type_count(product->operands[0].type)));
    double depth = product->node->op == OP_CONTRACT
                       ? (double)sym_hint(weight.sizes[1])
                       : (double)sym_hint(sym_product(weight.sizes + 1, weight.rank - 1));
    return 2 * depth * stage_count(product);
}

void report_precision(hone_facts *facts, DType dtype)
{
    static const int COARSENESS[DTYPE_COUNT] = {[HONE_F32] = 1, [HONE_F16] = 2, [HONE_BF16] = 3};
    if (COARSENESS[dtype] > COARSENESS[facts->precision])
        facts->precision = dtype;
}

static void add_work(hone_facts *facts, const Compiled *compiled, const Kernel *kernel, bool *counted)
{
    const Lowered *lowered = compiled->lowered;
    LIST_EACH (stage, kernel->computed)
        report_precision(facts, (*stage)->type.dtype);
    for (int i = 0; kernel->product && i < kernel->product->node->operand_count; i++)
        report_precision(facts, kernel->operands[i].type.dtype);
    facts->tf32 |=
        kernel->product && product_may_use_tf32(lowered->device, &lowered->options, kernel->product);
    if (kernel_last(kernel)->constant)
        return;
    LIST_EACH (store, kernel->stores)
        facts->views += store->stage->whole != NULL;
    facts->flops += kernel->product ? product_flops(kernel->product) : 0;
    LIST_EACH (read, kernel->reads) {
        if ((*read)->constant && !counted[(*read)->id])
            facts->bytes += stage_bytes(*read);
        counted[(*read)->id] = true;
    }
}

static void add_memory(Arena *arena, hone_facts *facts, const Program *program)
{
    int64_t *offsets = NEW_ARRAY(arena, int64_t, program->buffers.count);
    int *live = NEW_ARRAY(arena, int, program->buffers.count);
    const BufferRole held[] = {BUFFER_CONSTANT, BUFFER_TEMPORARY, BUFFER_OUTPUT};
    for (int i = 0; i < COUNT_OF(held); i++)
        for (int epoch = 0; epoch <= program->interface.graph->epoch; epoch++)
            facts->peak_bytes += program_place(program, held[i], epoch, NULL, offsets, live);
    LIST_EACH (buffer, program->buffers)
        facts->bytes += (*buffer)->port >= 0 ? stage_bytes((*buffer)->stage) : 0;
}

hone_facts report_facts(Arena *arena, const Compiled *compiled)
{
    const Program *program = &compiled->program;
    hone_kernel *kernels = NEW_ARRAY(arena, hone_kernel, program->steps.count);
    hone_facts facts = {compiled->lowered->key, .kernels = kernels, .precision = HONE_F64};
    int64_t limit = compiled->lowered->options.max_spills;
    LIST_EACH (step, program->steps) {
        const Entry *entry = &(*step)->unit->entries.items[(*step)->entry];
        const Site *site = (*step)->site;
        kernels[facts.kernel_count++] =
            (hone_kernel){entry->name,   origins_of(arena, site->kernel),
                          site->key,     entry->registers,
                          entry->spills, limit != NO_SPILL_LIMIT && entry->spills > limit};
        facts.spills += entry->spills;
    }
    LIST_EACH (choice, compiled->choices)
        facts.planned_choices += (*choice)->planned;
    bool *counted = NEW_ARRAY(arena, bool, compiled->lowered->loops->stages.count);
    LIST_EACH (kernel, compiled->kernels)
        add_work(&facts, compiled, *kernel, counted);
    add_memory(arena, &facts, program);
    Text source = {arena};
    report_source(&source, compiled);
    facts.source_digest = text_digest(arena, text_string(&source), source.length);
    return facts;
}

void report_loops(Text *text, const Compiled *compiled)
{
    LIST_EACH (kernel, compiled->kernels) {
        Describer *describer = describer_create(text->arena);
        describer->by_id = true;
        kernel_describe(describer, compiled->lowered->loops->pool, *kernel);
        text_add(text, "# %s%s\n%s\n", kernel_last(*kernel)->constant ? "at load: " : "",
                 origins_of(text->arena, *kernel), text_string(&describer->text));
    }
}

static const char *why_apart(Arena *arena, const Fusion *fusion, const Kernel *producer,
                             const Kernel *consumer)
{
    const char *reason;
    const Kernel *merged = kernel_merge(arena, fusion, producer, consumer, &reason);
    if (!merged)
        return reason;
    double apart =
        kernel_seconds(arena, producer, &fusion->rates) + kernel_seconds(arena, consumer, &fusion->rates);
    double change = kernel_seconds(arena, merged, &fusion->rates) / apart - 1;
    if (consumer->product && kernel_last(producer)->id < consumer->product->id)
        return "it would be a prologue, which only a measurement can favour";
    if (change >= 0)
        return arena_printf(arena, "their work outside products is estimated to take %.0f%% longer together",
                            100 * change);
    return "it could be, but the plan, max_spills or a limit on a kernel's size keeps them apart";
}

/* A kernel goes by the last launch that it makes. */
typedef struct {
    const Kernel *kernel;
    const char *name;
} Named;

static void report_neighbours(Text *text, const Fusion *fusion, const Kernel *kernel,
                              const Named *const *makers)
{
    Arena *work = arena_create(text->arena);
    Map seen = {work};
    LIST_EACH (read, kernel->reads) {
        const Named *maker = makers[(*read)->id];
        if (!maker || map_find(&seen, &maker, sizeof maker))
            continue;
        *map_place(&seen, &maker, sizeof maker) = work;
        text_add(text, "    not fused with %s: %s\n", maker->name,
                 stage_is_concatenation(*read) && kernel_last(maker->kernel)->id < (*read)->id
                     ? "it reads a concatenation that is written in slices"
                     : why_apart(work, fusion, maker->kernel, kernel));
    }
    arena_destroy(work);
}

void report_fusion(Text *text, const Compiled *compiled)
{
    Arena *arena = text->arena;
    Fusion fusion = compiled->lowered->fusion;
    int stages = fusion.loops->stages.count;
    fusion.is_member = NEW_ARRAY(arena, bool, stages);
    LIST_EACH (kernel, compiled->kernels)
        LIST_EACH (read, (*kernel)->reads)
            fusion.is_member[(*read)->id] = true;
    const Named **makers = NEW_ARRAY(arena, const Named *, stages);
    StepList steps = compiled->program.steps;
    for (int i = 0; i < steps.count; i++) {
        const Launch *launch = steps.items[i];
        if (i + 1 < steps.count && steps.items[i + 1]->site == launch->site)
            continue;
        const Kernel *kernel = launch->site->kernel;
        Named *named = NEW(arena, Named);
        *named = (Named){kernel, arena_printf(arena, "launch %d", i)};
        text_add(text, "%s, %s: %s\n", named->name, launch->unit->entries.items[launch->entry].name,
                 launch->site->summary);
        report_neighbours(text, &fusion, kernel, makers);
        LIST_EACH (store, kernel->stores)
            makers[(store->stage->whole ? store->stage->whole : store->stage)->id] = named;
    }
}

void report_source(Text *text, const Compiled *compiled)
{
    LIST_EACH (unit, compiled->program.units)
        text_add(text, "%s\n", (*unit)->source);
}
