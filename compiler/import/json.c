/* See json.h. */
#include "import/json.h"

static void release(void *value)
{
    json_decref(value);
}

json_t *json_owned(Arena *arena, json_t *value)
{
    if (!value)
        fail("out of memory");
    arena_defer(arena, release, value);
    return value;
}

json_t *json_parse(Arena *arena, Bytes text, const char *what)
{
    json_error_t error;
    json_t *value = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &error);
    if (!value)
        fail("%s is not valid JSON: %s", what, error.text);
    return json_owned(arena, value);
}

static _Noreturn void refuse(const char *key)
{
    fail("the file is damaged, or of an unknown version: %s is missing or of the wrong kind",
         key ? key : "a value");
}

json_t *json_need(const json_t *value, const char *key, json_type type)
{
    json_t *found = key ? json_object_get(value, key) : (json_t *)value;
    if (!found || json_typeof(found) != type)
        refuse(key);
    return found;
}

const char *json_need_string(const json_t *value, const char *key)
{
    return json_string_value(json_need(value, key, JSON_STRING));
}

int64_t json_need_integer(const json_t *value, const char *key)
{
    return json_integer_value(json_need(value, key, JSON_INTEGER));
}

bool json_need_bool(const json_t *value, const char *key)
{
    const json_t *found = key ? json_object_get(value, key) : value;
    if (!json_is_boolean(found))
        refuse(key);
    return json_is_true(found);
}

json_t *json_need_variant(const json_t *value, const char **tag)
{
    if (json_object_size(value) != 1)
        refuse("a union");
    void *member = json_object_iter((json_t *)value);
    *tag = json_object_iter_key(member);
    return json_object_iter_value(member);
}

JsonList json_need_list(Arena *arena, const json_t *value, const char *key)
{
    const json_t *array = json_need(value, key, JSON_ARRAY);
    JsonList list = {NEW_ARRAY(arena, const json_t *, json_array_size(array)), (int)json_array_size(array)};
    for (int i = 0; i < list.count; i++)
        list.items[i] = json_array_get(array, (size_t)i);
    return list;
}
