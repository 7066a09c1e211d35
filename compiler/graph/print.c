/* Prints a graph as text. Values are numbered in order of appearance, and sizes, inputs and weights
 * keep their names where the text form allows, so the text depends on no handle. */
#include "graph/print.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_VALUES_SHOWN = 64 }; /* a larger weight without a seed is only declared */

typedef struct {
    Text *text;
    const Graph *graph;
    Arena *scratch;
    const char **value_names, **size_names;
    Map taken;
    int numbered;
    int depth;
} Printer;

/* ---- Names ---- */

bool graph_name_is_free(const char *word)
{
    static const char *const RESERVED[] = {"true", "false", "none", "inf", "nan", "min",
                                           "max",  "Min",   "Max",  "and", "or",  "not"};
    for (int i = 0; i < COUNT_OF(RESERVED); i++)
        if (strcmp(word, RESERVED[i]) == 0)
            return false;
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    DType dtype;
    return *word && !isdigit((unsigned char)*word) && !dtype_from_name(word, &dtype);
}

static bool looks_numbered(const char *name)
{
    return name[0] == 'v' && name[1] && !name[1 + strspn(name + 1, "0123456789")];
}

/* `wanted` may be NULL. */
static const char *choose_name(Printer *printer, const char *wanted)
{
    if (!wanted || !graph_name_is_free(wanted) || looks_numbered(wanted) ||
        map_find_text(&printer->taken, wanted))
        return arena_printf(printer->scratch, "v%d", ++printer->numbered);
    *map_place_text(&printer->taken, wanted) = printer;
    return wanted;
}

/* ---- Pieces of a line ---- */

static void start_line(Printer *printer, const char *words)
{
    text_add(printer->text, "%*s%s", 4 * printer->depth, "", words);
}

static void print_string(Text *text, const char *string)
{
    text_add(text, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        if (*at == '"' || *at == '\\')
            text_add(text, "\\%c", *at);
        else if (*at == '\n')
            text_add(text, "\\n");
        else
            text_add(text, iscntrl(*at) ? "\\x%02x" : "%c", *at);
    }
    text_add(text, "\"");
}

/* The fewest digits that give the same value of `dtype`. */
static void print_real(Text *text, double value, DType dtype)
{
    char digits[32];
    int whole_digits = fabs(value) >= 1 && fabs(value) < 1e9 ? (int)log10(fabs(value)) + 1 : 1;
    for (int precision = whole_digits; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (scalar_cast((Scalar){strtod(digits, NULL)}, HONE_F64, dtype).real == value)
            break;
    }
    text_add(text, "%s%s", digits, strpbrk(digits, ".en") ? "" : ".0");
}

static void print_scalar(Text *text, Scalar value, DType dtype)
{
    if (dtype_is_float(dtype))
        print_real(text, value.real, dtype);
    else if (dtype == HONE_BOOL)
        text_add(text, "%s", value.integer ? "true" : "false");
    else
        text_add(text, "%" PRId64, value.integer);
}

static void print_size_name(Text *text, Sym size, void *data)
{
    const Printer *printer = data;
    text_add(text, "%s", printer->size_names[sym_leaf(size).number]);
}

static void print_sym(Printer *printer, Sym x)
{
    sym_print(printer->text, x, &(SymStyle){.leaf = print_size_name, .data = printer});
}

static void print_syms(Printer *printer, Syms list)
{
    text_add(printer->text, "[");
    for (int i = 0; i < list.count; i++) {
        text_add(printer->text, "%s", i ? ", " : "");
        print_sym(printer, list.items[i]);
    }
    text_add(printer->text, "]");
}

static void print_values(Printer *printer, const Value *values, int count)
{
    for (int i = 0; i < count; i++)
        text_add(printer->text, "%s%s", i ? ", " : "", printer->value_names[values[i]]);
}

