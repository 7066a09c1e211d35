/* Finding spills in innermost loops.
 *
 * Loops come from the control-flow graph. A backward jump proves nothing, since compilers move rare
 * blocks to a function's end and jump back from there. Stack accesses prove nothing either, since
 * arrays live there too; but both compilers mark the accesses to spill slots in their comments. */
#include "cpu/spills.h"

#include <ctype.h>
#include <string.h>

#include "base/map.h"

typedef struct Block Block;
typedef LIST(Block *) Blocks;

struct Block {
    Blocks successors, predecessors;
    int spills;
    int followed;      /* successors that the search has been down */
    int entered, left; /* when the depth-first search did so, or 0 */
    Blocks latches;    /* the blocks that close a loop which begins here */
    const Block *loop; /* the last loop found to contain it */
};

typedef struct {
    Blocks blocks; /* the first is the entry */
    LIST(const char *) callees;
    int spills;     /* in its own loops, once counted */
    int counted_in; /* the last query that included it */
} Function;

struct Assembly {
    Arena *arena;
    Map functions, labels;
    int queries;
};

/* ---- Reading ---- */

typedef struct {
    Assembly *assembly;
    Function *function;
    Block *block;
} Reader;

static Block *labelled_block(Assembly *assembly, const char *label, size_t length)
{
    void **place = map_place(&assembly->labels, label, length);
    if (!*place)
        *place = NEW(assembly->arena, Block);
    return *place;
}

static void add_edge(Arena *arena, Block *from, Block *to)
{
    LIST_PUSH(arena, from->successors, to);
    LIST_PUSH(arena, to->predecessors, from);
}

static void begin_block(Reader *reader, Block *block, bool falls_through)
{
    if (falls_through)
        add_edge(reader->assembly->arena, reader->block, block);
    LIST_PUSH(reader->assembly->arena, reader->function->blocks, block);
    reader->block = block;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void read_label(Reader *reader, const char *label, size_t length)
{
    Assembly *assembly = reader->assembly;
    if (!starts_with(label, ".L")) {
        reader->function = NEW(assembly->arena, Function);
        *map_place(&assembly->functions, label, length) = reader->function;
        begin_block(reader, NEW(assembly->arena, Block), false);
    } else if (reader->function) {
        begin_block(reader, labelled_block(assembly, label, length), true);
    }
}

static bool is_vector_spill(const char *operands)
{
    bool marked = strstr(operands, "%sfp") || strstr(operands, " Spill") || strstr(operands, " Reload");
    bool on_x86 = strstr(operands, "%xmm") || strstr(operands, "%ymm") || strstr(operands, "%zmm");
    return marked && (on_x86 || *operands == 'q');
}

/* Mnemonics are x86-64's and AArch64's. */
static void read_instruction(Reader *reader, const char *mnemonic, const char *operands)
{
    Arena *arena = reader->assembly->arena;
    reader->block->spills += is_vector_spill(operands);
    bool always_jumps = starts_with(mnemonic, "jmp") || strcmp(mnemonic, "b") == 0;
    bool may_jump = strchr("jb", *mnemonic) || starts_with(mnemonic, "cb") || starts_with(mnemonic, "tb");
    const char *label = may_jump ? strstr(operands, ".L") : NULL;
    if (label)
        add_edge(arena, reader->block, labelled_block(reader->assembly, label, strcspn(label, " \t")));
    else if (always_jumps || starts_with(mnemonic, "call") || strcmp(mnemonic, "bl") == 0)
        LIST_PUSH(arena, reader->function->callees,
                  arena_printf(arena, "%.*s", (int)strcspn(operands, " \t@"), operands));
    bool leaves = always_jumps || starts_with(mnemonic, "ret");
    if (label || leaves)
        begin_block(reader, NEW(arena, Block), !leaves);
}

Assembly *spills_read_assembly(Arena *arena, const char *text)
{
    Assembly *assembly = NEW(arena, Assembly);
    *assembly = (Assembly){arena, {arena}, {arena}};
    Reader reader = {assembly};
    char *lines = arena_copy(arena, text, strlen(text) + 1, 1);
    for (char *line; (line = strsep(&lines, "\n"));) {
        size_t word = strcspn(line, " \t:#");
        if (word && line[word] == ':') {
            read_label(&reader, line, word);
        } else if (reader.function && line[0] == '\t' && islower((unsigned char)line[1])) {
            line++;
            const char *mnemonic = strsep(&line, " \t");
            read_instruction(&reader, mnemonic, line ? line : "");
        }
    }
    return assembly;
}

/* ---- Loops ---- */

/* A depth-first search. An edge to a block that it has entered but not left closes a loop. */
static void find_loops(Arena *arena, Block *entry)
{
    Blocks path = {0};
    int clock = 0;
    entry->entered = ++clock;
    LIST_PUSH(arena, path, entry);
    while (path.count) {
        Block *block = path.items[path.count - 1];
        if (block->followed == block->successors.count) {
            block->left = ++clock;
            path.count--;
            continue;
        }
        Block *next = block->successors.items[block->followed++];
        if (!next->entered) {
            next->entered = ++clock;
            LIST_PUSH(arena, path, next);
        } else if (!next->left) {
            LIST_PUSH(arena, next->latches, block);
        }
    }
}

/* The spills of the loop that begins at `head`, or 0 if it holds another loop. Its body is whatever the
 * search reached from the head and leads to a latch. */
static int count_if_innermost(Arena *arena, const Block *head)
{
    Blocks pending = {0};
    LIST_EACH (latch, head->latches)
        LIST_PUSH(arena, pending, *latch);
    int spills = head->spills;
    while (pending.count) {
        Block *block = pending.items[--pending.count];
        if (block->loop == head || block->entered <= head->entered || block->left > head->left)
            continue;
        if (block->latches.count)
            return 0;
        block->loop = head;
        spills += block->spills;
        LIST_EACH (predecessor, block->predecessors)
            LIST_PUSH(arena, pending, *predecessor);
    }
    return spills;
}

static int count_with_callees(Assembly *assembly, Function *function)
{
    if (!function || function->counted_in == assembly->queries)
        return 0;
    if (!function->counted_in) {
        find_loops(assembly->arena, function->blocks.items[0]);
        LIST_EACH (block, function->blocks)
            function->spills += (*block)->latches.count ? count_if_innermost(assembly->arena, *block) : 0;
    }
    function->counted_in = assembly->queries;
    int spills = function->spills;
    LIST_EACH (callee, function->callees)
        spills += count_with_callees(assembly, map_find_text(&assembly->functions, *callee));
    return spills;
}

int spills_count(Assembly *assembly, const char *function)
{
    Function *found = map_find_text(&assembly->functions, function);
    assembly->queries++;
    return found ? count_with_callees(assembly, found) : -1;
}
