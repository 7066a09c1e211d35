/* Fast algorithms for one axis of a convolution, and their transforms as source text.
 *
 * A stride splits the taps into phases. A phase of several taps is a Toom-Cook product, which takes one
 * multiplication for each interpolation point; a phase of one tap is multiplied directly. The points are
 * 0, pairs of opposite sign, and infinity, so that the transforms share sums and differences. */
#ifndef HONE_CPU_TEMPLATES_TOOM_COOK_H
#define HONE_CPU_TEMPLATES_TOOM_COOK_H

#include "base/text.h"

/* With more points the rounding error passes 1e-5. */
enum { MOST_POINTS = 7, MOST_PHASES = 2, MOST_SLOTS = MOST_PHASES * MOST_POINTS };

/* One multiplication. */
typedef struct {
    enum { SLOT_POINT, SLOT_INFINITY, SLOT_DIRECT } kind;
    int phase;
    double point;
    int output; /* of a direct slot */
} Slot;

typedef struct {
    int taps, step, outputs;
    int slot_count;
    Slot slots[MOST_SLOTS];
} Algorithm;

/* An algorithm, and one for fewer outputs whose slots are its first ones. */
typedef struct {
    Algorithm full, shortened;
} Algorithms;

/* The most outputs that a tile can have; less than 2 if there is no algorithm worth having. */
int toom_cook_most_outputs(int64_t taps, int64_t step);

Algorithms toom_cook_create(int taps, int step, int outputs, int fewer_outputs);

/* How many inputs a tile reads. */
int toom_cook_span(const Algorithm *algorithm);

/* Each slot's multiplication has a constant divisor. Where `scaled`, the weights hold the full algorithm's,
 * and otherwise the input transform does. */

/* How much of a tap goes into a slot's scaled weight. */
double toom_cook_weight(const Algorithm *full, int slot, int tap);

/* The one tap that is a slot's unscaled weight, or -1 if that is a polynomial at the slot's point. */
int toom_cook_only_tap(const Algorithm *algorithm, int slot);

/* Statements that set the vectors out[] from in[], as lines of a macro. */
void toom_cook_print_input(Text *text, const Algorithm *algorithm, const Algorithm *full, bool scaled);
void toom_cook_print_unscaled_weights(Text *text, const Algorithm *algorithm);
void toom_cook_print_output(Text *text, const Algorithm *algorithm);

#endif
