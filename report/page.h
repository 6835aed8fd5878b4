// The HTML page while it is being written.
#pragma once
#include "report/words.h"

struct html_page {
    FILE *out;
    struct report *report;
    struct arena arena;
};

// Writes markup in which %s stands for text, which is escaped, and %lu for a number. There is no other way onto the
// page.
__attribute__((format(printf, 2, 3))) void emit(struct html_page *page, const char *markup, ...);
// Rows of a finding's list.
void page_draw(struct html_page *page, const struct picture *picture);
void page_draw_tensor(struct html_page *page, const struct tensor_view *tensor);
void page_draw_growth(struct html_page *page, const struct growth *growth);
