/* Python's arithmetic in a .pt2 graph. On sizes it stays in the algebra, where a truth is 1 or 0. On any
 * other number it becomes arithmetic on 0-d tensors. */
#include <string.h>

#include "import/aten_table.h"
#include "import/pt2.h"

struct PythonOp {
    const char *target;
    const char *aten;           /* the same op on tensors */
    Sym (*sizes)(Sym a, Sym b); /* NULL if it leaves the integers. With one operand, both are that */
    int arity;
    enum { RESULT_PROMOTED, RESULT_REAL, RESULT_INTEGER } result;
};

static Sym negation(Sym truth)
{
    return sym_sub(sym_const(1), truth);
}

static Sym not_equal(Sym a, Sym b)
{
    return negation(sym_equal(a, b));
}

static Sym greater(Sym a, Sym b)
{
    return sym_less(b, a);
}

static Sym at_most(Sym a, Sym b)
{
    return negation(sym_less(b, a));
}

static Sym at_least(Sym a, Sym b)
{
    return negation(sym_less(a, b));
}

static bool is_truth(Sym x)
{
    return sym_bounds(x).low >= 0 && sym_bounds(x).high <= 1;
}

static Sym both(Sym a, Sym b)
{
    return is_truth(a) && is_truth(b) ? sym_min(a, b) : NULL;
}

static Sym either(Sym a, Sym b)
{
    return is_truth(a) && is_truth(b) ? sym_max(a, b) : NULL;
}

static Sym neither(Sym a, Sym b)
{
    return sym_equal(sym_max(a, b), sym_const(0));
}

static Sym negative(Sym a, Sym b)
{
    (void)b;
    return sym_scale(a, -1);
}

static const PythonOp PYTHON_OPS[] = {
    {"_operator.add", "add", sym_add, 2},
    {"_operator.sub", "sub", sym_sub, 2},
    {"_operator.mul", "mul", sym_mul, 2},
    {"_operator.floordiv", "floor_divide", sym_div, 2},
    {"_operator.mod", "remainder", sym_mod, 2},
    {"_operator.pow", "pow", pt2_power, 2},
    {"_operator.truediv", "div", NULL, 2, RESULT_REAL},
    {"_operator.neg", "neg", negative, 1},
    {"_operator.pos", "clone", sym_max, 1},
    {"_operator.eq", "eq", sym_equal, 2},
    {"_operator.ne", "ne", not_equal, 2},
    {"_operator.lt", "lt", sym_less, 2},
    {"_operator.le", "le", at_most, 2},
    {"_operator.gt", "gt", greater, 2},
    {"_operator.ge", "ge", at_least, 2},
    {"_operator.and_", "bitwise_and", both, 2},
    {"_operator.or_", "bitwise_or", either, 2},
    {"torch.sym_not", "logical_not", neither, 1},
    {"torch.sym_ite", "where", NULL, 3},
    {"torch.sym_min", "minimum", sym_min, 2},
    {"torch.sym_max", "maximum", sym_max, 2},
    {"torch.sym_float", "clone", NULL, 1, RESULT_REAL},
    {"torch._sym_sqrt", "sqrt", NULL, 1, RESULT_REAL},
    {"torch.sym_int", "trunc", sym_max, 1, RESULT_INTEGER},
    {"math.trunc", "trunc", sym_max, 1, RESULT_INTEGER},
};

const PythonOp *python_find(const char *target)
{
    for (int i = 0; i < COUNT_OF(PYTHON_OPS); i++)
        if (strcmp(target, PYTHON_OPS[i].target) == 0)
            return &PYTHON_OPS[i];
    return NULL;
}

static Sym on_sizes(Graph *graph, const PythonOp *op, Argument a, Argument b)
{
    if (!op->sizes || a.kind != ARGUMENT_INTEGER || b.kind != ARGUMENT_INTEGER)
        return NULL;
    if (op->sizes == sym_div || op->sizes == sym_mod) /* the algebra would give 0 where Python raises */
        graph_add_guard(graph, not_equal(b.integer, sym_const(0)), "a divisor is not zero");
    return op->sizes(a.integer, b.integer);
}

Argument python_call(Graph *graph, const PythonOp *op, const Argument *arguments, int count)
{
    if (count != op->arity)
        fail("the archive is damaged: %s takes %d operands", op->target, op->arity);
    Sym size = on_sizes(graph, op, arguments[0], arguments[count - 1]);
    if (size)
        return (Argument){ARGUMENT_INTEGER, .integer = size};
    Argument tensors[MAX_ARITY];
    for (int i = 0; i < count; i++) {
        Operand operand = argument_operand(graph, arguments[i]);
        tensors[i] = argument_tensor(
            ops_convert(graph, operand, op->result == RESULT_REAL ? HONE_F64 : operand.dtype));
    }
    Value number = aten_call(graph, aten_find(op->aten), tensors, count).tensor;
    return argument_number(graph, op->result == RESULT_INTEGER ? ops_cast(graph, number, HONE_I64) : number);
}
