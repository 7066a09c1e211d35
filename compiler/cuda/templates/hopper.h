/* What the descriptors of the Hopper templates share. */
#ifndef HONE_CUDA_HOPPER_H
#define HONE_CUDA_HOPPER_H

#include "codegen/template.h"

/* Whether the machine has wgmma, and the operands may go through it. */
bool hopper_takes(const Problem *problem);

/* The shared memory that each of so many blocks on one multiprocessor may have. */
int hopper_shared_budget(const Machine *machine, int resident);

/* Defines MULTIPLY, the text of a wgmma of 64 by `lines`, and SUMS, its operands `sums[i]`. After those
 * come A, as a descriptor or four registers, and B's descriptor. */
void hopper_define_multiply(Instance *instance, DType dtype, int lines, bool a_in_registers);

/* How many parts of this size cover `size`. */
int64_t parts_over(int64_t size, int64_t part);

/* The least part that needs no more parts than `most` does. */
int even_part(int64_t size, int64_t most);

/* A size's hint, but at least 1. */
int64_t hinted_extent(Sym size);

bool is_constant_up_to(Sym x, int64_t most);

#endif
