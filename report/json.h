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

// Adds the names to the object where a framework gave any, and returns it.
json_t *json_with_names(struct arena *arena, json_t *object, const struct names *names);
json_t *json_of_tensor(struct arena *arena, const struct tensor_view *tensor, bool with_axes);
