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
    const char *words[3]; /* if it is not a number: the words for 0, 1 and perhaps 2 */
} Option;

#define OPTION(key) #key, offsetof(Options, key)

static const Option OPTIONS[] = {
    {OPTION(benchmark_fusion), 1, 0, {"false", "true"}},
    {OPTION(benchmark_kernel), 0, 0, {"false", "true"}},
    {OPTION(conv_precision), PRECISION_HIGH, 0, {"highest", "high"}},
    {OPTION(dynamic_scale_rblock), 1, 0, {"false", "true"}},
    {OPTION(force_pointwise_cat), CAT_EITHER, 0, {"false", "true", "auto"}},
    {OPTION(inplace_buffers), 1, 0, {"false", "true"}},
    {OPTION(matmul_precision), PRECISION_HIGHEST, 0, {"highest", "high"}},
    {OPTION(max_fusion_size), 64, 1},
    {OPTION(max_spills), USUAL_SPILL_LIMIT, NO_SPILL_LIMIT},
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

bool options_limit_recomputing(const Options *options)
{
    Options preset = options_default();
    return options->realize_reads_threshold != preset.realize_reads_threshold ||
           options->realize_opcount_threshold != preset.realize_opcount_threshold;
}

static int64_t parse_word(const Option *option, const char *value)
{
    const char *const *words = option->words;
    for (int i = 0; i < COUNT_OF(option->words) && words[i]; i++)
        if (strcasecmp(value, words[i]) == 0)
            return i;
    if (words[2])
        fail("%s must be %s, %s or %s, not '%s'", option->key, words[0], words[1], words[2], value);
    fail("%s must be %s or %s, not '%s'", option->key, words[0], words[1], value);
}

static int64_t parse_number(const Option *option, const char *value)
{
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
    *place_of(options, option) = option->words[0] ? parse_word(option, value) : parse_number(option, value);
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
