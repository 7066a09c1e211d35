/* The reader of text graphs, private to import/text*.c. docs/text-graphs.md describes the language.
 *
 * There is no syntax tree. A file becomes tokens and an outline of its defs and graphs; the tokens of
 * one graph are then run from first to last, and those of a def or a loop again at each use. Values
 * are ATen's Arguments. Code here just calls `fail`, and text.c adds the position of `blamed`. */
#ifndef HONE_IMPORT_TEXT_READER_H
#define HONE_IMPORT_TEXT_READER_H

#include "import/aten.h"

enum { MAX_TEXT_NESTING = 200 };

typedef enum {
    TOKEN_END,
    TOKEN_BREAK, /* a line's end outside () and [], or a semicolon */
    TOKEN_NAME,  /* it may hold dots */
    TOKEN_WORD,  /* a graph's name or annotation */
    TOKEN_INTEGER,
    TOKEN_REAL,
    TOKEN_STRING,
    TOKEN_MARK, /* punctuation or an operator */
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *text;        /* of a string, without its quotes and escapes */
    const char *start, *end; /* in the source */
    int line, column;
    int span; /* from an opening bracket to its partner, in tokens */
} Token;

typedef LIST(Argument) Arguments;
typedef LIST(const char *) Words;

/* A def or a graph. */
typedef struct {
    const Token *name, *body;
    Words words; /* a def's parameters, or a graph's annotations and then NULL */
} Section;

typedef struct Scope {
    const struct Scope *parent;
    Map values; /* of Argument */
    Words names;
    const char *origin;
    bool repeated; /* it is in a def or a loop, so its declarations are numbered */
} Scope;

typedef struct {
    Arena *arena; /* for what does not outlive the reading */
    const char *source;
    LIST(Token) tokens;
    const Token *next;
    Token blamed;
    Map defs, graphs; /* of Section */
    Map primitives;
    Words callable, graph_names;

    const char *wanted; /* the name of the graph to build, or NULL for the only one */
    Graph *graph;
    Scope *scope;
    LIST(const Token *) uses; /* the calls of the defs being inlined, outermost first */
    int nesting;
    int64_t steps_left;
    Map sizes;
    Map declared; /* of int: how often each name of an input or a weight has been numbered */
    int64_t weight_bytes;
    int weight_count;
} Reader;

/* ---- text_tokens.c ---- */

/* Checks the version line and the brackets, and leaves `next` after the version. */
void reader_tokenize(Reader *reader);

/* Whether it is this name or mark. */
bool token_is(const Token *token, const char *text);

const Token *reader_take(Reader *reader);
bool reader_accept(Reader *reader, const char *text);
const Token *reader_expect(Reader *reader, const char *text);
void reader_skip_breaks(Reader *reader);
_Noreturn void reader_refuse_next(Reader *reader, const char *expected);

/* Takes a name that can be given a value. */
const char *reader_take_free_name(Reader *reader);

/* For `while (reader_more(reader, "]", &count))` around the items of a list, after its opening. */
bool reader_more(Reader *reader, const char *closer, int *count);

/* Bound the work and the stack. `reader_nest` takes a negative amount on the way out. */
void reader_spend(Reader *reader, int64_t steps);
void reader_nest(Reader *reader, int levels);

int words_find(Words words, const char *word); /* -1 if absent */
_Noreturn void fail_unknown(const char *what, const char *name, Words known);

/* ---- text_expression.c ---- */

Argument reader_expression(Reader *reader);
Arguments reader_arguments(Reader *reader); /* in parentheses, with keywords */
Argument reader_name(Reader *reader);
void text_scope_bind(Scope *scope, const char *name, Argument value);
Argument argument_of_list(Arguments items);

/* The items of nested lists, in order; anything else is one item. */
Arguments reader_flatten(Reader *reader, Argument value);

/* Each fails, naming `what`, if the value is of another kind. */
Argument expect_kind(Argument value, ArgumentKind kind, const char *what);
int64_t expect_constant(Argument value, const char *what);
Scalar expect_scalar(Argument value, DType dtype, const char *what);
Syms expect_integers(Reader *reader, Argument value, const char *what);
const Value *expect_tensors(Reader *reader, Arguments values, const char *what);

/* ---- text_call.c ---- */

void reader_add_callables(Reader *reader);
Argument reader_call(Reader *reader);

/* What follows "aten." if the token begins such a call; otherwise NULL. */
const char *token_aten_name(const Token *token);

/* Puts arguments in the order of `names`, as Python would. The first `required` must be given; the
 * others are none if left out. */
const Argument *reader_match(Reader *reader, Arguments given, const char *callee, Words names, int required);

/* ---- text_statement.c ---- */

/* Runs the statements in braces. If the last is `ending` and its values, returns them; otherwise an
 * empty list. `ending` may be NULL. */
Argument reader_block(Reader *reader, Scope *scope, const char *ending);
Argument reader_loop(Reader *reader);

/* ---- text_weight.c ---- */

/* Reads what follows a weight's type. */
const Weight *reader_weight(Reader *reader, Type type, bool is_parameter);

#endif
