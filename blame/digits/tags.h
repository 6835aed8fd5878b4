// What the tags of the higher-precision tracker stand for. A tag covers 16 bits, so two 8-bit floats share one.
#pragma once
#include "blame/digits/precise.h"
#include "blame/ring.h"

// Any other tag names a struct precise.
#define TAG_INPUT UINT32_MAX // bits from global memory, of which nothing more is known
#define TAG_CALL (1U << 31)  // with a call's name: bits that integer code made inside a math function
#define TAG_PAIR (1U << 30)  // with the name of two tags, one for each byte

struct tag_names {
    struct ring *values, *pairs;
};

struct tag_names names_create(size_t capacity);
// Forgetting is a limit of `purpose`, unless that is NULL.
void names_free(struct tag_names *names, struct trial *trial, const char *purpose);

// NULL for any other tag, and for a value that has been forgotten.
static inline const struct precise *value_named(const struct tag_names *names, tag name)
{
    return name & (TAG_CALL | TAG_PAIR) ? NULL : ring_get(names->values, name);
}

// The tag of the element of this size at a byte's offset in a register.
tag element_tag(const struct tag_names *names, struct tags tags, unsigned offset, unsigned size);
void set_element_tag(const struct tag_names *names, struct tags *tags, unsigned offset, unsigned size, tag name);
// Corrects the tags of an integer instruction's result, where it moves 8-bit floats about.
void transport_bytes(const struct tag_names *names, struct tracked *tracked);
