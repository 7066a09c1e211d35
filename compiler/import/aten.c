/* Finding an ATen operator, binding a call's arguments to its signature, and reading them. */
#include <stdlib.h>
#include <string.h>

#include "import/aten_table.h"
#include "ops/order.h"
#include "ops/reduce.h"

const AtenOp *const ATEN_FAMILIES[] = {ATEN_REDUCTIONS, ATEN_VIEWS,    ATEN_INDEXING, ATEN_FACTORIES,
                                       ATEN_POINTWISE,  ATEN_PRODUCTS, ATEN_LAYERS,   ATEN_LOSSES,
                                       ATEN_SCATTER,    ATEN_ORDER,    NULL};

/* NumPy's names, and others, for ops that have the same overloads under ATen's own. */
static const char *const SYNONYMS[][2] = {
    {"absolute", "abs"},
    {"negative", "neg"},
    {"subtract", "sub"},
    {"multiply", "mul"},
    {"divide", "div"},
    {"true_divide", "div"},
    {"greater", "gt"},
    {"greater_equal", "ge"},
    {"less", "lt"},
    {"less_equal", "le"},
    {"not_equal", "ne"},
    {"clip", "clamp"},
    {"fix", "trunc"},
    {"arcsin", "asin"},
    {"arccos", "acos"},
    {"arctan", "atan"},
    {"arctan2", "atan2"},
    {"special_erf", "erf"},
    {"special_expit", "sigmoid"},
    {"concat", "cat"},
    {"concatenate", "cat"},
    {"moveaxis", "movedim"},
    {"linalg_matmul", "matmul"},
    {"_unsafe_index", "index"},
    {"_unsafe_index_put", "index_put"},
    {"_local_scalar_dense", "item"},
    {"__and__", "bitwise_and"},
    {"__or__", "bitwise_or"},
    {"__xor__", "bitwise_xor"},
};

static bool spells(const char *text, size_t length, const char *word)
{
    return strncmp(text, word, length) == 0 && word[length] == '\0';
}

static bool has_overload(const AtenOp *op, const char *overload)
{
    for (const char *at = op->overloads; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (spells(at, length, overload))
            return true;
        at += length;
    }
    return false;
}

const AtenOp *aten_find(const char *name)
{
    size_t length = strcspn(name, ".");
    const char *overload = name[length] ? name + length + 1 : NULL;
    for (int i = 0; i < COUNT_OF(SYNONYMS); i++) {
        if (spells(name, length, SYNONYMS[i][0])) {
            name = SYNONYMS[i][1];
            length = strlen(name);
        }
    }
    for (const AtenOp *const *family = ATEN_FAMILIES; *family; family++)
        for (const AtenOp *op = *family; op->name; op++)
            if (spells(name, length, op->name) && (!overload || has_overload(op, overload)))
                return op;
    return NULL;
}

Aliasing aten_aliasing(const AtenOp *op)
{
    return op->aliasing;
}

bool aten_is_product(const AtenOp *op)
{
    for (const AtenOp *product = ATEN_PRODUCTS; product->name; product++)
        if (product == op)
            return true;
    return strcmp(op->name, "prelu") == 0;
}

static Argument read_default(const char *text)
{
    if (strcmp(text, "None") == 0)
        return (Argument){ARGUMENT_NONE};
    if (strcmp(text, "True") == 0 || strcmp(text, "False") == 0)
        return (Argument){ARGUMENT_BOOL, .truth = text[0] == 'T'};
    char *end;
    int64_t integer = strtoll(text, &end, 10);
    if (!*end)
        return (Argument){ARGUMENT_INTEGER, .integer = sym_const(integer)};
    double real = strtod(text, &end);
    return *end ? (Argument){ARGUMENT_TEXT, .text = text} : (Argument){ARGUMENT_REAL, .real = real};
}

/* Gives the call its parameters' names, and `defaults` their texts or NULL. Both point into `signature`. */
static void split_signature(Call *call, char *signature, const char **defaults)
{
    char *rest;
    for (char *parameter = strtok_r(signature, ", ", &rest); parameter;
         parameter = strtok_r(NULL, ", ", &rest)) {
        call->arguments[call->count].keyword = strsep(&parameter, "=");
        defaults[call->count++] = parameter;
    }
}

static int position_of(const Call *call, const char *name)
{
    for (int i = 0; i < call->count; i++)
        if (strcmp(call->arguments[i].keyword, name) == 0)
            return i;
    return -1;
}

