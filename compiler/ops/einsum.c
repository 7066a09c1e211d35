/* Einstein's notation, as a chain of matrix products.
 *
 * Every axis gets a label: a letter, or for an ellipsis a small number that counts from its end. */
#include <ctype.h>
#include <string.h>

#include "ops/products.h"
#include "ops/reduce.h"
#include "ops/views.h"

typedef struct {
    Value value;
    char labels[MAX_RANK + 1];
} Term;

static void add_label(char *labels, int label)
{
    size_t length = strlen(labels);
    if (strchr(labels, label))
        fail("a subscript that repeats within one term of einsum is not supported");
    if (length == MAX_RANK)
        fail("a term of einsum has more than %d axes", MAX_RANK);
    labels[length] = (char)label;
}

static int count_letters(const char *text, size_t length)
{
    int count = 0;
    for (size_t i = 0; i < length; i++)
        count += isalpha((unsigned char)text[i]) != 0;
    return count;
}

static void read_labels(char *labels, const char *text, size_t length, int ellipsis_rank)
{
    for (size_t i = 0; i < length; i++) {
        if (strncmp(text + i, "...", 3) == 0) {
            for (int label = ellipsis_rank; label > 0; label--)
                add_label(labels, label);
            i += 2;
        } else if (isalpha((unsigned char)text[i])) {
            add_label(labels, text[i]);
        } else if (text[i] != ' ') {
            fail("einsum's equation has a stray '%c'", text[i]);
        }
    }
}

static int uses(const Term *terms, int count, int label)
{
    int found = 0;
    for (int i = 0; i < count; i++)
        found += strchr(terms[i].labels, label) != NULL;
    return found;
}

/* Fills in a term for each operand, and then one for the result. */
static void read_equation(const Graph *graph, const char *text, Term *terms, int count)
{
    int ellipsis_rank = 0;
    for (int i = 0; i < count; i++) {
        size_t length = strcspn(text, ",-");
        int rank = ops_rank(graph, terms[i].value), unnamed = rank - count_letters(text, length);
        read_labels(terms[i].labels, text, length, unnamed);
        if ((int)strlen(terms[i].labels) != rank || (text[length] == ',') != (i < count - 1))
            fail("einsum's equation does not fit its operands");
        ellipsis_rank = MAX(ellipsis_rank, unnamed);
        text += length + (text[length] == ',');
    }
    char *result = terms[count].labels;
    if (*text) {
        text += strncmp(text, "->", 2) == 0 ? 2 : 0;
        read_labels(result, text, strlen(text), ellipsis_rank);
        return;
    }
    read_labels(result, "...", 3, ellipsis_rank);
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (uses(terms, count, letter) == 1)
            add_label(result, letter);
}

static int axis_of(const Term *term, int label)
{
    const char *found = strchr(term->labels, label);
    if (!found)
        fail("einsum's result has the subscript '%c', which no operand has", label);
    return (int)(found - term->labels);
}

/* Permutes a term to the order of `labels`, and sums over its other axes. */
static Value arrange(Graph *graph, const Term *term, const char *labels)
{
    Shape order = {0};
    for (const char *label = labels; *label; label++)
        shape_push(&order, sym_const(axis_of(term, *label)));
    int kept = order.count;
    for (int i = 0; term->labels[i]; i++)
        if (!strchr(labels, term->labels[i]))
            shape_push(&order, sym_const(i));
    return ops_reduce(graph, REDUCE_SUM, ops_permute(graph, term->value, order),
                      axes_between(kept, order.count));
}

/* The labels of `term` that are, or are not, in `other` and in the `later` terms. */
static const char *choose(Graph *graph, const Term *term, const Term *other, bool shared, const Term *later,
                          int later_count, bool needed)
{
    char *chosen = NEW_ARRAY(graph->arena, char, MAX_RANK + 1);
    for (const char *label = term->labels; *label; label++)
        if ((uses(other, 1, *label) > 0) == shared && (uses(later, later_count, *label) > 0) == needed)
            add_label(chosen, *label);
    return chosen;
}

/* Broadcasts the axes from `first` to `sizes`, and merges them. */
static Value merge_axes(Graph *graph, Value x, int first, Shape sizes)
{
    Shape all = ops_shape(graph, x);
    memcpy(all.items + first, sizes.items, (size_t)sizes.count * sizeof(Sym));
    return ops_flatten(graph, ops_broadcast(graph, x, all), first, first + sizes.count);
}

static Term contract(Graph *graph, const Term *a, const Term *b, const Term *later, int later_count)
{
    const char *batch = choose(graph, a, b, true, later, later_count, true);
    const char *summed = choose(graph, a, b, true, later, later_count, false);
    const char *rows = choose(graph, a, b, false, later, later_count, true);
    const char *columns = choose(graph, b, a, false, later, later_count, true);
    Value left = arrange(graph, a, arena_printf(graph->arena, "%s%s%s", batch, rows, summed));
    Value right = arrange(graph, b, arena_printf(graph->arena, "%s%s%s", batch, summed, columns));

    int first = (int)strlen(batch), rows_end = first + (int)strlen(rows),
        summed_end = first + (int)strlen(summed);
    Shape left_sizes = ops_shape(graph, left), right_sizes = ops_shape(graph, right);
    Shape depth = ops_common_shape(graph, shape_part(left_sizes, rows_end, left_sizes.count),
                                   shape_part(right_sizes, first, summed_end));
    left = ops_flatten(graph, merge_axes(graph, left, rows_end, depth), first, rows_end);
    right = merge_axes(graph, ops_flatten(graph, right, summed_end, right_sizes.count), first, depth);

    Shape free = shape_join(shape_part(left_sizes, first, rows_end),
                            shape_part(right_sizes, summed_end, right_sizes.count));
    Term product = {ops_reshape_axes(graph, ops_matmul(graph, left, right), first, first + 2, free)};
    for (const char *label = arena_printf(graph->arena, "%s%s%s", batch, rows, columns); *label; label++)
        add_label(product.labels, *label);
    return product;
}

Value ops_einsum(Graph *graph, const char *equation, const Value *operands, int count)
{
    Term *terms = NEW_ARRAY(graph->arena, Term, count + 1);
    for (int i = 0; i < count; i++)
        terms[i].value = operands[i];
    read_equation(graph, equation, terms, count);
    Term product = terms[0];
    for (int i = 1; i < count; i++)
        product = contract(graph, &product, &terms[i], terms + i + 1, count - i);
    return arrange(graph, &product, terms[count].labels);
}
