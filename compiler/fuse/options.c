/* The table of options. */
#include "fuse/options.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef enum { WHOLE, BUDGET, POSITIONS } Kind; /* an int64_t, a double, or Positions */

typedef struct {
    const char *key;
    size_t offset;
    int64_t preset, least;
    const char *words[3]; /* if it is not a number: the words for 0, 1 and perhaps 2 */
    Kind kind;
} Option;

#define OPTION(key) #key, offsetof(Options, key)

static const Option OPTIONS[] = {
    {OPTION(activation_memory_budget), 1, .kind = BUDGET},
    {OPTION(benchmark_fusion), 1, 0, {"false", "true"}},
    {OPTION(benchmark_kernel), 0, 0, {"false", "true"}},
    {OPTION(conv_precision), PRECISION_HIGH, 0, {"highest", "high"}},
    {OPTION(dynamic_scale_rblock), 1, 0, {"false", "true"}},
    {OPTION(force_pointwise_cat), CAT_EITHER, 0, {"false", "true", "auto"}},
    {OPTION(fuse_attention), 1, 0, {"false", "true"}},
    {OPTION(inplace_buffers), 1, 0, {"false", "true"}},
    {OPTION(matmul_precision), PRECISION_HIGHEST, 0, {"highest", "high"}},
    {OPTION(max_fusion_size), 64, 1},
    {OPTION(max_spills), USUAL_SPILL_LIMIT, NO_SPILL_LIMIT},
    {OPTION(realize_opcount_threshold), 30, 0},
    {OPTION(realize_reads_threshold), 4, 0},
    {OPTION(static_lifetime_input_indices), .kind = POSITIONS},
    {OPTION(train), 0, 0, {"false", "true"}},
};

static void *place_of(const Options *options, const Option *option)
{
    return (char *)options + option->offset;
}

bool positions_have(const Positions *positions, int position)
{
    return position < MAX_POSITIONS && positions->bits[position / 8] >> position % 8 & 1;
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
    for (const Option *option = OPTIONS; option < OPTIONS + COUNT_OF(OPTIONS); option++) {
        if (option->kind == WHOLE)
            *(int64_t *)place_of(&options, option) = option->preset;
        else if (option->kind == BUDGET)
            *(double *)place_of(&options, option) = (double)option->preset;
    }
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

static double parse_budget(const Option *option, const char *value)
{
    char *end;
    double budget = strtod(value, &end);
    if (end == value || *end || !isfinite(budget) || budget < 0 || (budget > 1 && budget != floor(budget)))
        fail("%s must be a share from 0 to 1, or a whole number of bytes, not '%s'", option->key, value);
    return fabs(budget); /* -0 is 0 */
}

static Positions parse_positions(const Option *option, const char *value)
{
    Positions positions = {0};
    for (const char *rest = value; *rest;) {
        char *end;
        long position = strtol(rest, &end, 10);
        if (end == rest || position < 0 || position >= MAX_POSITIONS || (*end && *end != ','))
            fail("%s must be a list of positions below %d, such as 0,1, not '%s'", option->key, MAX_POSITIONS,
                 value);
        positions.bits[position / 8] |= 1 << position % 8;
        rest = *end ? end + 1 : end;
    }
    return positions;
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
    void *place = place_of(options, option);
    if (option->kind == BUDGET)
        *(double *)place = parse_budget(option, value);
    else if (option->kind == POSITIONS)
        *(Positions *)place = parse_positions(option, value);
    else
        *(int64_t *)place = option->words[0] ? parse_word(option, value) : parse_number(option, value);
}

const char *options_key(int index)
{
    return index < COUNT_OF(OPTIONS) ? OPTIONS[index].key : NULL;
}

static const char *positions_string(Arena *arena, const Positions *positions)
{
    Text text = {arena};
    for (int i = 0; i < MAX_POSITIONS; i++)
        if (positions_have(positions, i))
            text_add(&text, "%s%d", text.length ? "," : "", i);
    return text_string(&text);
}

const char *options_get(Arena *arena, const Options *options, const char *key)
{
    const Option *option = find(key);
    if (!option)
        return NULL;
    const void *place = place_of(options, option);
    if (option->kind == BUDGET)
        return arena_printf(arena, "%.15g", *(const double *)place);
    if (option->kind == POSITIONS)
        return positions_string(arena, place);
    int64_t value = *(const int64_t *)place;
    return option->words[0] ? option->words[value] : arena_printf(arena, "%" PRId64, value);
}

const char *options_string(Arena *arena, const Options *options)
{
    Text text = {arena};
    Options preset = options_default();
    for (const Option *option = OPTIONS; option < OPTIONS + COUNT_OF(OPTIONS); option++) {
        const char *value = options_get(arena, options, option->key);
        if (strcmp(value, options_get(arena, &preset, option->key)) != 0)
            text_add(&text, "%s%s=%s", text.length ? " " : "", option->key, value);
    }
    return text_string(&text);
}
