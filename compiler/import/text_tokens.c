/* Turning a text graph into tokens, and stepping through them. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "graph/print.h"
#include "import/text_reader.h"

/* What defs and loops may add to the work of reading each token once. */
enum { MAX_EXPANSION = 1000000 };

static const char DIGITS[] = "0123456789", OPENERS[] = "([{", CLOSERS[] = ")]}";

typedef struct {
    Reader *reader;
    const char *at, *line_start;
    int line;
    int open[MAX_TEXT_NESTING], depth; /* the unclosed brackets, as indices of tokens */
    bool in_header;                    /* between `graph` and its brace */
} Lexer;

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '.';
}

static void skip_blanks(Lexer *lexer)
{
    lexer->at += strspn(lexer->at, " \t\r");
    if (*lexer->at == '#')
        lexer->at += strcspn(lexer->at, "\n");
}

static TokenKind scan_number(Lexer *lexer)
{
    const char *whole_end = lexer->at + strspn(lexer->at, DIGITS), *at = whole_end;
    if (*at == '.')
        at += 1 + strspn(at + 1, DIGITS);
    if (*at == 'e' || *at == 'E') {
        const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
        at = isdigit((unsigned char)*exponent) ? exponent + strspn(exponent, DIGITS) : at;
    }
    if (is_name_character(*at))
        fail("this is neither a number nor a name");
    lexer->at = at;
    return at == whole_end ? TOKEN_INTEGER : TOKEN_REAL;
}

/* Reads what follows a backslash. */
static char scan_escape(Lexer *lexer)
{
    const char *at = lexer->at++;
    if (*at == '"' || *at == '\\')
        return *at;
    if (*at == 'n' || *at == 't')
        return *at == 'n' ? '\n' : '\t';
    bool is_hexadecimal = *at == 'x' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
    long code = is_hexadecimal ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : 0;
    if (!code)
        fail("this string has an unknown escape; there are \\\", \\\\, \\n, \\t and \\x01 to \\xff");
    lexer->at += 2;
    return (char)code;
}

static const char *scan_string(Lexer *lexer)
{
    Text text = {lexer->reader->arena};
    for (lexer->at++; *lexer->at != '"';) {
        char character = *lexer->at++;
        if (!character || character == '\n')
            fail("this string does not end on its line");
        text_add(&text, "%c", character == '\\' ? scan_escape(lexer) : character);
    }
    lexer->at++;
    return text_string(&text);
}

static void scan_mark(Lexer *lexer)
{
    char first = *lexer->at++;
    if (!strchr("()[]{},:=+-*/%<>!", first))
        fail(isprint((unsigned char)first) ? "unexpected character '%c'" : "unexpected byte 0x%02x",
             (unsigned char)first);
    lexer->at += (strchr("=<>!", first) && *lexer->at == '=') || (strchr("*/", first) && *lexer->at == first);
}

static TokenKind scan(Lexer *lexer, const char **text)
{
    unsigned char first = (unsigned char)*lexer->at;
    if (!first)
        return TOKEN_END;
    if (first == '\n' || first == ';') {
        lexer->at++;
        return TOKEN_BREAK;
    }
    if (lexer->in_header && first != '{') {
        lexer->at += strcspn(lexer->at, " \t\r\n#{");
        return TOKEN_WORD;
    }
    if (isdigit(first) || (first == '.' && isdigit((unsigned char)lexer->at[1])))
        return scan_number(lexer);
    if (first == '"') {
        *text = scan_string(lexer);
        return TOKEN_STRING;
    }
    if (!isalpha(first) && first != '_') {
        scan_mark(lexer);
        return TOKEN_MARK;
    }
    while (is_name_character(*lexer->at))
        lexer->at++;
    return TOKEN_NAME;
}

static Token *innermost_bracket(const Lexer *lexer)
{
    return lexer->depth ? &lexer->reader->tokens.items[lexer->open[lexer->depth - 1]] : NULL;
}

static void match_bracket(Lexer *lexer, char mark)
{
    int index = lexer->reader->tokens.count;
    if (strchr(OPENERS, mark)) {
        if (lexer->depth == MAX_TEXT_NESTING)
            fail("brackets nest more than %d deep", MAX_TEXT_NESTING);
        lexer->open[lexer->depth++] = index;
    } else if (strchr(CLOSERS, mark)) {
        Token *opener = innermost_bracket(lexer);
        if (!opener)
            fail("this '%c' closes nothing", mark);
        if (strchr(OPENERS, opener->text[0]) - OPENERS != strchr(CLOSERS, mark) - CLOSERS)
            fail("this '%c' does not close the '%s' of line %d", mark, opener->text, opener->line);
        opener->span = index - lexer->open[--lexer->depth];
    }
}

