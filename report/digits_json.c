// A kernel's table of digits in report.json, and back.
#include "report/digits.h"

#include <math.h>

static json_t *tenths(double number)
{
    return json_real(round(10 * number) / 10);
}

static json_t *json_of_row(struct arena *arena, const struct digits_row *row)
{
    json_t *good_bits = json_array(), *narrow = json_object();
    for (size_t bits = 0; bits <= type_facts[row->type].fraction_bits + 1U; bits++)
        json_array_append_new(good_bits, number(row->good_bits[bits]));
    for (size_t i = 0; i < NARROW_TYPE_COUNT; i++)
        json_object_set_new(narrow, type_facts[narrow_types[i]].ptx_name,
                            json_pack("{so so so}", "too_large", number(row->misfits[i].too_large), "subnormal",
                                      number(row->misfits[i].subnormal), "zeroed", number(row->misfits[i].zeroed)));
    uint64_t count = row_count(row);
    return json_pack("{so so so so ss so so so so sf sf so}", "file", text(arena, row->line.file), "line",
                     number(row->line.line), "operator", text(arena, row->op), "module", text(arena, row->module),
                     "type", type_facts[row->type].ptx_name, "values", number(count), "median_digits",
                     tenths(row_digits(row, count / 2)), "worst_digits", tenths(row_digits(row, 0)), "good_bits",
                     good_bits, "smallest", row->smallest, "largest", row->largest, "narrow", narrow);
}

json_t *json_of_digits(struct arena *arena, const struct digits_table *table)
{
    json_t *rows = json_array();
    for (const struct digits_row *row = table->rows; row; row = row->next)
        json_array_append_new(rows, json_of_row(arena, row));
    return json_pack("{so so so so}", "launches", number(table->launches), "blocks", number(table->blocks),
                     "blocks_followed", number(table->blocks_followed), "lines", rows);
}

static double magnitude_in(const json_t *object, const char *key)
{
    return fabs(json_number_value(json_object_get(object, key)));
}

// Without a float type, it has no values.
static struct digits_row row_from_json(struct arena *arena, const json_t *object)
{
    struct digits_row row = {.line = {text_in(arena, object, "file"), (uint32_t)count_in(object, "line"), 0},
                             text_in(arena, object, "operator"),
                             text_in(arena, object, "module"),
                             type_in(object),
                             .smallest = magnitude_in(object, "smallest"),
                             magnitude_in(object, "largest")};
    for (size_t bits = 0; type_is_float(row.type) && bits <= type_facts[row.type].fraction_bits + 1U; bits++)
        row.good_bits[bits] = count_of(json_array_get(json_object_get(object, "good_bits"), bits));
    for (size_t i = 0; i < NARROW_TYPE_COUNT; i++) {
        const json_t *fit = json_object_get(json_object_get(object, "narrow"), type_facts[narrow_types[i]].ptx_name);
        row.misfits[i] =
            (struct misfits){count_in(fit, "too_large"), count_in(fit, "subnormal"), count_in(fit, "zeroed")};
    }
    return row;
}

struct digits_table *digits_from_json(struct arena *arena, const json_t *object)
{
    if (!json_is_object(object))
        return NULL;
    struct digits_table table = {count_in(object, "launches"), count_in(object, "blocks"),
                                 count_in(object, "blocks_followed"), NULL};
    const json_t *rows = json_object_get(object, "lines");
    // From the last, so that each finds its place at once.
    for (size_t i = json_array_size(rows); i--;) {
        struct digits_row row = row_from_json(arena, json_array_get(rows, i));
        if (row_count(&row))
            digits_table_add_row(&table, arena, &row);
    }
    return arena_copy(arena, &table, sizeof table);
}
