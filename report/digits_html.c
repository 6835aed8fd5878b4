// The table of digits on the HTML page, with two plots in each row.
#include "report/digits.h"

#include <math.h>

enum { PLOT_HEIGHT = 20, BIT_WIDTH = 2, SHORTEST_BAR = 2 };
// The magnitudes' axis. What lies beyond is drawn at its end.
enum { LOWEST_EXPONENT = -32, HIGHEST_EXPONENT = 24, EXPONENT_WIDTH = 3, BAND_HEIGHT = 3, BAND_PITCH = 4 };
// A bfloat16 reaches past both ends. The page's legend has this order.
static const enum type banded[] = {TYPE_F16, TYPE_E5M2, TYPE_E4M3};

static void open_plot(struct html_page *page, uint64_t width)
{
    emit(page, "<svg width=%lu height=%lu viewBox='0 0 %lu %lu' aria-hidden=true>", width, (uint64_t)PLOT_HEIGHT, width,
         (uint64_t)PLOT_HEIGHT);
}

// A bar for each number of good bits. Those under two digits are marked.
static void plot_digits(struct html_page *page, const struct digits_row *row)
{
    enum { TWO_DIGITS = 7 };
    uint64_t most = 1;
    for (size_t bits = 0; bits <= MOST_GOOD_BITS; bits++)
        most = MAX(most, row->good_bits[bits]);
    open_plot(page, (uint64_t)BIT_WIDTH * (MOST_GOOD_BITS + 1));
    emit(page, "<path class=few d='");
    for (uint64_t bits = 0; bits <= MOST_GOOD_BITS; bits++) {
        uint64_t height = MAX((uint64_t)((double)row->good_bits[bits] / (double)most * PLOT_HEIGHT), SHORTEST_BAR);
        if (bits == TWO_DIGITS)
            emit(page, "'/><path d='");
        if (row->good_bits[bits])
            emit(page, "M%lu %luh%luv%luh-%luz", bits * BIT_WIDTH, PLOT_HEIGHT - height, (uint64_t)BIT_WIDTH, height,
                 (uint64_t)BIT_WIDTH);
    }
    emit(page, "'/></svg>");
}

static uint64_t across(double magnitude)
{
    int exponent = magnitude > 0 ? ilogb(magnitude) : LOWEST_EXPONENT;
    return (uint64_t)(MIN(MAX(exponent, LOWEST_EXPONENT), HIGHEST_EXPONENT) - LOWEST_EXPONENT) * EXPONENT_WIDTH;
}

static void span(struct html_page *page, double smallest, double largest, uint64_t top, uint64_t height)
{
    uint64_t left = across(MIN(smallest, largest)), width = across(largest) - left + EXPONENT_WIDTH;
    emit(page, "M%lu %luh%luv%luh-%luz", left, top, width, height, width);
}

// The values' magnitudes, above the normal ranges of the narrow types.
static void plot_range(struct html_page *page, const struct digits_row *row)
{
    uint64_t top = PLOT_HEIGHT - COUNT_OF(banded) * BAND_PITCH;
    open_plot(page, across(INFINITY) + EXPONENT_WIDTH);
    emit(page, "<path d='");
    if (row->largest > 0)
        span(page, row->smallest, row->largest, 0, top - 1);
    emit(page, "'/><path class=band d='");
    for (size_t i = 0; i < COUNT_OF(banded); i++)
        span(page, limits_of(banded[i]).least_normal, limits_of(banded[i]).largest, top + i * BAND_PITCH, BAND_HEIGHT);
    emit(page, "'/></svg>");
}

static void draw_row(struct html_page *page, const struct digits_row *row)
{
    struct arena *arena = &page->arena;
    uint64_t count = row_count(row);
    emit(page, "<tr><td><code>%s</code><td>%s<td>%lu<td>", row_place_words(arena, row), type_facts[row->type].ptx_name,
         count);
    plot_digits(page, row);
    emit(page, "<small>%s</small><td>",
         arena_format(arena, "median %.1f, worst %.1f", row_digits(row, count / 2), row_digits(row, 0)));
    plot_range(page, row);
    emit(page, "<small>%s</small>", arena_format(arena, "%.2g to %.2g", row->smallest, row->largest));
    for (size_t i = 0; i < NARROW_TYPE_COUNT; i++)
        emit(page, "<td>%s", fit_words(arena, row, i));
    emit(page, "\n");
}

void page_draw_digits(struct html_page *page)
{
    if (!has_digits(page->report))
        return;
    emit(page,
         "<h2 id=digits>Good digits</h2>\n<p>The first plot counts a line's values by their good digits, from 0 to "
         "16, and marks those with under two. The second spans their magnitudes on a logarithmic scale, above "
         "the normal ranges of f16, e5m2 and e4m3.\n<div class='wide digits' tabindex=0><table>\n"
         "<tr><th>line<th>type<th>values<th>good digits<th>magnitudes");
    for (size_t i = 0; i < NARROW_TYPE_COUNT; i++)
        emit(page, "<th>%s", type_facts[narrow_types[i]].ptx_name);
    LIST_EACH(each, page->report->kernels) {
        const struct kernel_coverage *kernel = *each;
        if (!kernel->digits || !kernel->digits->rows)
            continue;
        emit(page, "<tr><th colspan=%lu scope=rowgroup><code title='%s'>%s</code><small>%s</small>\n",
             (uint64_t)NARROW_TYPE_COUNT + 5, demangled(&page->arena, kernel->kernel),
             short_name(&page->arena, kernel->kernel), followed_words(&page->arena, kernel));
        for (const struct digits_row *row = kernel->digits->rows; row; row = row->next)
            draw_row(page, row);
        arena_release(&page->arena);
    }
    emit(page, "</table></div>\n");
    if (unmeasured_words(&page->arena, page->report))
        emit(page, "<p>%s.\n", unmeasured_words(&page->arena, page->report));
}