/* NAME: TYPE, with the name that the caller knows it by in between, if that differs. */
static void define_value(Printer *printer, Value value, const char *outer_name)
{
    const char *name = printer->value_names[value] = choose_name(printer, outer_name);
    text_add(printer->text, "%s", name);
    if (outer_name && name != outer_name) {
        text_add(printer->text, " ");
        print_string(printer->text, outer_name);
    }
    Type type = graph_type(printer->graph, value);
    text_add(printer->text, ": %s", dtype_name(type.dtype));
    print_syms(printer, (Syms){type.sizes, type.rank});
}

/* ---- Nodes ---- */

static void print_weight(Printer *printer, const Weight *weight)
{
    Text *text = printer->text;
    const Tensor *tensor = &weight->tensor;
    if (weight->seeded) {
        text_add(text, " = %s(", weight->distribution == RANDOM_NORMAL ? "normal" : "uniform");
        print_real(text, weight->a, HONE_F64);
        text_add(text, ", ");
        print_real(text, weight->b, HONE_F64);
        text_add(text, ", seed=%" PRId64 ")", (int64_t)weight->seed);
    } else if (tensor->data && tensor_count(tensor) <= MOST_VALUES_SHOWN) {
        Scalar values[MOST_VALUES_SHOWN];
        Tensor wide = tensor_dense(values, dtype_is_float(tensor->dtype) ? HONE_F64 : HONE_I64, tensor->rank,
                                   tensor->sizes);
        tensor_copy(&wide, tensor);
        text_add(text, " = [");
        for (int i = 0; i < tensor_count(tensor); i++) {
            text_add(text, "%s", i ? ", " : "");
            print_scalar(text, values[i], tensor->dtype);
        }
        text_add(text, "]");
    }
}

static void print_field(Printer *printer, const Node *node, const Field *field)
{
    Text *text = printer->text;
    const void *member = field_of(&node->at, field);
    text_add(text, "%s=", field->name);
    switch (field->kind) {
    case FIELD_DTYPE: text_add(text, "%s", dtype_name(node->at.dtype)); break;
    case FIELD_INT: text_add(text, "%d", *(const int *)member); break;
    case FIELD_REAL: print_scalar(text, (Scalar){.real = *(const double *)member}, HONE_F64); break;
    case FIELD_SYMS: print_syms(printer, *(const Syms *)member); break;
    case FIELD_VALUE:
        print_scalar(text, node->at.value, graph_type(printer->graph, node->result).dtype);
        break;
    default: print_string(text, node->at.text); break;
    }
}

static void print_call(Printer *printer, const Node *node)
{
    const Primitive *primitive = primitive_of(node->op);
    text_add(printer->text, "%s(", primitive_call_name(printer->scratch, node));
    print_values(printer, node->operands, node->operand_count);
    int printed = node->operand_count;
    for (const Field *const *field = primitive->fields; *field; field++)
        if (graph_field_is_written(node->op, &node->at, *field)) {
            text_add(printer->text, "%s", printed++ ? ", " : "");
            print_field(printer, node, *field);
        }
    text_add(printer->text, ")");
}

bool graph_field_is_written(OpKind op, const Attributes *at, const Field *field)
{
    if (op == OP_MAP && field->kind == FIELD_DTYPE)
        return at->scalar == SCALAR_CAST;
    return field->kind != FIELD_SCALAR_OP && field->kind != FIELD_REDUCER;
}

static void print_nodes(Printer *printer, const Region *region, const char *origin);

static void print_region(Printer *printer, const Region *region, const char *origin)
{
    text_add(printer->text, " {\n");
    printer->depth++;
    print_nodes(printer, region, origin);
    if (region->results.count) {
        start_line(printer, "yield ");
        print_values(printer, region->results.items, region->results.count);
        text_add(printer->text, "\n");
    }
    printer->depth--;
    start_line(printer, "}");
}

static const char *bound_string(Arena *arena, int64_t bound)
{
    return bound == INT64_MAX ? "inf" : bound == INT64_MIN ? "-inf" : arena_printf(arena, "%" PRId64, bound);
}

