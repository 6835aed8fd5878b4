// What the toolkit's math functions look like once they are inlined. `make routine-table` derives the rows.
#pragma once
#include "kernel/math/values.h"

// A list of labels is text, with LABEL_DIGITS of these digits for each, the lowest first.
static const char label_digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+-";
enum { LABEL_DIGITS = LABEL_BITS / 6 };

struct routine_shape {
    const char *name;
    enum type type;
    label key;                // every call has one site with this label, late in the function
    unsigned leading;         // how many sites with coefficients the key is computed from, itself included
    int32_t slopes[2];        // for each argument, the first values_slope(), or 0
    unsigned negates;         // a bit for each argument whose negative it reads
    const char *readers[2];   // the labels that read each argument; NULL for an argument that it does not have
    const char *always, *may; // the labels that its sites have under every build flag, and the further ones under some
    const char *only[2];      // with two arguments, the labels that are computed from one of them alone
};

// Each ends with a row that has no name.
extern const struct routine_shape ptx_routines[], debug_routines[], sass_routines[];
