/* Allocating and copying lists of tensors. An empty tensor gets a byte, so no pointer is NULL. */
#include "common/tensors.h"

Tensors *tensors_allocate(hone_target *target, const hone_tensor *like, int count, hone_error *error)
{
    g_autoptr(Tensors) tensors = g_new0(Tensors, 1);
    tensors->target = target;
    tensors->items = g_new0(hone_tensor, count);
    for (int i = 0; i < count; i++) {
        size_t bytes = MAX(hone_tensor_bytes(&like[i]), 1);
        void *data = target ? hone_memory_allocate(target, bytes, error) : g_try_malloc0(bytes);
        if (!data && !target)
            refuse(error, "out of memory: could not allocate %zu bytes", bytes);
        if (!data)
            return NULL;
        tensors->items[i] = like[i];
        tensors->items[i].data = data;
        tensors->count++;
    }
    return g_steal_pointer(&tensors);
}

static bool copy_bytes(hone_target *target, void *to, hone_target *source, const void *from, size_t bytes,
                       hone_error *error)
{
    if (target)
        return hone_memory_write(target, to, from, bytes, error);
    if (source)
        return hone_memory_read(source, to, from, bytes, error);
    memcpy(to, from, bytes);
    return true;
}

bool tensors_copy(const Tensors *to, hone_target *source, const hone_tensor *from, hone_error *error)
{
    for (int i = 0; i < to->count; i++) {
        size_t bytes = hone_tensor_bytes(&from[i]);
        if (bytes && !copy_bytes(to->target, to->items[i].data, source, from[i].data, bytes, error))
            return false;
    }
    return true;
}

Tensors *tensors_clone(hone_target *target, hone_target *source, const hone_tensor *from, int count,
                       hone_error *error)
{
    g_autoptr(Tensors) copies = tensors_allocate(target, from, count, error);
    return copies && tensors_copy(copies, source, from, error) ? g_steal_pointer(&copies) : NULL;
}

void tensors_free(Tensors *tensors)
{
    if (!tensors)
        return;
    for (int i = 0; i < tensors->count; i++)
        if (tensors->target)
            hone_memory_free(tensors->target, tensors->items[i].data);
        else
            g_free(tensors->items[i].data);
    g_free(tensors->items);
    g_free(tensors);
}
