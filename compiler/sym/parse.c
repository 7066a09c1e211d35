/* Precedence climbing over Python's integer expressions. Every function returns NULL at a fault,
 * and leaves the cursor there. */
#include "sym/parse.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "sym/node.h"

enum { MAX_NESTING = 64, MAX_EXPONENT = 62 };

typedef enum {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_COMPARE,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_SIGN,
    LEVEL_POWER
} Level;

typedef struct {
    const char *at;
    SymResolver *resolve;
    void *data;
    int depth;
} Parser;

static Sym negation(Sym condition)
{
    return sym_sub(sym_const(1), condition);
}

static Sym differs(Sym a, Sym b)
{
    return negation(sym_equal(a, b));
}

static Sym truth(Sym x)
{
    return sym_bounds(x).low >= 0 && sym_bounds(x).high <= 1 ? x : differs(x, sym_const(0));
}

/* Minimum and maximum, unlike products, stay small along a chain of conditions. */
static Sym either(Sym a, Sym b)
{
    return sym_max(truth(a), truth(b));
}

static Sym both(Sym a, Sym b)
{
    return sym_min(truth(a), truth(b));
}

static Sym greater(Sym a, Sym b)
{
    return sym_less(b, a);
}

static Sym at_most(Sym a, Sym b)
{
    return sym_less(a, sym_offset(b, 1));
}

static Sym at_least(Sym a, Sym b)
{
    return at_most(b, a);
}

static Sym power(Sym base, Sym exponent)
{
    if (!sym_is_const(exponent) || sym_value(exponent) < 0 || sym_value(exponent) > MAX_EXPONENT)
        return NULL;
    Sym result = sym_const(1);
    for (int64_t i = 0; i < sym_value(exponent); i++)
        result = sym_mul(result, base);
    return result;
}

typedef struct {
    const char *spelling;
    Level level;
    Sym (*apply)(Sym a, Sym b);
} Operator;

/* A spelling comes before any that it begins with. */
static const Operator OPERATORS[] = {
    {"or", LEVEL_OR, either},       {"and", LEVEL_AND, both},       {"==", LEVEL_COMPARE, sym_equal},
    {"!=", LEVEL_COMPARE, differs}, {"<=", LEVEL_COMPARE, at_most}, {">=", LEVEL_COMPARE, at_least},
    {"<", LEVEL_COMPARE, sym_less}, {">", LEVEL_COMPARE, greater},  {"+", LEVEL_SUM, sym_add},
    {"-", LEVEL_SUM, sym_sub},      {"**", LEVEL_POWER, power},     {"*", LEVEL_PRODUCT, sym_mul},
    {"//", LEVEL_PRODUCT, sym_div}, {"%", LEVEL_PRODUCT, sym_mod},
};

static const char *after_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static bool accept(Parser *parser, const char *spelling)
{
    const char *at = after_blanks(parser->at);
    size_t length = strlen(spelling);
    if (strncmp(at, spelling, length) != 0 ||
        (is_word_character(spelling[0]) && is_word_character(at[length])))
        return false;
    parser->at = at + length;
    return true;
}

static Sym parse_level(Parser *parser, Level lowest);

static Sym parse_nested(Parser *parser, Level lowest)
{
    if (parser->depth == MAX_NESTING)
        return NULL;
    parser->depth++;
    Sym result = parse_level(parser, lowest);
    parser->depth--;
    return result;
}

static Sym parse_integer(Parser *parser)
{
    char *end;
    Sym value = node_const(strtoll(parser->at, &end, 10)); /* one that saturates is too large as well */
    if (!value || is_word_character(*end) || *end == '.')
        return NULL;
    parser->at = end;
    return value;
}

static Sym parse_extreme(Parser *parser, Sym (*combine)(Sym a, Sym b))
{
    Sym result = accept(parser, "(") ? parse_nested(parser, LEVEL_OR) : NULL;
    while (result && accept(parser, ",")) {
        Sym next = parse_nested(parser, LEVEL_OR);
        result = next ? combine(result, next) : NULL;
    }
    return result && accept(parser, ")") ? result : NULL;
}

static Sym parse_operand(Parser *parser, Level lowest)
{
    if (lowest <= LEVEL_NOT && accept(parser, "not")) {
        Sym operand = parse_nested(parser, LEVEL_NOT);
        return operand ? negation(truth(operand)) : NULL;
    }
    if (accept(parser, "-")) {
        Sym operand = parse_nested(parser, LEVEL_SIGN);
        return operand ? sym_scale(operand, -1) : NULL;
    }
    if (accept(parser, "+"))
        return parse_nested(parser, LEVEL_SIGN);
    if (accept(parser, "(")) {
        Sym inner = parse_nested(parser, LEVEL_OR);
        return inner && accept(parser, ")") ? inner : NULL;
    }
    if (accept(parser, "min") || accept(parser, "Min"))
        return parse_extreme(parser, sym_min);
    if (accept(parser, "max") || accept(parser, "Max"))
        return parse_extreme(parser, sym_max);
    parser->at = after_blanks(parser->at);
    if (isdigit((unsigned char)*parser->at))
        return parse_integer(parser);
    return is_word_character(*parser->at) && parser->resolve ? parser->resolve(&parser->at, parser->data)
                                                             : NULL;
}

static const Operator *accept_operator(Parser *parser, Level lowest)
{
    for (int i = 0; i < COUNT_OF(OPERATORS); i++)
        if (OPERATORS[i].level >= lowest && accept(parser, OPERATORS[i].spelling))
            return &OPERATORS[i];
    return NULL;
}

static Sym parse_level(Parser *parser, Level lowest)
{
    Sym left = parse_operand(parser, lowest);
    Sym compared = NULL; /* the b of a < b, as a < b < c means a < b and b < c */
    for (const Operator *found; left && (found = accept_operator(parser, lowest));) {
        Sym right = found->level == LEVEL_POWER ? parse_nested(parser, LEVEL_SIGN)
                                                : parse_level(parser, found->level + 1);
        if (!right)
            return NULL;
        bool comparing = found->level == LEVEL_COMPARE;
        left = comparing && compared ? both(left, found->apply(compared, right)) : found->apply(left, right);
        compared = comparing ? right : NULL;
    }
    return left;
}

Sym sym_parse(const char **cursor, SymResolver *resolve, void *data)
{
    Parser parser = {*cursor, resolve, data};
    Sym result = parse_level(&parser, LEVEL_OR);
    *cursor = parser.at;
    return result;
}
