// The table that `digits=1` asks for: the good digits of each line's values, and how they would fit narrower types.
#pragma once
#include "base/memory.h"
#include "event/event.h"
#include "ieee/number.h"

enum { NARROW_TYPE_COUNT = 4, MOST_GOOD_BITS = 53 };
static const enum type narrow_types[NARROW_TYPE_COUNT] = {TYPE_F16, TYPE_BF16, TYPE_E4M3, TYPE_E5M2};

// The values of one type that a line stored, or handed to another line.
struct digits_row {
    struct digits_row *next;
    struct source_line line; // without a column; the file is NULL where there is none
    const char *op, *module; // as in struct names
    enum type type;
    uint64_t good_bits[MOST_GOOD_BITS + 1]; // how many values had each number of them
    double smallest, largest;               // of the true magnitudes that are not 0; both are 0 without one
    struct misfits {
        uint64_t too_large, subnormal, zeroed;
    } misfits[NARROW_TYPE_COUNT];
};

// One kernel's.
struct digits_table {
    uint64_t launches;                // that were followed in higher precision
    uint64_t blocks, blocks_followed; // of those
    struct digits_row *rows;          // by file and line
};

// The magnitudes that a float type holds.
struct type_limits {
    double least, least_normal, largest;
};

struct type_limits limits_of(enum type type);

void row_add_value(struct digits_row *row, double true_value, double error);
uint64_t row_count(const struct digits_row *row);
// The good digits of the value with this rank, where 0 is the worst.
double row_digits(const struct digits_row *row, uint64_t rank);

// Adds to the row that has the same line, names and type, or else a copy in the arena. Texts are not copied.
void digits_table_add_row(struct digits_table *table, struct arena *arena, const struct digits_row *row);
void digits_table_add(struct digits_table *table, struct arena *arena, const struct digits_table *more);
