// What `fpwatch compare` adds to a report.
#pragma once
#include "report/page.h"

#include <jansson.h>

// The last line. The gap may be NULL.
const char *comparison_words(struct arena *arena, const struct compared_runs *compared, bool differ, const char *gap);
// Does nothing for any other report.
void page_draw_compared(struct html_page *page);

void json_add_difference(json_t *finding, const struct run_difference *difference);
json_t *json_of_compared(struct arena *arena, const struct compared_runs *compared);
// NULL where there is none.
const struct run_difference *difference_in(struct arena *arena, const json_t *finding);
const struct compared_runs *compared_in(struct arena *arena, const json_t *object);

// The run whose error is the smaller; or -1.
static inline int nearer_run(const struct run_difference *difference)
{
    return difference->errors[0] < difference->errors[1] ? 0 : difference->errors[1] < difference->errors[0] ? 1 : -1;
}