static void bind(Call *call, const Argument *arguments, int count)
{
    const AtenOp *op = call->op;
    const char *defaults[MAX_PARAMETERS] = {0};
    const Argument *given[MAX_PARAMETERS] = {0};
    split_signature(call, arena_printf(call->graph->arena, "%s", op->signature), defaults);
    for (int i = 0, next = 0; i < count; i++) {
        const char *keyword = arguments[i].keyword;
        int position = keyword ? position_of(call, keyword) : next++;
        if (position < 0)
            fail("%s(%s) has no argument '%s'", op->name, op->signature, keyword);
        if (position >= call->count)
            fail("%s(%s) takes at most %d arguments", op->name, op->signature, call->count);
        if (given[position])
            fail("%s got two values for '%s'", op->name, call->arguments[position].keyword);
        given[position] = &arguments[i];
    }
    for (int i = 0; i < call->count; i++) {
        const char *name = call->arguments[i].keyword;
        if (!given[i] && !defaults[i])
            fail("%s(%s) lacks its argument '%s'", op->name, op->signature, name);
        call->arguments[i] = given[i] ? *given[i] : read_default(defaults[i]);
        call->arguments[i].keyword = name;
    }
}

Argument aten_call(Graph *graph, const AtenOp *op, const Argument *arguments, int count)
{
    Call call = {.graph = graph, .op = op, .variant = op->variant};
    bind(&call, arguments, count);
    if (op->general)
        return op->general(&call);
    return argument_tensor(op->unary ? op->unary(graph, call_self(&call)) : op->tensor(&call));
}

Argument call_argument(const Call *call, const char *name)
{
    int position = position_of(call, name);
    return position < 0 ? (Argument){ARGUMENT_NONE, name} : call->arguments[position];
}

bool call_has(const Call *call, const char *name)
{
    return call_argument(call, name).kind != ARGUMENT_NONE;
}

static _Noreturn void refuse(Argument argument, const char *wanted)
{
    const char *name = argument.keyword ? argument.keyword : "operand";
    if (argument.kind == ARGUMENT_NUMBER)
        fail("the argument '%s' is a real number or a truth known only at run time, which is not supported",
             name);
    fail("the argument '%s' must be %s", name, wanted);
}

static Argument expect(Argument argument, ArgumentKind kind, const char *wanted)
{
    if (argument.kind != kind)
        refuse(argument, wanted);
    return argument;
}

Sym argument_size(Argument argument)
{
    return expect(argument, ARGUMENT_INTEGER, "an integer below 2^60").integer;
}

static int64_t integer_of(Graph *graph, Argument argument)
{
    return ops_fix_size(graph, argument_size(argument));
}

Value call_self(const Call *call)
{
    return call_tensor(call, call->arguments[0].keyword);
}

Value call_tensor(const Call *call, const char *name)
{
    return expect(call_argument(call, name), ARGUMENT_TENSOR, "a tensor").tensor;
}

Value call_optional_tensor(const Call *call, const char *name)
{
    return call_has(call, name) ? call_tensor(call, name) : 0;
}

Operand call_operand(const Call *call, const char *name)
{
    return argument_operand(call->graph, call_argument(call, name));
}

const Operand *call_optional_operand(const Call *call, const char *name, Operand *storage)
{
    if (!call_has(call, name))
        return NULL;
    *storage = call_operand(call, name);
    return storage;
}

Sym call_size(const Call *call, const char *name)
{
    return argument_size(call_argument(call, name));
}

int64_t call_integer(const Call *call, const char *name)
{
    return integer_of(call->graph, call_argument(call, name));
}

double argument_real(Graph *graph, Argument argument)
{
    if (argument.kind == ARGUMENT_INTEGER)
        return (double)integer_of(graph, argument);
    return expect(argument, ARGUMENT_REAL, "a number").real;
}

double call_real(const Call *call, const char *name)
{
    return argument_real(call->graph, call_argument(call, name));
}

bool call_flag(const Call *call, const char *name)
{
    return call_has(call, name) && expect(call_argument(call, name), ARGUMENT_BOOL, "true or false").truth;
}

DType call_dtype(const Call *call, DType fallback)
{
    return call_has(call, "dtype") ? expect(call_argument(call, "dtype"), ARGUMENT_DTYPE, "a type").dtype
                                   : fallback;
}

