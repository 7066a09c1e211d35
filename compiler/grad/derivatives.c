/* The derivatives of the scalar ops. At kinks and poles they are PyTorch's. Half types are widened, and
 * the gradient is rounded once. */
#include <math.h>

#include "grad/rules.h"
#include "ops/pointwise.h"

/* y = op(a, b, ...), and g is y's gradient. */
typedef struct {
    Graph *graph;
    Value a, b, y, g;
} Point;

typedef Value Partial(const Point *at);

/* The vocabulary of the table. */
#define A (at->a)
#define B (at->b)
#define Y (at->y)
#define G (at->g)
#define NUMBER(value) ops_constant(at->graph, G, value)
#define OF(op, x) ops_unary(at->graph, SCALAR_##op, x)
#define IS(x, op, y) ops_binary(at->graph, SCALAR_##op, x, y)
#define ADD(x, y) ops_add(at->graph, x, y)
#define SUB(x, y) ops_sub(at->graph, x, y)
#define MUL(x, y) ops_mul(at->graph, x, y)
#define DIV(x, y) ops_div(at->graph, x, y)
#define SQUARE(x) MUL(x, x)
#define WHERE(condition, x, y) ops_select(at->graph, condition, x, y)
#define ONE NUMBER(1)
#define ZERO NUMBER(0)

/* Of the operand of min or max that is not taken if `loses`. Ties share the gradient. */
static Value unless_beaten(const Point *at, Value loses)
{
    return WHERE(loses, ZERO, WHERE(IS(A, EQ, B), MUL(G, NUMBER(0.5)), G));
}

static Value bell(const Point *at, double scale)
{
    return MUL(G, MUL(OF(EXP, OF(NEG, SQUARE(A))), NUMBER(scale)));
}

static Value per_square_distance(const Point *at, Value x)
{
    Value distance = ADD(SQUARE(A), SQUARE(B));
    return WHERE(IS(distance, EQ, ZERO), ZERO, MUL(G, DIV(x, distance)));
}

/* op, operand, its gradient. Rounding has none, and neither has copysign's second operand. */
#define PARTIALS(X)                                                                               \
    X(CAST, 0, G)                                                                                 \
    X(SELECT, 1, WHERE(A, G, ZERO))                                                               \
    X(SELECT, 2, WHERE(A, ZERO, G))                                                               \
    X(NEG, 0, OF(NEG, G))                                                                         \
    X(ABS, 0, MUL(G, ops_sign(at->graph, A)))                                                     \
    X(ADD, 0, G)                                                                                  \
    X(ADD, 1, G)                                                                                  \
    X(SUB, 0, G)                                                                                  \
    X(SUB, 1, OF(NEG, G))                                                                         \
    X(MUL, 0, MUL(G, B))                                                                          \
    X(MUL, 1, MUL(G, A))                                                                          \
    X(DIV, 0, DIV(G, B))                                                                          \
    X(DIV, 1, MUL(OF(NEG, G), DIV(Y, B)))                                                         \
    X(REM, 0, G)                                                                                  \
    X(REM, 1, MUL(OF(NEG, G), OF(TRUNC, DIV(A, B))))                                              \
    X(POW, 0, WHERE(IS(B, EQ, ZERO), ZERO, MUL(G, MUL(B, IS(A, POW, SUB(B, ONE))))))              \
    X(POW, 1, MUL(G, WHERE(IS(IS(A, EQ, ZERO), AND, IS(ZERO, LE, B)), ZERO, MUL(Y, OF(LOG, A))))) \
    X(MIN, 0, unless_beaten(at, IS(B, LT, A)))                                                    \
    X(MIN, 1, unless_beaten(at, IS(A, LT, B)))                                                    \
    X(MAX, 0, unless_beaten(at, IS(A, LT, B)))                                                    \
    X(MAX, 1, unless_beaten(at, IS(B, LT, A)))                                                    \
    X(FMA, 0, MUL(G, B))                                                                          \
    X(FMA, 1, MUL(G, A))                                                                          \
    X(FMA, 2, G)                                                                                  \
    X(COPYSIGN, 0, MUL(G, WHERE(IS(A, EQ, ZERO), ZERO, DIV(Y, A))))                               \
    X(SQRT, 0, DIV(G, ADD(Y, Y)))                                                                 \
    X(EXP, 0, MUL(G, Y))                                                                          \
    X(EXPM1, 0, MUL(G, ADD(Y, ONE)))                                                              \
    X(LOG, 0, DIV(G, A))                                                                          \
    X(LOG1P, 0, DIV(G, ADD(A, ONE)))                                                              \
    X(LOG2, 0, DIV(G, MUL(A, NUMBER(M_LN2))))                                                     \
    X(LOG10, 0, DIV(G, MUL(A, NUMBER(M_LN10))))                                                   \
    X(SIN, 0, MUL(G, OF(COS, A)))                                                                 \
    X(COS, 0, MUL(OF(NEG, G), OF(SIN, A)))                                                        \
    X(TAN, 0, MUL(G, ADD(SQUARE(Y), ONE)))                                                        \
    X(ASIN, 0, DIV(G, OF(SQRT, SUB(ONE, SQUARE(A)))))                                             \
    X(ACOS, 0, DIV(OF(NEG, G), OF(SQRT, SUB(ONE, SQUARE(A)))))                                    \
    X(ATAN, 0, DIV(G, ADD(SQUARE(A), ONE)))                                                       \
    X(ATAN2, 0, per_square_distance(at, B))                                                       \
    X(ATAN2, 1, per_square_distance(at, OF(NEG, A)))                                              \
    X(SINH, 0, MUL(G, OF(COSH, A)))                                                               \
    X(COSH, 0, MUL(G, OF(SINH, A)))                                                               \
    X(TANH, 0, MUL(G, SUB(ONE, SQUARE(Y))))                                                       \
    X(ASINH, 0, DIV(G, OF(SQRT, ADD(SQUARE(A), ONE))))                                            \
    X(ACOSH, 0, DIV(G, OF(SQRT, SUB(SQUARE(A), ONE))))                                            \
    X(ATANH, 0, DIV(G, SUB(ONE, SQUARE(A))))                                                      \
    X(ERF, 0, bell(at, M_2_SQRTPI))                                                               \
    X(ERFC, 0, bell(at, -M_2_SQRTPI))

#define FUNCTION(op, operand, gradient)                    \
    static Value partial_##op##_##operand(const Point *at) \
    {                                                      \
        return gradient;                                   \
    }
#define ROW(op, operand, gradient) [SCALAR_##op][operand] = partial_##op##_##operand,

PARTIALS(FUNCTION)
static Partial *const TABLE[SCALAR_OP_COUNT][MAX_ARITY] = {PARTIALS(ROW)};

static Value widened_operand(const Derivation *in, int index)
{
    return index < in->node->operand_count ? ops_widen(in->graph, in->node->operands[index]) : 0;
}

Value gradient_of_map(const Derivation *in)
{
    Graph *graph = in->graph;
    Partial *partial = TABLE[in->node->at.scalar][in->operand];
    if (!partial)
        return 0;
    Point at = {graph};
    at.a = widened_operand(in, 0);
    at.b = widened_operand(in, 1);
    at.y = ops_widen(graph, in->node->result);
    at.g = ops_widen(graph, in->gradient);
    return ops_cast(graph, partial(&at), ops_dtype(graph, derivation_operand(in)));
}
