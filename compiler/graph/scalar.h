/* Scalar ops and reducers: one table row each, for the graph, the interpreter and both back ends.
 *
 * Operands have one type, except select's first, which is bool. Every op is total: an integer
 * divided by zero gives 0 (the builder adds the assertion), and integers wrap. Each result is
 * rounded to its type. */
#ifndef HONE_GRAPH_SCALAR_H
#define HONE_GRAPH_SCALAR_H

#include "base/dtype.h"

typedef enum {
    SCALAR_CAST, /* to the node's dtype */
    SCALAR_SELECT,

    /* Any number. On integers, div truncates, rem has the dividend's sign, and pow with a negative
     * exponent is 0 unless the base is 1 or -1. */
    SCALAR_NEG,
    SCALAR_ABS,
    SCALAR_ADD,
    SCALAR_SUB,
    SCALAR_MUL,
    SCALAR_DIV,
    SCALAR_REM,
    SCALAR_POW,

    /* Any type. min and max return NaN if either operand is one. */
    SCALAR_MIN,
    SCALAR_MAX,
    SCALAR_EQ,
    SCALAR_NE,
    SCALAR_LT,
    SCALAR_LE,

    /* Integers and bool. */
    SCALAR_NOT,
    SCALAR_AND,
    SCALAR_OR,
    SCALAR_XOR,

    /* Integers. A count that is negative or too large shifts everything out. */
    SCALAR_SHL,
    SCALAR_SHR,

    /* Floating point. round takes halves to even. fma is a * b + c, rounded once where the machine
     * can; nothing else is ever contracted. */
    SCALAR_FMA,
    SCALAR_FLOOR,
    SCALAR_CEIL,
    SCALAR_TRUNC,
    SCALAR_ROUND,
    SCALAR_COPYSIGN,
    SCALAR_SQRT,
    SCALAR_EXP,
    SCALAR_EXPM1,
    SCALAR_LOG,
    SCALAR_LOG1P,
    SCALAR_LOG2,
    SCALAR_LOG10,
    SCALAR_SIN,
    SCALAR_COS,
    SCALAR_TAN,
    SCALAR_ASIN,
    SCALAR_ACOS,
    SCALAR_ATAN,
    SCALAR_ATAN2,
    SCALAR_SINH,
    SCALAR_COSH,
    SCALAR_TANH,
    SCALAR_ASINH,
    SCALAR_ACOSH,
    SCALAR_ATANH,
    SCALAR_ERF,
    SCALAR_ERFC,
    SCALAR_OP_COUNT
} ScalarOp;

enum { TAKES_BOOL = 1, TAKES_INTEGER = 2, TAKES_FLOAT = 4, MAX_ARITY = 3 };
enum { TAKES_NUMBER = TAKES_INTEGER | TAKES_FLOAT, TAKES_ANY = TAKES_BOOL | TAKES_NUMBER };

typedef void ScalarLoop(const Scalar *const *operands, int64_t count, Scalar *results);

typedef struct {
    const char *name; /* the enumerator's, in lower case */
    int arity;
    int takes;     /* TAKES_ flags */
    bool compares; /* the result is bool */
    int cost;      /* roughly, in vector instructions */
    /* Reference values for `count` elements, unrounded. Bool uses `integers`. Casts have neither. */
    ScalarLoop *reals, *integers;
} ScalarInfo;

const ScalarInfo *scalar_info(ScalarOp op);

/* The TAKES_ flag of a type. */
int scalar_kind(DType dtype);

/* Unrounded reference values for `count` elements of any op, casts included. `operand` is the type of
 * the last operand. `results` may be one of the operands. */
void scalar_apply(ScalarOp op, DType operand, DType result, const Scalar *const *operands, int64_t count,
                  Scalar *results);

/* One reference value, rounded to `result`. `operand` is the type of the last operand. */
Scalar scalar_evaluate(ScalarOp op, DType operand, DType result, const Scalar *operands);

/* A reducer combines tuples. argmax and argmin take (value, i64 position) and give both: NaN wins,
 * and among equals the lowest position. Results have the operands' types; on bool, min and max are
 * "all" and "any". Sums and products take i32, i64, f32 or f64: the builder widens anything else. */
typedef enum {
    REDUCE_SUM,
    REDUCE_PROD,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_ARGMIN,
    REDUCE_ARGMAX,
    REDUCER_COUNT
} Reducer;

enum { MAX_TUPLE = 2 };

typedef struct {
    const char *name;
    int width;       /* of its tuple */
    ScalarOp scalar; /* what combines the values */
} ReducerInfo;

const ReducerInfo *reducer_info(Reducer reducer);

/* What one member of the tuple starts from, and is for an empty reduction. */
Scalar reducer_identity(Reducer reducer, int member, DType dtype);

#endif
