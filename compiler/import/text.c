/* Text graphs: a file's outline, the choice of a graph, and the positions in messages. */
#include <stdlib.h>
#include <string.h>

#include "import/import.h"
#include "import/text_reader.h"
#include "ops/dropout.h"

/* ---- The outline ---- */

enum { MAX_PARAMETERS = 64 };

static void add_section(Reader *reader, Map *sections, Words *names, Section section)
{
    section.body = reader_expect(reader, "{");
    reader->next = section.body + section.body->span + 1;
    reader->blamed = *section.name;
    void **place = map_place_text(sections, section.name->text);
    if (*place)
        fail("'%s' is already defined, on line %d", section.name->text, ((Section *)*place)->name->line);
    *place = COPY_ARRAY(reader->arena, &section, 1);
    LIST_PUSH(reader->arena, *names, section.name->text);
}

static void outline_def(Reader *reader)
{
    Section def = {reader->next};
    reader_take_free_name(reader);
    reader_expect(reader, "(");
    for (int count = 0; reader_more(reader, ")", &count);) {
        const char *parameter = reader_take_free_name(reader);
        if (words_find(def.words, parameter) >= 0)
            fail("two parameters are named '%s'", parameter);
        if (count > MAX_PARAMETERS)
            fail("a def has at most %d parameters", MAX_PARAMETERS);
        LIST_PUSH(reader->arena, def.words, parameter);
    }
    add_section(reader, &reader->defs, &reader->callable, def);
}

static void outline_graph(Reader *reader)
{
    static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    const Token *name = reader->next;
    if (name->kind != TOKEN_WORD || name->text[strspn(name->text, LETTERS)])
        reader_refuse_next(reader, "a graph's name, of letters, digits, '_', '.' and '-'");
    Section graph = {reader_take(reader)};
    while (reader->next->kind == TOKEN_WORD) {
        const char *word = reader->next->text;
        size_t key_length = strspn(word, LETTERS);
        if (!key_length || word[key_length] != '=')
            reader_refuse_next(reader, "key=value");
        LIST_PUSH(reader->arena, graph.words, reader_take(reader)->text);
    }
    LIST_PUSH(reader->arena, graph.words, NULL);
    add_section(reader, &reader->graphs, &reader->graph_names, graph);
}

static void outline(void *data)
{
    Reader *reader = data;
    reader_tokenize(reader);
    for (reader_skip_breaks(reader); reader->next->kind != TOKEN_END; reader_skip_breaks(reader)) {
        if (reader_accept(reader, "def"))
            outline_def(reader);
        else if (reader_accept(reader, "graph"))
            outline_graph(reader);
        else
            reader_refuse_next(reader, "'def' or 'graph'");
    }
    reader->blamed = (Token){0};
    if (!reader->graph_names.count)
        fail("the file has no graph");
}

/* ---- Building one graph ---- */

static const char *joined(Arena *arena, Words words)
{
    Text text = {arena};
    for (int i = 0; i < words.count; i++)
        text_add(&text, "%s%s", i ? ", " : "", words.items[i]);
    return text_string(&text);
}

static bool is_whole_number(const char *text)
{
    enum { MAX_DIGITS = 9 };
    return *text && !text[strspn(text, "0123456789")] && strlen(text) <= MAX_DIGITS;
}

/* The NAME of a graph's annotation parameter=NAME, or NULL. */
static const char *parameter_of(const Section *graph)
{
    static const char KEY[] = "parameter=";
    for (const char **word = graph->words.items; *word; word++)
        if (strncmp(*word, KEY, strlen(KEY)) == 0)
            return *word + strlen(KEY);
    return NULL;
}

/* The parameter's value is the number that the graph was asked for by, or else its own name. */
static void bind_parameter(Reader *reader, const Section *graph, Scope *scope)
{
    if (!parameter_of(graph))
        return;
    reader->blamed = *graph->name;
    if (!is_whole_number(graph->name->text))
        fail("a graph with a parameter is named by that parameter's default, a whole number");
    int64_t value = strtoll(reader->wanted ? reader->wanted : graph->name->text, NULL, 10);
    text_scope_bind(scope, parameter_of(graph), (Argument){ARGUMENT_INTEGER, .integer = sym_const(value)});
}

