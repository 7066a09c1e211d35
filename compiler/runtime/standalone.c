/* See standalone.h. A program is its unit, a description of the launch, and the device's file that times it.
 */
#include "runtime/standalone.h"

#include <inttypes.h>
#include <string.h>

static const KernelFile *included_by(const char *line, size_t length)
{
    static const char DIRECTIVE[] = "#include \"";
    const size_t start = sizeof DIRECTIVE - 1;
    int count;
    const KernelFile *files = kernel_files(&count);
    for (int i = 0; i < count && strncmp(line, DIRECTIVE, start) == 0; i++)
        if (length == start + strlen(files[i].path) + 1 &&
            strncmp(line + start, files[i].path, length - start - 1) == 0)
            return &files[i];
    return NULL;
}

/* Puts the files of kernels/ in the place of the lines that include them. */
static void add_expanded(Text *text, const char *source)
{
    while (*source) {
        size_t length = strcspn(source, "\n");
        const KernelFile *file = included_by(source, length);
        if (file)
            add_expanded(text, file->text);
        else
            text_add(text, "%.*s\n", (int)length, source);
        source += length + (source[length] != 0);
    }
}

static void add_arguments(Text *text, const Program *program, const Launch *launch)
{
    Syms sizes = sym_pool_sizes(program->interface.graph->pool);
    text_add(text, "#define LAUNCH_POINTERS %d\n", launch->pointers.count);
    text_add(text, "/* The bytes behind each pointer, and then the sizes. */\n#define LAUNCH_ARGUMENTS");
    LIST_EACH (stage, launch->pointers)
        text_add(text, " %" PRId64 ",", *stage ? sym_hint(program_buffer(program, *stage)->bytes) : 0);
    for (int i = 0; i < launch->size_count; i++)
        text_add(text, " %" PRId64 ",", sym_hint(sizes.items[launch->sizes[i]]));
    text_add(text, "\n");
}

static void add_tensor_map(Text *text, const TensorMap *map)
{
    int width = dtype_bytes(map->dtype);
    text_add(text, " {%d, %" PRId64 ", %d, %d, %d, %d, {", map->pointer, sym_hint(map->offset) * width, width,
             map->tf32, map->swizzle_bytes, map->rank);
    for (int axis = 0; axis < map->rank; axis++)
        text_add(text, "{%" PRId64 ", %" PRId64 ", %d, %d},", sym_hint(map->sizes[axis]),
                 axis ? sym_hint(map->strides[axis]) * width : width, map->box[axis],
                 MAX(map->steps[axis], 1));
    text_add(text, "}},");
}

static void add_geometry(Text *text, const Geometry *geometry, bool cuda)
{
    text_add(text, "#define LAUNCH_TASKS %" PRId64 "\n#define LAUNCH_SCRATCH %" PRId64 "\n",
             sym_hint(geometry->tasks), geometry->scratch_bytes ? sym_hint(geometry->scratch_bytes) : 0);
    if (!cuda)
        return;
    text_add(text, "#define LAUNCH_THREADS %d\n#define LAUNCH_CLUSTER %d\n#define LAUNCH_MAPS",
             geometry->threads, geometry->cluster);
    for (int i = 0; i < geometry->tensor_map_count; i++)
        add_tensor_map(text, &geometry->tensor_maps[i]);
    text_add(text, "\n");
}

static const char *compiler_command(Arena *arena, const Machine *machine)
{
    const char *architecture = machine->info.architecture;
    if (machine->info.device == HONE_CUDA)
        return arena_printf(
            arena,
            "nvcc -x cu -std=c++17 --fmad=false -diag-suppress=177,550 -gencode arch=compute%s,code=%s",
            strchr(architecture, '_'), architecture);
    const char *level = machine->lanes == 16  ? " -march=x86-64-v4"
                        : machine->lanes == 8 ? " -march=x86-64-v3"
                                              : "";
    return arena_printf(arena,
                        "cc -x c -O2%s%s -ffp-contract=off -fno-math-errno -fno-trapping-math -Wno-psabi",
                        level, machine->bf16_dot ? " -mavx512bf16" : "");
}

void standalone_print(Text *text, const Compiled *compiled)
{
    const Machine *machine = &compiled->lowered->device->machine;
    const Program *program = &compiled->program;
    bool cuda = machine->info.device == HONE_CUDA;
    text_add(text,
             "/* A program for each of a call's %d launches, which times it on zeros. To build the first:\n",
             program->steps.count);
    text_add(text, " *     %s -DLAUNCH=0 FILE -lm */\n", compiler_command(text->arena, machine));
    for (int i = 0; i < program->steps.count; i++) {
        const Launch *launch = program->steps.items[i];
        const char *name = launch->unit->entries.items[launch->entry].name;
        text_add(text, "\n#if LAUNCH == %d /* %s */\n", i, launch->site->summary);
        add_expanded(text, launch->unit->source);
        text_add(text, "\n#define LAUNCH_FUNCTION %s\n#define LAUNCH_NAME \"%s\"\n", name, name);
        add_arguments(text, program, launch);
        add_geometry(text, &launch->geometry, cuda);
        add_expanded(text, cuda ? "#include \"cuda/standalone.cuh\"" : "#include \"cpu/standalone.h\"");
        text_add(text, "#endif\n");
    }
}
