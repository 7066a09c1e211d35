/* One schedule of one kernel becomes a unit and its launches. */
#include "codegen/instance.h"

#include <assert.h>
#include <string.h>

typedef struct {
    StageList loads, stores;
    Stage *scratch;
    bool dynamic;
} Use;

struct Instance {
    Generator *generator;
    const Site *site, *owner; /* a preparation's launches count as its owner's */
    const Template *template;
    Source source;
    LIST(Use) uses;
    LIST(const char *) entries;
    LIST(int) launches; /* its own, among the generator's */
};

Arena *instance_arena(Instance *instance)
{
    return instance->source.arena;
}

Generator *instance_generator(Instance *instance)
{
    return instance->generator;
}

Source *instance_source(Instance *instance)
{
    return &instance->source;
}

void instance_define_text(Instance *instance, const char *name, const char *text)
{
    text_add(&instance->source.body, "#define %s %s\n", name, text);
}

void instance_define(Instance *instance, const char *name, Sym value)
{
    const char *text = print_index(printer_create(&instance->source, 1), value);
    bool plain = sym_is_const(value) && sym_value(value) >= 0;
    instance_define_text(instance, name, plain ? text : arena_printf(instance->source.arena, "(%s)", text));
}

void instance_define_int(Instance *instance, const char *name, int64_t value)
{
    instance_define(instance, name, sym_const(value));
}

void instance_define_all(Instance *instance, const NamedInt *constants, int count)
{
    for (int i = 0; i < count; i++)
        instance_define_int(instance, constants[i].name, constants[i].value);
}

/* ---- What launches touch ---- */

static Uses add_use(Instance *instance, Use use)
{
    assert(instance->uses.count < 32);
    LIST_PUSH(instance->source.arena, instance->uses, use);
    return (Uses)1 << (instance->uses.count - 1);
}

Uses instance_use(Instance *instance, const Access *access)
{
    Arena *arena = instance->source.arena;
    Use use = {.dynamic = access->dynamic};
    for (int i = 0; i < access->roots.count; i++) {
        const Expr *root = access->roots.items[i];
        use.dynamic |= root->dynamic;
        if (access->is_result && i % 2 == 0) {
            LIST_PUSH(arena, use.stores, root->stage);
            continue;
        }
        ExprList nodes = expr_collect(arena, &root, 1);
        LIST_EACH (node, nodes)
            if ((*node)->stage)
                LIST_PUSH(arena, use.loads, (*node)->stage);
    }
    return add_use(instance, use);
}

Uses instance_scratch(Instance *instance, const char *name, DType dtype, Sym count)
{
    Arena *arena = instance->generator->arena;
    Stage *stage = NEW(arena, Stage);
    *stage = (Stage){STAGE_SCRATCH, -1, {dtype, 1, COPY_ARRAY(arena, &count, 1)}};
    stage_set_order(arena, stage, NULL);
    source_pointer(&instance->source, stage, true, name);
    return add_use(instance, (Use){.scratch = stage, .dynamic = !sym_is_const(count)});
}

static void add_stages(Arena *arena, StageList *to, StageList stages)
{
    LIST_EACH (stage, stages)
        LIST_PUSH(arena, *to, *stage);
}

static bool all_constant(StageList stages)
{
    LIST_EACH (stage, stages)
        if (!(*stage)->constant)
            return false;
    return true;
}

static void add_launch(Instance *instance, const char *entry, const Geometry *geometry, Launch launch)
{
    Generator *generator = instance->generator;
    while (launch.entry < instance->entries.count &&
           strcmp(instance->entries.items[launch.entry], entry) != 0)
        launch.entry++;
    if (launch.entry == instance->entries.count)
        LIST_PUSH(instance->source.arena, instance->entries,
                  arena_printf(instance->source.arena, "%s", entry));
    launch.geometry = *geometry;
    launch.geometry.tensor_maps =
        COPY_ARRAY(generator->arena, geometry->tensor_maps, geometry->tensor_map_count);
    launch.site = instance->owner;
    launch.at_load |=
        kernel_last(instance->site->kernel)->constant || kernel_last(instance->owner->kernel)->constant;
    LIST_PUSH(instance->source.arena, instance->launches, generator->launches.count);
    LIST_PUSH(generator->arena, generator->launches, launch);
}

