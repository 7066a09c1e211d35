/* Reading JSON from a user's file. Whatever is missing or of another kind fails as damage. */
#ifndef HONE_IMPORT_JSON_H
#define HONE_IMPORT_JSON_H

#include <jansson.h>

#include "base/files.h"

/* Frees the value with the arena. It must not be NULL, which is how jansson reports a lack of memory. */
json_t *json_owned(Arena *arena, json_t *value);

/* `what` names the text in messages. */
json_t *json_parse(Arena *arena, Bytes text, const char *what);

/* Each takes an object's member, or with a NULL key the value itself. */
json_t *json_need(const json_t *value, const char *key, json_type type);
const char *json_need_string(const json_t *value, const char *key);
int64_t json_need_integer(const json_t *value, const char *key);
bool json_need_bool(const json_t *value, const char *key);

/* Of an object with one member, which is how PyTorch writes a union: its value, and its key in `tag`. */
json_t *json_need_variant(const json_t *value, const char **tag);

/* A member that is an array, as something that LIST_EACH can visit. */
typedef struct {
    const json_t **items;
    int count;
} JsonList;
JsonList json_need_list(Arena *arena, const json_t *value, const char *key);

#endif
