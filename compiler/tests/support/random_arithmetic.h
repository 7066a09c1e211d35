/* The random graph generator's steps that compute, and so must bound their rounding errors. */
#ifndef HONE_TESTS_RANDOM_ARITHMETIC_H
#define HONE_TESTS_RANDOM_ARITHMETIC_H

#include "support/random_items.h"

typedef void Step(Generator *g);
Step step_map, step_cast, step_neutral, step_reduce, step_ordered, step_contract, step_conv;

#endif