void instance_launch(Instance *instance, const char *entry, const Geometry *geometry, Uses reads, Uses writes)
{
    Arena *arena = instance->generator->arena;
    Launch launch = {.at_load = sym_is_const(geometry->tasks)};
    for (int i = 0; i < instance->uses.count; i++) {
        const Use *use = &instance->uses.items[i];
        if (!((reads | writes) >> i & 1))
            continue;
        add_stages(arena, &launch.reads, use->loads);
        add_stages(arena, &launch.writes, use->stores);
        if (use->scratch && writes >> i & 1)
            LIST_PUSH(arena, launch.writes, use->scratch);
        else if (use->scratch)
            LIST_PUSH(arena, launch.reads, use->scratch);
        launch.at_load &= !use->dynamic && !use->stores.count;
    }
    launch.at_load &= all_constant(launch.reads);
    for (int i = 0; i < instance->uses.count; i++)
        if (instance->uses.items[i].scratch && writes >> i & 1)
            instance->uses.items[i].scratch->constant = launch.at_load;
    add_launch(instance, entry, geometry, launch);
}

void instance_launch_loops(Instance *instance, const Geometry *geometry)
{
    Launch launch = {0};
    LIST_EACH (pointer, instance->source.pointers) {
        if (pointer->written)
            LIST_PUSH(instance->generator->arena, launch.writes, pointer->stage);
        else
            LIST_PUSH(instance->generator->arena, launch.reads, pointer->stage);
    }
    add_launch(instance, instance->template->name, geometry, launch);
}

/* ---- The unit ---- */

static const char *unit_text(const Instance *instance, const char *tag, const char *schedule)
{
    const Source *source = &instance->source;
    const Template *template = instance->template;
    Text text = {source->arena};
    text_add(&text, "/* %s */\n", schedule);
    if (template->file) {
        text_add(&text, "%s#define ENTRY(name) name##_%s\n", source_header(source, "Args"), tag);
        text_add(&text, "%s\n#include \"%s\"\n", text_string(&source->body), template->file);
    } else {
        const char *args = arena_printf(source->arena, "Args_%s", tag);
        text_add(&text, "%s#define ARGS %s\n#define KERNEL %s_%s\n", source_header(source, args), args,
                 template->name, tag);
        text_add(&text, "%s#undef ARGS\n#undef KERNEL\n", text_string(&source->body));
    }
    return text_string(&text);
}

static Unit *find_unit(Instance *instance, const char *schedule)
{
    Generator *generator = instance->generator;
    const char *tag = source_tag(&instance->source, schedule), *text = unit_text(instance, tag, schedule);
    void **place = map_place_text(&generator->units_by_source, text);
    if (!*place) {
        Unit *unit = NEW(generator->arena, Unit);
        unit->source = arena_printf(generator->arena, "%s", text);
        unit->batchable = !instance->template->file;
        LIST_EACH (entry, instance->entries)
            LIST_PUSH(generator->arena, unit->entries,
                      (Entry){arena_printf(generator->arena, "%s_%s", *entry, tag)});
        LIST_PUSH(generator->arena, generator->units, unit);
        *place = unit;
    }
    return *place;
}

static bool lists(StageList stages, const Stage *stage)
{
    LIST_EACH (each, stages)
        if (*each == stage)
            return true;
    return false;
}

static void generate(Generator *generator, const Site *site, const Site *owner, const Schedule *schedule)
{
    Arena *work = arena_create(generator->arena);
    Instance instance = {generator,
                         site,
                         owner,
                         schedule->template,
                         {work, &generator->device->machine, generator->pool, {work}}};
    LIST_EACH (kernel, site->preparations)
        instance_prepare(&instance, *kernel);
    schedule->template->instantiate(&instance, &site->problem, schedule->values);
    Unit *unit = find_unit(&instance, schedule_string(work, schedule));
    const Source *source = &instance.source;
    LIST_EACH (index, instance.launches) {
        Launch *launch = &generator->launches.items[*index];
        launch->unit = unit;
        launch->sizes = COPY_ARRAY(generator->arena, source->sizes.items, source->sizes.count);
        launch->size_count = source->sizes.count;
        LIST_EACH (pointer, source->pointers) {
            bool used = lists(launch->reads, pointer->stage) || lists(launch->writes, pointer->stage);
            LIST_PUSH(generator->arena, launch->pointers, used ? pointer->stage : NULL);
        }
    }
    arena_destroy(work);
}

void instance_prepare(Instance *instance, const Kernel *kernel)
{
    Site *site = site_create(instance->generator, kernel);
    if (site->problem.nest->stores.count)
        generate(instance->generator, site, instance->owner,
                 site_schedules(instance->source.arena, site).items);
}

void site_generate(Generator *generator, const Site *site, const Schedule *schedule)
{
    generate(generator, site, site, schedule);
}
