/* See attention.h. */
#include "graph/attention.h"

#include <math.h>

#include "graph/elements.h"
#include "graph/product.h"

/* One head of x[B,H,*,*], as a stack of one matrix. A size of 1 serves every batch or head. */
static Tensor head_of(const Tensor *x, int64_t batch, int64_t head)
{
    int64_t offset = batch % x->sizes[0] * x->strides[0] + head % x->sizes[1] * x->strides[1];
    return (Tensor){elements_at(x, offset),
                    x->dtype,
                    3,
                    {1, x->sizes[2], x->sizes[3]},
                    {0, x->strides[2], x->strides[3]}};
}

static Tensor transposed(Tensor x)
{
    return (Tensor){x.data, x.dtype, 3, {1, x.sizes[2], x.sizes[1]}, {0, x.strides[2], x.strides[1]}};
}

static void apply_mask(const Evaluation *evaluation, const Tensor *mask, int64_t row, Scalar *buffer,
                       double *scores)
{
    const Attributes *at = &evaluation->node->at;
    int64_t keys = evaluation->operands[1].sizes[2];
    DType rounding = evaluation->request->exact ? HONE_F64 : at->dtype;
    dtype_load(mask->dtype, elements_at(mask, row % mask->sizes[1] * mask->strides[1]),
               mask->sizes[2] == 1 ? 0 : mask->strides[2], keys, buffer);
    for (int64_t i = 0; i < keys; i++) {
        if (mask->dtype == HONE_BOOL)
            scores[i] = buffer[i].integer ? scores[i] : at->fill;
        else
            scores[i] = scalar_cast((Scalar){.real = scores[i] + buffer[i].real}, HONE_F64, rounding).real;
    }
}

static void softmax(double *scores, int64_t count, bool zeroes)
{
    double peak = -INFINITY, total = 0;
    for (int64_t i = 0; i < count; i++)
        peak = fmax(peak, scores[i]);
    for (int64_t i = 0; i < count; i++) {
        scores[i] = exp(scores[i] - (peak == -INFINITY ? 0 : peak));
        total += scores[i];
    }
    for (int64_t i = 0; i < count; i++)
        scores[i] /= zeroes && total == 0 ? 1 : total;
}

/* Turns one head's products into weights. */
static void weigh(Arena *scratch, const Evaluation *evaluation, int64_t batch, int64_t head,
                  const Tensor *all)
{
    const Attributes *at = &evaluation->node->at;
    int64_t keys = all->sizes[2];
    int64_t diagonal = at->diagonal.count ? evaluate_size(evaluation->request, at->diagonal.items[0]) : keys;
    Scalar *buffer = NEW_ARRAY(scratch, Scalar, keys);
    for (int64_t row = 0; row < all->sizes[1]; row++) {
        double *scores = elements_at(all, row * keys);
        for (int64_t i = 0; i < keys; i++)
            scores[i] *= at->scale;
        for (int i = evaluation->node->operand_count - 1; i > 2; i--) { /* keep, and then the bias */
            Tensor mask = head_of(&evaluation->operands[i], batch, head);
            apply_mask(evaluation, &mask, row, buffer, scores);
        }
        for (int64_t i = row + diagonal + 1; i < keys; i++)
            scores[i] = -INFINITY;
        softmax(scores, keys, at->zeroes);
    }
}

static void attend(Arena *scratch, const Evaluation *evaluation, int64_t batch, int64_t head)
{
    const Tensor *x = evaluation->operands, *result = evaluation->results;
    Tensor q = head_of(x, batch, head), k = transposed(head_of(x + 1, batch, head));
    Tensor v = head_of(x + 2, batch, head);
    Tensor scores = tensor_allocate(scratch, HONE_F64, 3, (int64_t[]){1, q.sizes[1], k.sizes[2]});
    Tensor sums = tensor_allocate(scratch, HONE_F64, 3, (int64_t[]){1, q.sizes[1], v.sizes[2]}), place = sums;
    product_contract(scratch, &q, &k, &scores, evaluation->request->threads);
    weigh(scratch, evaluation, batch, head, &scores);
    product_contract(scratch, &scores, &v, &sums, evaluation->request->threads);
    place.data = elements_at(result, batch * result->strides[0] + head * result->strides[2]);
    place.dtype = result->dtype;
    place.strides[1] = result->strides[1];
    tensor_copy(&place, &sums);
}

void attention_evaluate(Arena *scratch, const Evaluation *evaluation)
{
    const int64_t *sizes = evaluation->operands[0].sizes;
    for (int64_t i = 0; i < sizes[0] * sizes[1]; i++) {
        Arena *work = arena_create(scratch);
        attend(work, evaluation, i / sizes[1], i % sizes[1]);
        arena_destroy(work);
    }
}
