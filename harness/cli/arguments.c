/* Parses and checks command lines, and prints help. All wrong usage is found before any work. */
#include "cli/arguments.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>

typedef enum { VALUE_NONE, VALUE_TEXT, VALUE_WORD, VALUE_COUNT, VALUE_SECONDS, VALUE_SETTING } ValueType;

static const struct {
    const char *name;
    const char *value; /* as help shows it; for a VALUE_WORD, the words that are allowed */
    const char *help;
    ValueType type;
    char letter;
} flags[FLAG_COUNT] = {
    [FLAG_SUITE] = {"suite", "NAME", "A suite from `bench list`, or all", VALUE_TEXT},
    [FLAG_MODEL] = {"model", "MODEL", "A .pt2 archive or a .hone text graph", VALUE_TEXT},
    [FLAG_CASE] = {"case", "NAME", "One graph of a suite or text file", VALUE_TEXT},
    [FLAG_INPUTS] = {"inputs", "FILE", "Safetensors, under the model's input names", VALUE_TEXT},
    [FLAG_OUTPUTS] = {"outputs", "FILE", "Safetensors to write: output_0, output_1, ...", VALUE_TEXT},
    [FLAG_OUTPUT] = {"output", "FILE", "The file to write", VALUE_TEXT, 'o'},
    [FLAG_STAGE] = {"stage", "graph|loops|program|source|fusion|facts", "What to show", VALUE_WORD},
    [FLAG_APPLY] = {"apply", "PASS",
                    "simplify, copy-views, assert-ranges, inline, split=OPS or partition=OPS", VALUE_TEXT},
    [FLAG_TARGET] = {"target", "ARCH", "Compile for avx512, avx2, portable, sm_80, sm_90a, ...", VALUE_TEXT},
    [FLAG_PLAN] = {"plan", "FILE", "Use this plan, not the store's winners", VALUE_TEXT},
    [FLAG_GRAD] = {"grad", "", "Also read grad_output_N, and write grad_NAME for inputs and parameters",
                   VALUE_NONE},
    [FLAG_TRAIN] = {"train", "", "Take a training step: the forward and the backward pass", VALUE_NONE},
    [FLAG_REPEAT] = {"repeat", "N", "Make N calls, and report their mean time", VALUE_COUNT},
    [FLAG_BUDGET] = {"budget", "SECONDS", "The most time to search for each case (30)", VALUE_SECONDS},
    [FLAG_NO_TUNE] = {"no-tune", "", "Only time the stored winners, or the defaults", VALUE_NONE},
    [FLAG_RETUNE] = {"retune", "", "Search afresh, though there are winners", VALUE_NONE},
    [FLAG_LABEL] = {"label", "TEXT", "A name for the run", VALUE_TEXT},
    [FLAG_COUNTERS] = {"counters", "NAME,...", "PAPI events or CUPTI metrics to collect, or none",
                       VALUE_TEXT},
    [FLAG_CACHE] = {"cache", "hot|cold", "Whether caches are evicted before each timed call (hot: no)",
                    VALUE_WORD},
    [FLAG_DEVICE] = {"device", "cpu|cuda|reference",
                     "Default: cuda where a GPU works, else cpu. Only `hone` has reference", VALUE_WORD},
    [FLAG_THREADS] = {"threads", "N", "Default: the cores that the process may use", VALUE_COUNT},
    [FLAG_RESULTS] = {"results", "DIR", "The store. Default: $HONE_RESULTS, else results/", VALUE_TEXT},
    [FLAG_SET] = {"set", "KEY=VALUE", "A compiler option; may be repeated", VALUE_SETTING},
    [FLAG_JSON] = {"json", "", "Print results as JSON, one object a line", VALUE_NONE},
    [FLAG_HELP] = {"help", "", "Print this help", VALUE_NONE, 'h'},
    [FLAG_VERSION] = {"version", "", "Print the version", VALUE_NONE},
};

