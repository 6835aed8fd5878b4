// What a float's bits mean. Every function takes a float type, and ignores bits above that type's width.
#pragma once
#include "ieee/type.h"

#include <stddef.h>

enum number_class { NUMBER_ZERO, NUMBER_SUBNORMAL, NUMBER_NORMAL, NUMBER_INFINITE, NUMBER_NAN };

enum number_class number_classify(enum type type, uint64_t bits);
bool number_is_negative(enum type type, uint64_t bits);
// Exact: a double holds every value of every type.
double number_value(enum type type, uint64_t bits);
// Rounded to nearest, once.
uint64_t number_from(enum type type, double value);

uint64_t number_infinity(enum type type, bool negative);
uint64_t number_largest(enum type type, bool negative);
uint64_t number_smallest_normal(enum type type);
// Whether this is a limit that programs start reductions from: the largest finite or the smallest normal magnitude
// of this type or of a narrower one (FLT_MAX in a double, 65504 in a float).
bool number_is_limit(enum type type, uint64_t bits);
// "FLT_MAX", "-DBL_MAX", "FLT_MIN"...; NULL for other values.
const char *number_limit_name(enum type type, uint64_t bits);

// The tag of a NaN, as in nan("9876"). 0 for other values, and for the NaNs that hosts and GPUs make themselves.
uint64_t number_nan_tag(enum type type, uint64_t bits);

enum { VALUE_TEXT_SIZE = 64 };

// Any type, integers too, in decimal with the digits that tell it from its neighbours: 3.40282347e+38, -inf, nan,
// nan("9876"), -1. Returns `text`.
const char *value_text(struct value value, char text[VALUE_TEXT_SIZE]);