const char *call_text(const Call *call, const char *name)
{
    return expect(call_argument(call, name), ARGUMENT_TEXT, "a string").text;
}

int call_choice(const Call *call, const char *name, const char *const *words)
{
    const char *word = call_text(call, name);
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    fail("%s='%s' is not supported", name, word);
}

Argument call_list(const Call *call, const char *name)
{
    Argument argument = call_argument(call, name);
    return argument.kind == ARGUMENT_LIST ? argument : argument_list(call->graph, &argument, 1);
}

static Argument named(Argument argument, const char *name)
{
    argument.keyword = name;
    return argument;
}

Shape call_shape(const Call *call, const char *name)
{
    Argument items = call_list(call, name);
    Shape shape = {0};
    LIST_EACH (item, items.list)
        shape_push(&shape, argument_size(named(*item, name)));
    return shape;
}

Value *call_tensors(const Call *call, const char *name, bool optional, int *count)
{
    Argument items = call_list(call, name);
    *count = items.list.count;
    if (*count == 0)
        refuse(named(items, name), "a list with a tensor");
    Value *tensors = NEW_ARRAY(call->graph->arena, Value, *count);
    for (int i = 0; i < *count; i++)
        if (!optional || items.list.items[i].kind != ARGUMENT_NONE)
            tensors[i] =
                expect(named(items.list.items[i], name), ARGUMENT_TENSOR, "a list of tensors").tensor;
    return tensors;
}

Shape call_per_axis(const Call *call, const char *name, int count)
{
    Shape shape = call_shape(call, name);
    if (shape.count != 1 && shape.count != count)
        fail("the argument '%s' must be one integer, or %d", name, count);
    while (shape.count < count)
        shape_push(&shape, shape.items[0]);
    return shape;
}

int call_axis(const Call *call, const char *name)
{
    return ops_axis(call_integer(call, name), ops_rank(call->graph, call_self(call)));
}

Axes call_axes(const Call *call, const char *name)
{
    if (!call_has(call, name))
        return ALL_AXES;
    Argument items = call_list(call, name);
    Axes axes = 0;
    LIST_EACH (item, items.list) {
        int axis =
            ops_axis(integer_of(call->graph, named(*item, name)), ops_rank(call->graph, call_self(call)));
        if (axes_have(axes, axis))
            fail("the argument '%s' names axis %d twice", name, axis);
        axes |= axes_between(axis, axis + 1);
    }
    return axes ? axes : ALL_AXES;
}

Argument argument_tensor(Value tensor)
{
    return (Argument){ARGUMENT_TENSOR, .tensor = tensor};
}

Argument argument_number(Graph *graph, Value number)
{
    if (ops_dtype(graph, number) != HONE_I64)
        return (Argument){ARGUMENT_NUMBER, .tensor = number};
    return (Argument){ARGUMENT_INTEGER, .integer = ops_item(graph, number, (Interval){INT64_MIN, INT64_MAX})};
}

Argument argument_list(Graph *graph, const Argument *items, int count)
{
    return (Argument){ARGUMENT_LIST, .list = {COPY_ARRAY(graph->arena, items, count), count}};
}

Argument argument_tensors(Graph *graph, const Value *tensors, int count)
{
    Argument *items = NEW_ARRAY(graph->arena, Argument, count);
    for (int i = 0; i < count; i++)
        if (tensors[i])
            items[i] = argument_tensor(tensors[i]);
    return (Argument){ARGUMENT_LIST, .list = {items, count}};
}

Operand argument_operand(Graph *graph, Argument argument)
{
    switch (argument.kind) {
    case ARGUMENT_TENSOR: return operand_tensor(graph, argument.tensor);
    case ARGUMENT_NUMBER: return operand_number(graph, argument.tensor);
    case ARGUMENT_LARGE: return operand_known(HONE_I64, (Scalar){.integer = argument.large});
    case ARGUMENT_REAL: return operand_known(HONE_F64, (Scalar){.real = argument.real});
    case ARGUMENT_BOOL: return operand_known(HONE_BOOL, (Scalar){.integer = argument.truth});
    case ARGUMENT_INTEGER:
        if (sym_is_const(argument.integer))
            return operand_known(HONE_I64, (Scalar){.integer = sym_value(argument.integer)});
        return operand_number(graph, ops_from_size(graph, argument.integer, HONE_I64));
    default: refuse(argument, "a tensor or a number");
    }
}
