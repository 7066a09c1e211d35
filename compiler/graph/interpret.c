/* The order of evaluation, and the lives of values.
 *
 * A value is a tensor over a storage that it may share with its views. Each use that the first walk
 * counted is released exactly once, whether its node runs or lies in a branch that is not taken. */
#include "graph/interpret.h"

#include <inttypes.h>
#include <stdio.h>

#include "graph/elements.h"
#include "graph/evaluate.h"
#include "graph/sizes.h"
#include "graph/uses.h"

typedef struct {
    Arena *arena; /* which holds this struct too */
    int holders;
} Storage;

typedef struct {
    Tensor tensor;
    Storage *storage; /* NULL for the caller's memory, a weight or an empty tensor */
} Slot;

typedef struct {
    Arena *arena;
    const Graph *graph;
    const Interpretation *request;
    int64_t *sizes;     /* the request's, which items change */
    Uses uses;          /* those still to come */
    Slot *slots;        /* by value */
    Map wanted_regions; /* the set of those that define a wanted value, at any depth */
} Interpreter;

/* A region that is not taken may still have to yield a wanted value, but then it asserts nothing. */
typedef enum { REGION_SKIPPED, REGION_PROBED, REGION_TAKEN } Visit;

/* ---- The lives of values ---- */

static void drop(Storage *storage)
{
    if (storage && --storage->holders == 0)
        arena_destroy(storage->arena);
}

static void release(Interpreter *interpreter, Value value)
{
    if (--interpreter->uses.counts[value] == 0)
        drop(interpreter->slots[value].storage);
}

static void bind_result(Interpreter *interpreter, const Node *node, int index, Slot slot)
{
    if (!uses_need_result(&interpreter->uses, node, index))
        return;
    if (slot.storage)
        slot.storage->holders++;
    interpreter->slots[node->result + (Value)index] = slot;
}

/* The dense tensor that a value is computed into, without data. */
static Tensor describe(const Interpreter *interpreter, Value value)
{
    Type type = graph_type(interpreter->graph, value);
    int64_t sizes[MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++)
        sizes[axis] = evaluate_size(interpreter->request, type.sizes[axis]);
    bool widened = interpreter->request->exact && dtype_is_float(type.dtype) && !dtype_is_float8(type.dtype);
    return tensor_dense(NULL, widened ? HONE_F64 : type.dtype, type.rank, sizes);
}

/* Lets a map overwrite an operand that dies in it, which is much cheaper than touching new pages. */
static Storage *reuse_operand(const Interpreter *interpreter, Evaluation *evaluation)
{
    const Node *node = evaluation->node;
    for (int i = 0; node->op == OP_MAP && i < node->operand_count; i++) {
        const Slot *slot = &interpreter->slots[node->operands[i]];
        Tensor flat = elements_merge_axes(&slot->tensor);
        bool dies =
            slot->storage && slot->storage->holders == 1 && interpreter->uses.counts[node->operands[i]] == 1;
        if (dies && flat.dtype == evaluation->results->dtype && flat.rank == 1 && flat.strides[0] == 1) {
            evaluation->results->data = flat.data;
            return slot->storage;
        }
    }
    return NULL;
}

static Storage *allocate_results(const Interpreter *interpreter, Evaluation *evaluation)
{
    Arena *arena = arena_create(interpreter->arena);
    for (int i = 0; i < evaluation->node->result_count; i++) {
        Tensor *result = &evaluation->results[i];
        *result = tensor_allocate(arena, result->dtype, result->rank, result->sizes);
    }
    Storage *storage = NEW(arena, Storage);
    storage->arena = arena;
    return storage;
}

/* ---- Nodes ---- */

/* Gives the results their data, and returns the storage that it lies in. */
static Storage *compute(const Interpreter *interpreter, Arena *scratch, Evaluation *evaluation)
{
    const Node *node = evaluation->node;
    if (node->op == OP_INPUT)
        fail("input '%s' was not given", node->at.text);
    if (!tensor_count(evaluation->results))
        return NULL;
    if (evaluate_as_view(evaluation))
        return node->operand_count ? interpreter->slots[node->operands[0]].storage : NULL;
    Storage *storage = reuse_operand(interpreter, evaluation);
    if (!storage)
        storage = allocate_results(interpreter, evaluation);
    evaluate_into(scratch, evaluation);
    return storage;
}

