// The table of digits in each format. A run that did not ask for it has none.
#pragma once
#include "blame/digits/table.h"
#include "report/json.h"
#include "report/page.h"

bool has_digits(const struct report *report);

// Words that the formats share.
const char *row_place_words(struct arena *arena, const struct digits_row *row);
// What would become of the row's values in one of narrow_types.
const char *fit_words(struct arena *arena, const struct digits_row *row, size_t narrow);
const char *followed_words(struct arena *arena, const struct kernel_coverage *kernel);
// Of the kernels that have no row; NULL when all have some.
const char *unmeasured_words(struct arena *arena, const struct report *report);

typedef LIST(const char *) line_list;
// As text, which is not yet printable(). Free the items.
line_list digits_lines(struct arena *arena, const struct report *report);
void page_draw_digits(struct html_page *page);
json_t *json_of_digits(struct arena *arena, const struct digits_table *table);
// NULL for anything but an object.
struct digits_table *digits_from_json(struct arena *arena, const json_t *object);