enum { ALWAYS_ALLOWED = ONLY(FLAG_HELP) | ONLY(FLAG_VERSION), FIRST_FLAG_CODE = 256 };

ExitStatus usage_error(hone_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return EXIT_USAGE;
}

bool arguments_have(const Arguments *arguments, Flag flag)
{
    return arguments->values[flag]->len > 1;
}

const char *arguments_text(const Arguments *arguments, Flag flag)
{
    const GPtrArray *values = arguments->values[flag];
    return arguments_have(arguments, flag) ? values->pdata[values->len - 2] : NULL;
}

double arguments_number(const Arguments *arguments, Flag flag, double otherwise)
{
    return arguments_have(arguments, flag) ? g_ascii_strtod(arguments_text(arguments, flag), NULL)
                                           : otherwise;
}

const char *const *arguments_list(const Arguments *arguments, Flag flag)
{
    return (const char *const *)arguments->values[flag]->pdata;
}

/* ---- Parsing ---- */

/* NULL if the value suits the flag, else what was expected. */
static const char *expectation(Flag flag, const char *value)
{
    switch (flags[flag].type) {
    case VALUE_NONE: return NULL;
    case VALUE_TEXT: return *value ? NULL : flags[flag].value;
    case VALUE_SETTING: return *value != '=' && strchr(value, '=') ? NULL : flags[flag].value;
    case VALUE_COUNT:
        return g_ascii_string_to_signed(value, 10, 1, INT_MAX, NULL, NULL) ? NULL : "a whole number from 1";
    case VALUE_SECONDS: {
        char *end;
        double seconds = g_ascii_strtod(value, &end);
        return *value && !*end && isfinite(seconds) && seconds >= 0 ? NULL : "a number of seconds";
    }
    case VALUE_WORD: break;
    }
    g_auto(GStrv) words = g_strsplit(flags[flag].value, "|", -1);
    return g_strv_contains((const char *const *)words, value) ? NULL : flags[flag].value;
}

static Flag flag_of_code(int code)
{
    for (Flag flag = 0; flag < FLAG_COUNT; flag++)
        if (code == FIRST_FLAG_CODE + (int)flag || (code && code == flags[flag].letter))
            return flag;
    return FLAG_COUNT;
}

/* Leaves `optind` at the first operand. */
static ExitStatus parse_flags(Arguments *arguments, int argc, char **argv, hone_error *error)
{
    struct option known[FLAG_COUNT + 1] = {0};
    for (Flag flag = 0; flag < FLAG_COUNT; flag++)
        known[flag] = (struct option){flags[flag].name, flags[flag].type != VALUE_NONE, NULL,
                                      FIRST_FLAG_CODE + (int)flag};
    for (int code; (code = getopt_long(argc, argv, ":ho:", known, NULL)) != -1;) {
        Flag flag = flag_of_code(code);
        if (code == ':')
            return usage_error(error, "%s needs a value", argv[optind - 1]);
        if (flag == FLAG_COUNT && optopt && flag_of_code(optopt) == FLAG_COUNT)
            return usage_error(error, "unknown option -%c", optopt);
        if (flag == FLAG_COUNT)
            return usage_error(error, "unknown option %s", argv[optind - 1]);
        char *value = optarg ? optarg : "";
        const char *expected = expectation(flag, value);
        if (expected)
            return usage_error(error, "--%s takes %s, not '%s'", flags[flag].name, expected, value);
        g_ptr_array_insert(arguments->values[flag], (int)arguments->values[flag]->len - 1, value);
    }
    return EXIT_DONE;
}

static ExitStatus check_command(const Command *command, Arguments *arguments, char **operands,
                                hone_error *error)
{
    if (command->takes_model && !*operands)
        return usage_error(error, "name a model: a .pt2 archive or a .hone text graph");
    arguments->model = command->takes_model ? *operands++ : arguments_text(arguments, FLAG_MODEL);
    if (*operands)
        return usage_error(error, "unexpected argument '%s'", *operands);
    for (Flag flag = 0; flag < FLAG_COUNT; flag++) {
        bool given = arguments_have(arguments, flag);
        if (given && !(ONLY(flag) & command->allowed))
            return usage_error(error, "this command does not take --%s", flags[flag].name);
        if (!given && ONLY(flag) & command->required)
            return usage_error(error, "--%s %s is required", flags[flag].name, flags[flag].value);
    }
    return EXIT_DONE;
}

