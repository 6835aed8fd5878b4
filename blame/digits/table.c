#include "blame/digits/table.h"

#include "ieee/format.h"

#include <math.h>
#include <string.h>

struct type_limits limits_of(enum type type)
{
    return (struct type_limits){number_value(type, UINT64_C(1) << format_padding(type)),
                                number_value(type, format_unit(type)),
                                number_value(type, format_beyond(type) - (UINT64_C(1) << format_padding(type)))};
}

static void widen_range(struct digits_row *row, double smallest, double largest)
{
    if (largest == 0)
        return;
    row->smallest = row->largest == 0 ? smallest : MIN(row->smallest, smallest);
    row->largest = MAX(row->largest, largest);
}

void row_add_value(struct digits_row *row, double true_value, double error)
{
    int all = type_facts[row->type].fraction_bits + 1;
    double size = fabs(true_value), ratio = size / fabs(error);
    row->good_bits[error == 0 ? all : ratio > 1 ? MIN(ilogb(ratio), all) : 0]++;
    widen_range(row, size, size);
    for (size_t i = 0; i < NARROW_TYPE_COUNT && size != 0; i++) {
        struct type_limits limits = limits_of(narrow_types[i]);
        row->misfits[i].too_large += size > limits.largest;
        row->misfits[i].zeroed += size <= limits.least / 2;
        row->misfits[i].subnormal += size > limits.least / 2 && size < limits.least_normal;
    }
}

uint64_t row_count(const struct digits_row *row)
{
    uint64_t count = 0;
    for (size_t bits = 0; bits <= MOST_GOOD_BITS; bits++)
        count += row->good_bits[bits];
    return count;
}

double row_digits(const struct digits_row *row, uint64_t rank)
{
    unsigned bits = 0;
    for (; bits < MOST_GOOD_BITS && rank >= row->good_bits[bits]; bits++)
        rank -= row->good_bits[bits];
    return bits * M_LN2 / M_LN10;
}

static int compare_texts(const char *a, const char *b)
{
    return a == b ? 0 : !a || !b ? (a ? 1 : -1) : strcmp(a, b);
}

static int compare_rows(const struct digits_row *a, const struct digits_row *b)
{
    int order = compare_texts(a->line.file, b->line.file);
    order = order ? order : (a->line.line > b->line.line) - (a->line.line < b->line.line);
    order = order ? order : compare_texts(a->module, b->module);
    order = order ? order : compare_texts(a->op, b->op);
    return order ? order : (int)a->type - (int)b->type;
}

void digits_table_add_row(struct digits_table *table, struct arena *arena, const struct digits_row *row)
{
    struct digits_row **place = &table->rows;
    while (*place && compare_rows(*place, row) < 0)
        place = &(*place)->next;
    struct digits_row *sum = *place;
    if (!sum || compare_rows(sum, row)) {
        *place = arena_copy(arena, row, sizeof *row);
        (*place)->next = sum;
        return;
    }
    for (size_t bits = 0; bits <= MOST_GOOD_BITS; bits++)
        sum->good_bits[bits] += row->good_bits[bits];
    widen_range(sum, row->smallest, row->largest);
    for (size_t i = 0; i < NARROW_TYPE_COUNT; i++) {
        sum->misfits[i].too_large += row->misfits[i].too_large;
        sum->misfits[i].subnormal += row->misfits[i].subnormal;
        sum->misfits[i].zeroed += row->misfits[i].zeroed;
    }
}

void digits_table_add(struct digits_table *table, struct arena *arena, const struct digits_table *more)
{
    table->launches += more->launches;
    table->blocks += more->blocks;
    table->blocks_followed += more->blocks_followed;
    for (const struct digits_row *row = more->rows; row; row = row->next)
        digits_table_add_row(table, arena, row);
}
