/* See siblings.h. */
#include "fuse/siblings.h"

const char *siblings_likeness(Arena *arena, const Stage *stage)
{
    Text text = {arena};
    for (int i = 0; i < stage->type.rank; i++)
        text_add(&text, "%s by %s, ", sym_string(arena, stage->type.sizes[i]),
                 sym_string(arena, stage->strides[i]));
    if (stage_reduces(stage)) {
        text_add(&text, "%.0f over", expr_trips(stage->body));
        LIST_EACH (axis, stage->node->at.axes)
            text_add(&text, " %s", sym_string(arena, *axis));
    }
    return text_string(&text);
}

static const char *kernel_likeness(Arena *arena, const Kernel *kernel)
{
    const char *own = siblings_likeness(arena, kernel_last(kernel));
    LIST_EACH (stage, kernel->computed)
        if (stage_reduces(*stage))
            return arena_printf(arena, "%s after %s", own, siblings_likeness(arena, *stage));
    return own;
}

const Kernel *siblings_offer(Map *offered, const Kernel *kernel)
{
    const Stage *last = kernel_last(kernel);
    /* Load-time kernels stay apart, since equal ones are compiled only once. */
    if (kernel->product || last->constant)
        return NULL;
    void **place = map_place_text(offered, kernel_likeness(offered->arena, kernel));
    const Kernel *earlier = *place;
    *place = (void *)kernel;
    return earlier && earlier->needed_at > last->id && kernel_last(earlier)->branch == last->branch ? earlier
                                                                                                    : NULL;
}
