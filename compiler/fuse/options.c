/* The table of options. */
#include "fuse/options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *key;
    size_t offset;
    int64_t preset, least;
    const char *words[2]; /* if it is not a number: the words for 0 and 1 */
} Option;

#define OPTION(key) #key, offsetof(Options, key)

static const Option OPTIONS[] = {
    {OPTION(benchmark_fusion), 1, 0, {"false", "true"}},
    {OPTION(conv_precision), PRECISION_HIGH, 0, {"highest", "high"}},
    {OPTION(matmul_precision), PRECISION_HIGHEST, 0, {"highest", "high"}},
    {OPTION(max_fusion_size), 64, 1},
    {OPTION(max_spills), -1, -1},
    {OPTION(realize_opcount_threshold), 30, 0},
    {OPTION(realize_reads_threshold), 4, 0},
};

static int64_t *place_of(Options *options, const Option *option)
{
    return (int64_t *)(void *)((char *)options + option->offset);
}

static const Option *find(const char *key)
{
    for (int i = 0; i < COUNT_OF(OPTIONS); i++)
        if (strcmp(OPTIONS[i].key, key) == 0)
            return &OPTIONS[i];
    return NULL;
}

Options options_default(void)
{
    Options options = {0};
    for (int i = 0; i < COUNT_OF(OPTIONS); i++)
        *place_of(&options, &OPTIONS[i]) = OPTIONS[i].preset;
    return options;
}

static int64_t parse_value(const Option *option, const char *value)
{
    if (option->words[0]) {
        for (int i = 0; i < 2; i++)
            if (strcasecmp(value, option->words[i]) == 0)
                return i;
        fail("%s must be %s or %s, not '%s'", option->key, option->words[0], option->words[1], value);
    }
    char *end;
    errno = 0;
    int64_t number = strtoll(value, &end, 10);
    if (errno || end == value || *end || number < option->least)
        fail("%s must be a whole number of at least %" PRId64 ", not '%s'", option->key, option->least,
             value);
    return number;
}

void options_set(Options *options, const char *key, const char *value)
{
    const Option *option = find(key);
    if (!option) {
        const char *keys[COUNT_OF(OPTIONS)];
        for (int i = 0; i < COUNT_OF(OPTIONS); i++)
            keys[i] = OPTIONS[i].key;
        fail("unknown option '%s'; the nearest is '%s'", key, text_nearest(key, keys, COUNT_OF(keys)));
    }
    *place_of(options, option) = parse_value(option, value);
}

const char *options_key(int index)
{
    return index < COUNT_OF(OPTIONS) ? OPTIONS[index].key : NULL;
}

const char *options_get(Arena *arena, const Options *options, const char *key)
{
    const Option *option = find(key);
    if (!option)
        return NULL;
    Options copy = *options;
    int64_t value = *place_of(&copy, option);
    return option->words[0] ? option->words[value] : arena_printf(arena, "%" PRId64, value);
}

const char *options_string(Arena *arena, const Options *options)
{
    Text text = {arena};
    Options copy = *options;
    for (const Option *option = OPTIONS; option < OPTIONS + COUNT_OF(OPTIONS); option++)
        if (*place_of(&copy, option) != option->preset)
            text_add(&text, "%s%s=%s", text.length ? " " : "", option->key,
                     options_get(arena, options, option->key));
    return text_string(&text);
}
