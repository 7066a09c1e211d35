/* Programs for tests, made through hone.h from the statements of a text graph. All last as long as the arena,
 * and a test fails where a call does. */
#ifndef HONE_TESTS_TEXT_PROGRAM_H
#define HONE_TESTS_TEXT_PROGRAM_H

#include "base/arena.h"

typedef struct {
    Arena *arena;
    hone_target *target;
    hone_model *model;
    hone_options *options;
} Subject;

/* `options` is "key=value key=value". An `architecture` of NULL means this processor. The test is skipped
 * if the build lacks the device. */
Subject subject_create(Arena *arena, const char *architecture, const char *statements, const char *options);

/* `plan` may be NULL. */
hone_program *subject_compile(const Subject *subject, const hone_plan *plan);

/* A plan that gives one choice a value. */
const hone_plan *subject_plan(const Subject *subject, const char *key, const char *value);

const hone_facts *program_facts(hone_program *program);
const char *program_text(hone_program *program, hone_stage stage);

/* The first of its tier. */
const hone_choice *program_choice(const hone_program *program, hone_tier tier);

/* Runs a CPU program or piece on random inputs, and compares it with the interpreter. Its outputs begin
 * `misalignment` bytes past a multiple of 64. */
void program_check(Arena *arena, hone_program *program, int misalignment, const char *label);

#endif