/* ---- Help ---- */

static void print_help(const Command *commands, int count)
{
    enum { FLAG_WIDTH = 22 };
    unsigned shown = ALWAYS_ALLOWED;
    puts("Usage:");
    for (int i = 0; i < count; i++) {
        printf("  %s\n      %s\n", commands[i].synopsis, commands[i].purpose);
        shown |= commands[i].allowed;
    }
    puts("\nOptions:");
    for (Flag flag = 0; flag < FLAG_COUNT; flag++) {
        if (!(shown & ONLY(flag)))
            continue;
        char letter[] = {'-', flags[flag].letter, ',', ' ', '\0'};
        int width =
            printf("  %s--%s %s", flags[flag].letter ? letter : "", flags[flag].name, flags[flag].value);
        bool wraps = width > FLAG_WIDTH;
        printf("%s%*s  %s\n", wraps ? "\n" : "", FLAG_WIDTH - (wraps ? 0 : width), "", flags[flag].help);
    }
    puts("\nExamples:");
    for (int i = 0; i < count; i++)
        fputs(commands[i].examples, stdout);
    puts("\nExit status: 0 done; 1 refused or failed; 2 wrong usage.");
}

/* ---- Dispatch ---- */

static const Command *find_command(const Command *commands, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

static ExitStatus dispatch(const Command *commands, int count, Arguments *arguments, char **operands,
                           hone_error *error)
{
    const char *name = *operands ? *operands++ : "";
    const Command *command = find_command(commands, count, name);
    if (arguments_have(arguments, FLAG_VERSION)) {
        printf("%s (Hone) %s\n", g_get_prgname(), hone_version());
        return EXIT_DONE;
    }
    if (arguments_have(arguments, FLAG_HELP) || strcmp(name, "help") == 0) {
        bool one = command && *name;
        print_help(one ? command : commands, one ? 1 : count);
        return EXIT_DONE;
    }
    if (!command)
        return *name ? usage_error(error, "unknown command '%s'", name)
                     : usage_error(error, "name a command");
    ExitStatus status = check_command(command, arguments, operands, error);
    return status == EXIT_DONE ? command->run(arguments, error) : status;
}

int arguments_dispatch(const char *program, const Command *commands, int count, int argc, char **argv)
{
    g_set_prgname(program);
    signal(SIGXFSZ, SIG_IGN); /* so that passing a file-size limit is an error with a message */
    Arguments arguments = {.words = g_strdupv(argv)};
    for (Flag flag = 0; flag < FLAG_COUNT; flag++) {
        arguments.values[flag] = g_ptr_array_new();
        g_ptr_array_add(arguments.values[flag], NULL);
    }
    hone_error error = {""};
    ExitStatus status = parse_flags(&arguments, argc, argv, &error);
    if (status == EXIT_DONE)
        status = dispatch(commands, count, &arguments, argv + optind, &error);
    if (status == EXIT_DONE && (fflush(stdout) != 0 || ferror(stdout))) {
        refuse(&error, "cannot write to standard output: %s", g_strerror(errno));
        status = EXIT_FAILED;
    }
    if (status == EXIT_USAGE)
        fprintf(stderr, "%s: %s\nTry '%s --help'.\n", program, error.message, program);
    else if (status == EXIT_FAILED && *error.message)
        fprintf(stderr, "%s: %s\n", program, error.message);
    for (Flag flag = 0; flag < FLAG_COUNT; flag++)
        g_ptr_array_unref(arguments.values[flag]);
    g_strfreev(arguments.words);
    return status;
}