/* `value` is 0 for a size of the inputs. */
static void print_size(Printer *printer, Sym size, Value value)
{
    Interval range = sym_bounds(size);
    const char *name = printer->size_names[sym_leaf(size).number] = choose_name(printer, sym_leaf(size).name);
    start_line(printer, "size ");
    text_add(printer->text, "%s in [%s, %s] hint %" PRId64 "%s%s\n", name,
             bound_string(printer->scratch, range.low), bound_string(printer->scratch, range.high),
             sym_hint(size), value ? " = " : "", value ? printer->value_names[value] : "");
}

static void print_guards(Printer *printer, int epoch)
{
    LIST_EACH (guard, printer->graph->guards) {
        if (guard->inferred || sym_epoch(guard->holds) != epoch)
            continue;
        start_line(printer, "guard ");
        print_sym(printer, guard->holds);
        text_add(printer->text, ", ");
        print_string(printer->text, guard->text);
        text_add(printer->text, "\n");
    }
}

static void print_node(Printer *printer, const Node *node)
{
    if (node->op == OP_ITEM) {
        print_size(printer, node->at.sizes.items[0], node->operands[0]);
        print_guards(printer, sym_epoch(node->at.sizes.items[0]));
        return;
    }
    start_line(printer, "");
    if (node->op == OP_INPUT || node->op == OP_WEIGHT) {
        bool is_parameter = node->op == OP_WEIGHT && node->at.weight->is_parameter;
        text_add(printer->text, "%s ", is_parameter ? "parameter" : primitive_of(node->op)->name);
        define_value(printer, node->result, node->at.text);
        if (node->at.weight)
            print_weight(printer, node->at.weight);
    } else {
        for (int i = 0; i < node->result_count; i++) {
            define_value(printer, node->result + i, NULL);
            text_add(printer->text, "%s", i + 1 < node->result_count ? ", " : " = ");
        }
        print_call(printer, node);
        for (int i = 0; i < primitive_of(node->op)->region_count; i++) {
            text_add(printer->text, "%s", i ? " else" : "");
            print_region(printer, node->regions[i], node->origin);
        }
    }
    text_add(printer->text, "\n");
}

static void print_origin(Printer *printer, const char *origin)
{
    start_line(printer, origin ? "origin " : "origin none");
    if (origin)
        print_string(printer->text, origin);
    text_add(printer->text, "\n");
}

static void print_nodes(Printer *printer, const Region *region, const char *origin)
{
    LIST_EACH (node, region->nodes) {
        const char *next = (*node)->origin;
        if (origin && next ? strcmp(origin, next) != 0 : origin != next)
            print_origin(printer, next);
        origin = next;
        print_node(printer, *node);
    }
}

/* ---- The graph ---- */

static void print_sizes(Printer *printer)
{
    Syms sizes = sym_pool_sizes(printer->graph->pool);
    printer->size_names = NEW_ARRAY(printer->scratch, const char *, sizes.count);
    LIST_EACH (size, sizes)
        if (!sym_epoch(*size))
            print_size(printer, *size, 0);
    print_guards(printer, 0);
}

static void print_outputs(Printer *printer)
{
    const Graph *graph = printer->graph;
    for (int i = 0; i < graph->output_names.count; i++) {
        start_line(printer, "output ");
        if (strcmp(graph->output_names.items[i], arena_printf(printer->scratch, "output_%d", i)) != 0) {
            print_string(printer->text, graph->output_names.items[i]);
            text_add(printer->text, " = ");
        }
        text_add(printer->text, "%s\n", printer->value_names[graph->body->results.items[i]]);
    }
}

void graph_print(Text *text, const Graph *graph)
{
    Arena *scratch = arena_create(text->arena);
    Printer printer = {
        text,      graph, scratch, NEW_ARRAY(scratch, const char *, graph->values.count), .taken = {scratch},
        .depth = 1};
    text_add(text, "hone %d\n\ngraph main {\n", TEXT_FORM_VERSION);
    print_sizes(&printer);
    print_nodes(&printer, graph->body, NULL);
    print_outputs(&printer);
    text_add(text, "}\n");
    arena_destroy(scratch);
}
