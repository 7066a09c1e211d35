/* Collecting a unit's arguments, and writing its header. */
#include "codegen/source.h"

#include "codegen/printer.h"

int source_pointer(Source *source, const Stage *stage, bool written, const char *name)
{
    int place = 0;
    while (place < source->pointers.count && source->pointers.items[place].stage != stage)
        place++;
    if (place == source->pointers.count) {
        name = name ? name : arena_printf(source->arena, "%s%d", written ? "out" : "in", place);
        LIST_PUSH(source->arena, source->pointers, (Pointer){stage, name});
        source_note_index(source, type_count(stage->type));
    }
    source->pointers.items[place].written |= written;
    return place;
}

const char *source_size(Source *source, Sym size)
{
    int number = sym_leaf(size).number, place = 0;
    while (place < source->sizes.count && source->sizes.items[place] != number)
        place++;
    if (place == source->sizes.count)
        LIST_PUSH(source->arena, source->sizes, number);
    return arena_printf(source->arena, "(idx)args->size%d", place);
}

void source_note_index(Source *source, Sym index)
{
    int64_t magnitude = sym_magnitude(index);
    source->magnitude = MAX(source->magnitude, magnitude);
}

const char *source_header(const Source *source, const char *struct_name)
{
    Text text = {source->arena};
    /* Half the range is left for what a loop or a template's last tile adds to an index. */
    if (source_is_cuda(source) && source->magnitude <= INT32_MAX / 2)
        text_line(&text, "#define NARROW_INDEX");
    text_line(&text, "#include \"%s\"\n", source_is_cuda(source) ? "cuda/vector.cuh" : "cpu/vector.h");
    text_line(&text, "typedef struct {");
    LIST_EACH (pointer, source->pointers)
        text_line(&text, "%s%s *%s;", pointer->written ? "" : "const ",
                  storage_name(pointer->stage->type.dtype), pointer->name);
    for (int i = 0; i < source->sizes.count; i++)
        text_line(&text, "i64 size%d;", i);
    text_line(&text, "} %s;\n", struct_name);
    return text_string(&text);
}

const char *source_tag(const Source *source, const char *salt)
{
    Text all = {source->arena};
    text_add(&all, "%s%s%s", salt, source_header(source, "Args"), text_string(&source->body));
    return arena_printf(source->arena, "%.12s", text_digest(source->arena, all.data, all.length));
}
