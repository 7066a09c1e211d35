/* How a type rule demands a fact about sizes. If the fact is proved, nothing happens; if it can never
 * hold, the node is refused; otherwise it becomes a guard. Messages begin with the node's signature. */
#ifndef HONE_GRAPH_REQUIRE_H
#define HONE_GRAPH_REQUIRE_H

#include "graph/infer.h"

_Noreturn void node_refuse(const Inference *in, const char *format, ...) PRINTF_LIKE(2);

/* a <= b, as a constant where that or its opposite can be proved. */
Sym condition_at_most(Sym a, Sym b);

void require_that(Inference *in, Sym holds, const char *fact);
void require_at_most(Inference *in, const char *what, Sym x, Sym limit);
void require_at_least(Inference *in, const char *what, Sym x, int least);
void require_equal(Inference *in, const char *what, Sym a, Sym b);

#endif
