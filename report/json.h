// What the writers and the reader of JSON share.
#pragma once
#include "report/words.h"

#include <jansson.h>

enum { JSON_FORMAT = 1 };

static inline json_t *text(struct arena *arena, const char *text)
{
    return text ? json_string(printable(arena, text)) : json_null();
}

static inline json_t *number(uint64_t number)
{
    return json_integer((json_int_t)MIN(number, INT64_MAX));
}

static inline const char *text_in(struct arena *arena, const json_t *object, const char *key)
{
    return arena_text(arena, json_string_value(json_object_get(object, key)));
}

static inline uint64_t count_of(const json_t *value)
{
    return (uint64_t)MAX(json_integer_value(value), 0);
}

static inline uint64_t count_in(const json_t *object, const char *key)
{
    return count_of(json_object_get(object, key));
}

// TYPE_NONE where the object's "type" names none.
static inline enum type type_in(const json_t *object)
{
    const char *name = json_string_value(json_object_get(object, "type"));
    for (unsigned type = TYPE_NONE + 1; name && type < TYPE_COUNT; type++)
        if (strcmp(name, type_facts[type].ptx_name) == 0)
            return (enum type)type;
    return TYPE_NONE;
}

// Adds the names to the object where a framework gave any, and returns it.
json_t *json_with_names(struct arena *arena, json_t *object, const struct names *names);
json_t *json_of_tensor(struct arena *arena, const struct tensor_view *tensor, bool with_axes);
