/* Plans, and their text: a version line, then a key and its value on each line. */
#include "runtime/plan.h"

#include <string.h>

#include "base/text.h"

static const char MAGIC[] = "hone-plan", VERSION[] = "1", BLANKS[] = " \t\r",
                  BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

Plan plan_create(Arena *arena)
{
    return (Plan){arena, {arena}};
}

Plan plan_copy(Arena *arena, const Plan *from)
{
    Plan plan = plan_create(arena);
    for (int i = 0; from && i < from->keys.count; i++)
        plan_set(&plan, from->keys.items[i], plan_get(from, from->keys.items[i]));
    return plan;
}

void plan_set(Plan *plan, const char *key, const char *value)
{
    if (!*key || strpbrk(key, " \t\r\n#") || !*value || strpbrk(value, "\r\n#"))
        fail("a plan cannot hold the key '%s' with the value '%s'", key, value);
    const char *copy = arena_printf(plan->arena, "%s", value);
    void **place = map_place_text(&plan->values, key);
    if (!*place)
        LIST_PUSH(plan->arena, plan->keys, arena_printf(plan->arena, "%s", key));
    *place = (void *)copy;
}

const char *plan_get(const Plan *plan, const char *key)
{
    return map_find_text(&plan->values, key);
}

/* Ends the line's first word and returns what follows it, without blanks at either end. */
static char *split_word(char *word)
{
    char *rest = word + strcspn(word, BLANKS);
    if (*rest)
        *rest++ = 0;
    rest += strspn(rest, BLANKS);
    for (size_t length = strlen(rest); length && strchr(BLANKS, rest[length - 1]);)
        rest[--length] = 0;
    return rest;
}

static void parse_entry(Plan *plan, const char *key, const char *value)
{
    enum { KEY_DIGITS = 32 };
    if (strlen(key) != KEY_DIGITS || strspn(key, "0123456789abcdef") != KEY_DIGITS)
        fail("'%s' is not a choice's key, which has %d hexadecimal digits", key, KEY_DIGITS);
    if (!*value)
        fail("the key %s has no value", key);
    if (plan_get(plan, key) && strcmp(plan_get(plan, key), value) != 0)
        fail("the key %s already has another value", key);
    plan_set(plan, key, value);
}

void plan_parse(Plan *plan, const char *text, const char *label)
{
    size_t mark = strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    char *rest = arena_printf(plan->arena, "%s", text + mark);
    bool begun = false;
    for (int number = 1; rest; number++) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "#")] = 0;
        char *key = line + strspn(line, BLANKS);
        if (!*key)
            continue;
        const char *value = split_word(key);
        fail_set_subject(arena_printf(plan->arena, "%s:%d:%d", label, number, (int)(key - line) + 1));
        if (begun)
            parse_entry(plan, key, value);
        else if (strcmp(key, MAGIC) != 0)
            fail("this is not a plan, which begins with '%s %s'", MAGIC, VERSION);
        else if (strcmp(value, VERSION) != 0)
            fail("this plan has format '%s', and this version of Hone reads format %s", value, VERSION);
        begun = true;
    }
    fail_set_subject(NULL);
    if (!begun)
        fail("%s is empty; a plan begins with '%s %s'", label, MAGIC, VERSION);
}

const char *plan_string(Arena *arena, const Plan *plan)
{
    Text text = {arena};
    text_add(&text, "%s %s\n", MAGIC, VERSION);
    LIST_EACH (key, plan->keys)
        text_add(&text, "%s %s\n", *key, plan_get(plan, *key));
    return text_string(&text);
}
