/* Lists of tensors that own their memory, on the host or on a target. */
#ifndef HONE_COMMON_TENSORS_H
#define HONE_COMMON_TENSORS_H

#include "common/common.h"

typedef struct {
    hone_target *target; /* NULL for host memory */
    hone_tensor *items;
    int count;
} Tensors;

/* New memory, zeroed on the host, for tensors of the same types and sizes as `like`. */
Tensors *tensors_allocate(hone_target *target, const hone_tensor *like, int count, hone_error *error);

/* Copies tensors that lie in `source`'s memory. At least one side must be the host. */
bool tensors_copy(const Tensors *to, hone_target *source, const hone_tensor *from, hone_error *error);
Tensors *tensors_clone(hone_target *target, hone_target *source, const hone_tensor *from, int count,
                       hone_error *error);

void tensors_free(Tensors *tensors);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tensors, tensors_free)

#endif
