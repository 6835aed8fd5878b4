// A finding's inputs, outputs and history, as charts in inline SVG.
#include "blame/growth.h"
#include "blame/tensors.h"
#include "report/page.h"

#include <inttypes.h>
#include <math.h>

enum { CHART_WIDTH = 448, CHART_HEIGHT = 40, WIDEST_BAR = 28, SHORTEST_BAR = 2 };

static void chart(struct html_page *page, const char *style, const uint64_t *counts, size_t bins, const char *left,
                  const char *right)
{
    uint64_t most = 1, pitch = MIN(CHART_WIDTH / bins, WIDEST_BAR);
    for (size_t i = 0; i < bins; i++)
        most = MAX(most, counts[i]);
    emit(page, "<figure><svg class=%s width=%lu height=%lu viewBox='0 0 %lu %lu' aria-hidden=true><path d='", style,
         pitch * bins, (uint64_t)CHART_HEIGHT, pitch * bins, (uint64_t)CHART_HEIGHT);
    for (size_t i = 0; i < bins; i++) {
        uint64_t height = MAX((uint64_t)((double)counts[i] / (double)most * CHART_HEIGHT), SHORTEST_BAR);
        if (counts[i])
            emit(page, "M%lu %luh%luv%luh-%luz", i * pitch, CHART_HEIGHT - height, pitch - 1, height, pitch - 1);
    }
    emit(page, "'/></svg><figcaption><span>%s</span><span>%s</span></figcaption></figure>\n", left, right);
}

static void inputs(struct html_page *page, const struct picture *picture)
{
    const char *separator =
        picture->of_operands ? "this line's operands in the block: " : "floats that the block loaded: ";
    uint64_t total = 0;
    size_t bins = EXPONENT_BINS;
    for (size_t i = 0; i < NUMBER_CLASSES; i++)
        total |= picture->classes[i];
    if (!total)
        return;
    emit(page, "<dt>data<dd>");
    for (size_t i = 0; i < NUMBER_CLASSES; i++) {
        if (!picture->classes[i])
            continue;
        emit(page, "%s<b>%lu</b> %s", separator, picture->classes[i], i == NUMBER_NAN ? "NaN" : class_names[i]);
        separator = ", ";
    }
    while (bins && !picture->exponents[bins - 1])
        bins--;
    int64_t end = picture->lowest_exponent + (int64_t)bins * picture->exponents_in_a_bin;
    if (bins)
        chart(page, "inputs", picture->exponents, bins, arena_format(&page->arena, "2^%d", picture->lowest_exponent),
              arena_format(&page->arena, "2^%" PRId64, end));
}

static void outputs(struct html_page *page, const struct picture *picture)
{
    const char *unit = picture->of_threads ? "thread" : "block";
    uint64_t any = 0;
    for (size_t i = 0; i < GRID_BINS; i++)
        any |= picture->moved[i];
    if (!any || picture->places < 2)
        return;
    emit(page, "<dt>grid<dd>outputs that moved in that launch, by %s", unit);
    chart(page, "moved", picture->moved, MIN(picture->places, GRID_BINS), "0",
          arena_format(&page->arena, "%" PRIu64, picture->places - 1));
}

void page_draw(struct html_page *page, const struct picture *picture)
{
    inputs(page, picture);
    outputs(page, picture);
}

void page_draw_tensor(struct html_page *page, const struct tensor_view *tensor)
{
    for (unsigned i = 0; i < tensor->rank; i++) {
        const struct axis *axis = &tensor->axes[i];
        if (axis->size < 2)
            continue;
        emit(page, "<dt>dim %lu<dd>bad values along it", (uint64_t)i);
        chart(page, "moved", axis->bins, MIN(axis->size, GRID_BINS), "0",
              arena_format(&page->arena, "%" PRIu64, axis->size - 1));
    }
}

// On a logarithmic scale that spans at least a factor of two, so that a steady layer looks flat.
void page_draw_growth(struct html_page *page, const struct growth *growth)
{
    enum { HEIGHT = 2 * CHART_HEIGHT, MARGIN = 3 };
    const struct peak *first = growth->peaks, *last = first + growth->count - 1;
    double lowest = INFINITY, highest = 0;
    for (const struct peak *peak = first; peak <= last; peak++) {
        lowest = peak->magnitude > 0 ? MIN(lowest, peak->magnitude) : lowest;
        highest = MAX(highest, peak->magnitude);
    }
    if (last->step <= first->step || highest == 0)
        return;
    emit(page, "<dt>growth<dd>the largest magnitude that this operator returned, from %s to %s on a logarithmic scale",
         arena_format(&page->arena, "%.4g", lowest), arena_format(&page->arena, "%.4g", highest));
    emit(page,
         "<figure><svg class=growth width=%lu height=%lu viewBox='0 0 %lu %lu' aria-hidden=true><polyline points='",
         (uint64_t)CHART_WIDTH, (uint64_t)HEIGHT, (uint64_t)CHART_WIDTH, (uint64_t)HEIGHT);
    for (const struct peak *peak = first; peak <= last; peak++) {
        double across = (double)(MIN(MAX(peak->step, first->step), last->step) - first->step) /
                        (double)(last->step - first->step),
               up = log2(MAX(peak->magnitude, lowest) / lowest) / MAX(log2(highest / lowest), 1);
        emit(page, "%lu,%lu ", (uint64_t)(across * CHART_WIDTH),
             HEIGHT - MARGIN - (uint64_t)(up * (HEIGHT - 2 * MARGIN)));
    }
    emit(page, "'/></svg><figcaption><span>step %lu</span><span>step %lu</span></figcaption></figure>\n", first->step,
         last->step);
}