static void run_computation(Interpreter *interpreter, const Node *node)
{
    Arena *scratch = arena_create(interpreter->arena);
    Tensor *operands = NEW_ARRAY(scratch, Tensor, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = interpreter->slots[node->operands[i]].tensor;
    Evaluation evaluation = {interpreter->request, node, operands};
    for (int i = 0; i < node->result_count; i++)
        evaluation.results[i] = describe(interpreter, node->result + (Value)i);
    Storage *storage = compute(interpreter, scratch, &evaluation);
    for (int i = 0; i < node->result_count; i++)
        bind_result(interpreter, node, i, (Slot){evaluation.results[i], storage});
    arena_destroy(scratch);
}

static int64_t integer_operand(const Interpreter *interpreter, const Node *node, int index)
{
    const Tensor *tensor = &interpreter->slots[node->operands[index]].tensor;
    Scalar value;
    dtype_load(tensor->dtype, tensor->data, 1, 1, &value);
    return value.integer;
}

void assertion_message(hone_error *error, const char *text, const int64_t *details, int count)
{
    size_t length = 0, room = sizeof error->message;
    for (int used = 0; *text && length + 1 < room;) {
        if (used < count && text[0] == '{' && text[1] == '}') {
            length += (size_t)snprintf(error->message + length, room - length, "%" PRId64, details[used++]);
            text += 2;
        } else {
            error->message[length++] = *text++;
        }
    }
    error->message[MIN(length, room - 1)] = '\0';
}

static void run_assertion(const Interpreter *interpreter, const Node *node)
{
    if (integer_operand(interpreter, node, 0))
        return;
    int count = node->operand_count - 1;
    int64_t *details = NEW_ARRAY(interpreter->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        details[i] = integer_operand(interpreter, node, 1 + i);
    hone_error error;
    assertion_message(&error, node->at.text, details, count);
    fail("%s", error.message);
}

static void run_item(const Interpreter *interpreter, const Node *node)
{
    hone_error error;
    if (!interpreter->sizes)
        fail("the graph has dynamic sizes, but none were given");
    if (!sizes_bind_item(interpreter->graph, node->at.sizes.items[0], integer_operand(interpreter, node, 0),
                         interpreter->sizes, &error))
        fail("%s", error.message);
}

/* ---- Regions ---- */

static void visit_region(Interpreter *interpreter, const Region *region, Visit visit);

/* Visits a node's regions and takes its results from the one numbered `chosen`, which may be -1. */
static void visit_branches(Interpreter *interpreter, const Node *node, int chosen, Visit visit)
{
    for (int r = 0; r < MAX_REGIONS && node->regions[r]; r++) {
        const Region *region = node->regions[r];
        bool is_wanted = map_find(&interpreter->wanted_regions, &region, sizeof region);
        visit_region(interpreter, region, r == chosen ? visit : is_wanted ? REGION_PROBED : REGION_SKIPPED);
        for (int i = 0; i < node->result_count; i++) {
            Value result = region->results.items[i];
            if (r == chosen)
                bind_result(interpreter, node, i, interpreter->slots[result]);
            if (uses_need_result(&interpreter->uses, node, i))
                release(interpreter, result);
        }
    }
}

static void visit_region(Interpreter *interpreter, const Region *region, Visit visit)
{
    LIST_EACH (item, region->nodes) {
        const Node *node = *item;
        bool needed = uses_need_node(&interpreter->uses, node), runs = needed && visit != REGION_SKIPPED;
        if (node->regions[0]) {
            int chosen = !runs ? -1 : node->op == OP_COND && !integer_operand(interpreter, node, 0);
            visit_branches(interpreter, node, chosen, visit);
        } else if (runs && node->op == OP_DETACH) {
            bind_result(interpreter, node, 0, interpreter->slots[node->operands[0]]);
        } else if (runs && node->op == OP_ITEM) {
            run_item(interpreter, node);
        } else if (runs && node->op != OP_ASSERT) {
            run_computation(interpreter, node);
        } else if (runs && visit == REGION_TAKEN) {
            run_assertion(interpreter, node);
        }
        for (int i = 0; needed && i < uses_operand_count(node); i++)
            release(interpreter, node->operands[i]);
    }
}

/* ---- The request ---- */

/* The type rules proved their facts from the sizes' ranges, or left them to the guards. */
static void check_sizes(const Graph *graph, const int64_t *sizes, int last_epoch)
{
    Syms symbols = sym_pool_sizes(graph->pool);
    for (int i = 0; i < symbols.count; i++) {
        Interval range = sym_bounds(symbols.items[i]);
        if (sym_epoch(symbols.items[i]) <= last_epoch && (sizes[i] < range.low || sizes[i] > range.high))
            fail("Expected size %s to be %s %" PRId64 ", but got %" PRId64, sym_leaf(symbols.items[i]).name,
                 sizes[i] < range.low ? ">=" : "<=", sizes[i] < range.low ? range.low : range.high, sizes[i]);
    }
    hone_error error;
    for (int epoch = 0; epoch <= last_epoch; epoch++)
        if (!sizes_check_guards(graph, epoch, sizes, &error))
            fail("%s", error.message);
}

static void take_given(Interpreter *interpreter, const Binding *given)
{
    Tensor due = describe(interpreter, given->value), tensor = given->tensor;
    bool fits = dtype_is_float(due.dtype) ? dtype_is_float(tensor.dtype) : tensor.dtype == due.dtype;
    fits = fits && tensor.rank == due.rank;
    for (int axis = 0; fits && axis < due.rank; axis++)
        fits = tensor.sizes[axis] == due.sizes[axis];
    if (!fits) {
        const Node *node = graph_node(interpreter->graph, given->value);
        fail("the tensor given for %s is not %s", node->op == OP_INPUT ? node->at.text : "a value",
             type_string(interpreter->arena, graph_type(interpreter->graph, given->value)));
    }
    interpreter->slots[given->value].tensor = tensor;
}

static void count_uses(Interpreter *interpreter)
{
    const Interpretation *request = interpreter->request;
    const Graph *graph = interpreter->graph;
    bool *cut = NEW_ARRAY(interpreter->arena, bool, graph->values.count);
    for (int i = 0; i < request->given_count; i++)
        cut[request->given[i].value] = true;
    interpreter->uses =
        (Uses){NEW_ARRAY(interpreter->arena, int, graph->values.count), cut, request->effects};
    for (int i = 0; i < request->wanted_count; i++) {
        Value value = request->wanted[i].value;
        interpreter->uses.counts[value]++;
        for (const Region *region = graph->values.items[value].region; region; region = region->parent)
            *map_place(&interpreter->wanted_regions, &region, sizeof region) = interpreter;
    }
    uses_count(&interpreter->uses, graph->body);
}

void graph_interpret(Arena *arena, const Graph *graph, const Interpretation *request)
{
    Arena *own = arena_create(arena);
    Interpretation current = *request;
    Interpreter interpreter = {own, graph, &current, .slots = NEW_ARRAY(own, Slot, graph->values.count),
                               .wanted_regions = {own}};
    if (request->sizes) {
        check_sizes(graph, request->sizes, request->effects ? 0 : graph->epoch);
        current.sizes = interpreter.sizes =
            arena_copy(own, request->sizes, (size_t)sym_pool_sizes(graph->pool).count, sizeof(int64_t));
    }
    for (int i = 0; i < request->given_count; i++)
        take_given(&interpreter, &request->given[i]);
    count_uses(&interpreter);
    visit_region(&interpreter, graph->body, REGION_TAKEN);

    for (int i = 0; i < request->wanted_count; i++) {
        Binding *wanted = &request->wanted[i];
        Tensor due = describe(&interpreter, wanted->value);
        due.dtype = request->exact && dtype_is_float(due.dtype) ? HONE_F64 : due.dtype;
        wanted->tensor = tensor_allocate(arena, due.dtype, due.rank, due.sizes);
        if (tensor_count(&due))
            elements_map(SCALAR_CAST, &interpreter.slots[wanted->value].tensor, &wanted->tensor);
        release(&interpreter, wanted->value);
    }
    arena_destroy(own);
}