static TokenKind add_token(Lexer *lexer)
{
    Reader *reader = lexer->reader;
    skip_blanks(lexer);
    Token token = {
        .start = lexer->at, .line = lexer->line, .column = (int)(lexer->at - lexer->line_start) + 1};
    reader->blamed = token;
    token.kind = scan(lexer, &token.text);
    token.end = lexer->at;
    if (!token.text)
        token.text = arena_printf(reader->arena, "%.*s", (int)(token.end - token.start), token.start);
    if (token.kind == TOKEN_MARK)
        match_bracket(lexer, token.text[0]);
    lexer->in_header = token.kind == TOKEN_WORD || (!lexer->depth && token_is(&token, "graph"));
    bool ends_line = *token.start == '\n';
    if (ends_line) {
        lexer->line++;
        lexer->line_start = lexer->at;
    }
    if (!ends_line || !lexer->depth || token_is(innermost_bracket(lexer), "{"))
        LIST_PUSH(reader->arena, reader->tokens, token);
    return token.kind;
}

/* Comes before any other complaint, which would only puzzle someone who gave the wrong file. */
static void read_version(Lexer *lexer)
{
    for (skip_blanks(lexer); *lexer->at == '\n'; skip_blanks(lexer))
        add_token(lexer);
    lexer->reader->blamed = (Token){0};
    size_t gap = strncmp(lexer->at, "hone", 4) == 0 ? strspn(lexer->at + 4, " \t") : 0;
    if (!gap || !isdigit((unsigned char)lexer->at[4 + gap]))
        fail("not a text graph, which begins with the line 'hone %d'", TEXT_FORM_VERSION);
    char *end;
    long version = strtol(lexer->at + 4, &end, 10);
    if (version != TEXT_FORM_VERSION)
        fail("this is version %ld of the text form, and this Hone reads version %d", version,
             TEXT_FORM_VERSION);
    lexer->at = end;
}

void reader_tokenize(Reader *reader)
{
    const char *start = reader->source + (strncmp(reader->source, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    Lexer lexer = {reader, start, start, 1};
    read_version(&lexer);
    while (add_token(&lexer) != TOKEN_END)
        continue;
    if (lexer.depth) {
        reader->blamed = *innermost_bracket(&lexer);
        fail("this '%s' is never closed; is the file cut off?", reader->blamed.text);
    }
    reader->next = reader->tokens.items;
    reader->steps_left = MAX_EXPANSION + 4 * (int64_t)reader->tokens.count;
}

/* ---- Stepping ---- */

bool token_is(const Token *token, const char *text)
{
    return (token->kind == TOKEN_NAME || token->kind == TOKEN_MARK) && strcmp(token->text, text) == 0;
}

const Token *reader_take(Reader *reader)
{
    const Token *token = reader->next;
    reader->blamed = *token;
    reader_spend(reader, 1);
    reader->next += token->kind != TOKEN_END;
    return token;
}

bool reader_accept(Reader *reader, const char *text)
{
    return token_is(reader->next, text) && reader_take(reader);
}

const Token *reader_expect(Reader *reader, const char *text)
{
    if (!token_is(reader->next, text))
        reader_refuse_next(reader, arena_printf(reader->arena, "'%s'", text));
    return reader_take(reader);
}

void reader_skip_breaks(Reader *reader)
{
    while (reader->next->kind == TOKEN_BREAK)
        reader_take(reader);
}

void reader_refuse_next(Reader *reader, const char *expected)
{
    const Token *token = reader_take(reader);
    if (token->kind == TOKEN_END || *token->start == '\n')
        fail("expected %s before the end of the line", expected);
    fail("expected %s, not '%.*s'", expected, (int)MIN(token->end - token->start, 60), token->start);
}

const char *reader_take_free_name(Reader *reader)
{
    if (reader->next->kind != TOKEN_NAME)
        reader_refuse_next(reader, "a name");
    const char *name = reader_take(reader)->text;
    if (!graph_name_is_free(name))
        fail("'%s' cannot be a name, as it %s", name, strchr(name, '.') ? "has a dot" : "is a reserved word");
    return name;
}

bool reader_more(Reader *reader, const char *closer, int *count)
{
    if ((*count)++ && !token_is(reader->next, closer) && !reader_accept(reader, ","))
        reader_refuse_next(reader, arena_printf(reader->arena, "',' or '%s'", closer));
    return !reader_accept(reader, closer);
}

void reader_spend(Reader *reader, int64_t steps)
{
    if (steps > reader->steps_left)
        fail("defs, loops and lists expand to more than %d tokens", MAX_EXPANSION);
    reader->steps_left -= steps;
}

void reader_nest(Reader *reader, int levels)
{
    reader->nesting += levels;
    if (reader->nesting > MAX_TEXT_NESTING)
        fail("defs and expressions nest more than %d deep", MAX_TEXT_NESTING);
}

int words_find(Words words, const char *word)
{
    for (int i = 0; i < words.count; i++)
        if (strcmp(words.items[i], word) == 0)
            return i;
    return -1;
}

void fail_unknown(const char *what, const char *name, Words known)
{
    if (!known.count)
        fail("unknown %s '%s'", what, name);
    fail("unknown %s '%s'; did you mean '%s'?", what, name, text_nearest(name, known.items, known.count));
}
