/* The command lines of both programs: one table of flags, of which each command takes some. */
#ifndef HONE_CLI_ARGUMENTS_H
#define HONE_CLI_ARGUMENTS_H

#include "common/common.h"

typedef enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE } ExitStatus;

typedef enum {
    FLAG_SUITE,
    FLAG_MODEL,
    FLAG_CASE,
    FLAG_INPUTS,
    FLAG_OUTPUTS,
    FLAG_OUTPUT,
    FLAG_STAGE,
    FLAG_APPLY,
    FLAG_TARGET,
    FLAG_PLAN,
    FLAG_GRAD,
    FLAG_TRAIN,
    FLAG_REPEAT,
    FLAG_BUDGET,
    FLAG_NO_TUNE,
    FLAG_RETUNE,
    FLAG_LABEL,
    FLAG_COUNTERS,
    FLAG_CACHE,
    FLAG_DEVICE,
    FLAG_THREADS,
    FLAG_RESULTS,
    FLAG_SET,
    FLAG_JSON,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_COUNT,
} Flag;

#define ONLY(flag) (1U << (flag))
enum { COMPILER_FLAGS = ONLY(FLAG_DEVICE) | ONLY(FLAG_THREADS) | ONLY(FLAG_RESULTS) | ONLY(FLAG_SET) };

typedef struct {
    char **words;                  /* the whole command line */
    const char *model;             /* the operand, or --model */
    GPtrArray *values[FLAG_COUNT]; /* each flag's values in order, and then NULL */
} Arguments;

bool arguments_have(const Arguments *arguments, Flag flag);

/* The last value of a flag, or NULL. Values have been checked against the flag's type. */
const char *arguments_text(const Arguments *arguments, Flag flag);
double arguments_number(const Arguments *arguments, Flag flag, double otherwise);
const char *const *arguments_list(const Arguments *arguments, Flag flag);

typedef struct {
    const char *name; /* "" for the command that needs no name */
    const char *synopsis, *purpose, *examples;
    bool takes_model; /* as an operand */
    unsigned allowed, required;

    /* Describes the cause in `error` unless it returns EXIT_DONE; "" if that has been said. */
    ExitStatus (*run)(const Arguments *arguments, hone_error *error);
} Command;

/* Runs the command that the words name, reports its failure, and returns the exit status. */
int arguments_dispatch(const char *program, const Command *commands, int count, int argc, char **argv);

/* Writes the message and returns EXIT_USAGE. */
ExitStatus usage_error(hone_error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
