/* Runs the built programs as a user would, in a scratch folder whose "store" is their store. */
#ifndef HONE_TESTS_PROGRAMS_H
#define HONE_TESTS_PROGRAMS_H

#include "support/scratch.h"

typedef struct {
    int status; /* -1 if it died of a signal */
    const char *out, *err;
} Finished;

/* `line` is split as a shell would, and begins with `hone` or `bench`. */
Finished run_program(Scratch *scratch, const char *line);

/* The same, but presses Ctrl-C once the scratch folder has a file of the name `cue`. */
Finished interrupt_program(Scratch *scratch, const char *line, const char *cue);

/* Expects exit status 0, and gives the JSON on the first line of output. */
json_t *run_for_json(Scratch *scratch, const char *line);

/* Expects that status, and one message with those words. */
void expect_refusal(Scratch *scratch, const char *line, int status, const char *words);

/* The member at a path such as "trials.measured". */
double number_at(const json_t *object, const char *path);
const char *text_at(const json_t *object, const char *path);

/* Whether a GPU works. */
bool have_gpu(void);

#endif