static const Section *choose_graph(Reader *reader)
{
    Words names = reader->graph_names;
    if (!reader->wanted && names.count > 1)
        fail("the file has several graphs, so name one of: %s", joined(reader->arena, names));
    const Section *graph = map_find_text(&reader->graphs, reader->wanted ? reader->wanted : names.items[0]);
    const Section *first = map_find_text(&reader->graphs, names.items[0]);
    if (!graph && names.count == 1 && parameter_of(first) && reader->wanted &&
        is_whole_number(reader->wanted))
        return first;
    if (!graph)
        fail("no graph is named '%s'; there %s: %s", reader->wanted, names.count > 1 ? "are" : "is",
             joined(reader->arena, names));
    return graph;
}

/* Looks through a graph and the defs that it reaches, so that one message can name them all. */
static void refuse_unsupported_ops(Reader *reader, const Section *graph)
{
    LIST(const Token *) bodies = {0};
    Map seen = {reader->arena};
    Words unsupported = {0};
    LIST_PUSH(reader->arena, bodies, graph->body);
    for (int i = 0; i < bodies.count; i++)
        for (const Token *token = bodies.items[i]; token < bodies.items[i] + bodies.items[i]->span; token++) {
            if (token->kind != TOKEN_NAME || !token_is(token + 1, "(") || map_find_text(&seen, token->text))
                continue;
            *map_place_text(&seen, token->text) = reader;
            const Section *def = map_find_text(&reader->defs, token->text);
            if (def)
                LIST_PUSH(reader->arena, bodies, def->body);
            if (token_aten_name(token) && !aten_find(token_aten_name(token))) {
                reader->blamed = unsupported.count ? reader->blamed : *token;
                LIST_PUSH(reader->arena, unsupported,
                          arena_printf(reader->arena, "%s (line %d)", token->text, token->line));
            }
        }
    if (unsupported.count)
        fail("unsupported op%s: %s", unsupported.count > 1 ? "s" : "", joined(reader->arena, unsupported));
}

static void build(void *data)
{
    Reader *reader = data;
    const Section *graph = choose_graph(reader);
    refuse_unsupported_ops(reader, graph);
    reader_add_callables(reader);
    reader->next = graph->body;
    Scope scope = {NULL, {reader->arena}};
    bind_parameter(reader, graph, &scope);
    reader_block(reader, &scope, NULL);
    reader->graph->origin = NULL;
    reader->blamed = *graph->name;
    graph_verify(reader->graph);
}

/* ---- Entry points ---- */

/* Runs a step. If it fails, fails again with the position, and the uses of defs that led there. */
static void run_step(void (*step)(void *reader), Reader *reader, const char *label)
{
    hone_error error;
    if (fail_protect(step, reader, &error))
        return;
    if (!reader->blamed.line)
        fail("%s: %s", label, error.message);
    Text uses = {reader->arena};
    for (int i = reader->uses.count - 1; i >= 0; i--)
        text_add(&uses, " (in %s, used on line %d)", reader->uses.items[i]->text,
                 reader->uses.items[i]->line);
    fail("%s:%d:%d: %s%s", label, reader->blamed.line, reader->blamed.column, error.message,
         text_string(&uses));
}

static Reader read_outline(Arena *parent, const char *text, const char *label)
{
    Arena *arena = arena_create(parent);
    Reader reader = {arena,
                     text,
                     .defs = {arena},
                     .graphs = {arena},
                     .primitives = {arena},
                     .sizes = {arena},
                     .declared = {arena}};
    run_step(outline, &reader, label);
    return reader;
}

Graph *import_text(Arena *arena, const char *text, const char *label, const char *name)
{
    Reader reader = read_outline(arena, text, label);
    reader.wanted = name;
    reader.graph = graph_create(arena, sym_pool_create(arena));
    run_step(build, &reader, label);
    ops_advance_random_state(reader.graph);
    arena_destroy(reader.arena);
    return reader.graph;
}

void import_text_list(Arena *arena, const char *text, const char *label, hone_graph_visitor *visit,
                      void *data)
{
    Reader reader = read_outline(arena, text, label);
    LIST_EACH (name, reader.graph_names) {
        const Section *graph = map_find_text(&reader.graphs, *name);
        visit(data, *name, graph->words.items);
    }
}
