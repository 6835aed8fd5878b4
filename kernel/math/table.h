// What the toolkit's math functions look like once they are inlined. `make routine-table` derives the rows.
#pragma once
#include "kernel/math/values.h"

// A list of labels is text. Each is LABEL_DIGITS of these digits, the lowest first, and stands for one site that the
// function has under every build flag. Any number of marks follow it.
static const char label_digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+-";
enum { LABEL_DIGITS = LABEL_BITS / 6 };

enum label_mark {
    MARK_ALWAYS = '*',      // one more site under every build flag
    MARK_MAY = '&',         // one more under some
    MARK_NOT_ALWAYS = '~',  // even the first is there only under some
    MARK_READS_FIRST = '<', // it reads that argument
    MARK_READS_SECOND = '>',
    MARK_ONLY_FIRST = '[', // of two arguments, it is computed from that one alone
    MARK_ONLY_SECOND = ']',
    MARK_POSITIVE = '^', // its values_polarity() for the argument that it reads
    MARK_NEGATIVE = '_',
    MARK_ENDS = '=' // it may make the result
};

struct routine_shape {
    const char *name;
    enum type type;
    unsigned argument_count;
    label key;         // every call has one site with this label, late in the function
    unsigned leading;  // how many sites with coefficients lead from the last argument to the key, itself included
    uint32_t families; // a bit for each one that has this shape
    const char *labels;
};

// The code that one toolkit makes for one architecture, with the values that struct kernel has for it.
struct routine_family {
    unsigned architecture, release;
};

enum { MAX_FAMILIES = 32 };

struct routine_table {
    const struct routine_shape *rows;             // up to one that has no name
    struct routine_family families[MAX_FAMILIES]; // up to one that has no architecture
};

extern const struct routine_table ptx_routines, debug_routines, sass_routines;

// The families that may have made such code. The rows of the others would only add false calls.
uint32_t routine_families(const struct routine_table *table, struct routine_family code);
