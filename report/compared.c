#include "report/compared.h"
#include "ieee/number.h"
#include "report/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const char *const cause_names[DIFFERENCE_CAUSES] = {NULL,    "order", "code",          "shape",
                                                           "input", "race",  "uninitialised", "hardware"};

static const char *with_count(struct arena *arena, const char *words, uint64_t count, const char *what)
{
    return count ? arena_format(arena, "%s, %" PRIu64 " %s", words, count, what) : words;
}

const char *comparison_words(struct arena *arena, const struct compared_runs *compared, bool differ, const char *gap)
{
    const char *verdict = differ                ? "the runs differ"
                          : gap                 ? arena_format(arena, "incomplete: %s", gap)
                          : compared->tolerated ? arena_format(arena, "the runs agree within %.3g", compared->tolerance)
                                                : "the runs agree";
    const char *counts = arena_format(
        arena, "%s compared", counted(arena, compared->compared, "launch or transfer", "launches and transfers"));
    counts = with_count(arena, counts, compared->tolerated, "of them within the tolerance");
    counts = with_count(arena, counts, compared->unsettled, "of them judged only by what followed");
    counts = with_count(arena, counts, compared->alone[0], "made only by run A");
    counts = with_count(arena, counts, compared->alone[1], "made only by run B");
    return arena_format(arena, "%s%s%s. %s.", verdict, differ && gap ? ", and incomplete: " : "",
                        differ && gap ? gap : "", counts);
}

enum { PLOT_WIDTH = 2 * CURVE_POINTS_MAX, PLOT_HEIGHT = 120, PLOT_MARGIN = 4, PLOT_FLOOR = 12 };

// No gap lies on the floor, well below the smallest that there is, and an infinite one at the top.
static uint64_t height_of(double gap, double lowest, double highest)
{
    double up = gap >= highest ? 1 : log2(gap / lowest) / fmax(log2(highest / lowest), 1);
    return gap > 0 ? PLOT_HEIGHT - PLOT_FLOOR - (uint64_t)(fmax(up, 0) * (PLOT_HEIGHT - PLOT_FLOOR - PLOT_MARGIN))
                   : PLOT_HEIGHT - 1;
}

static void plot(struct html_page *page, const struct compared_runs *compared)
{
    const struct gap_point *first = compared->points, *last = first + compared->point_count - 1;
    double lowest = compared->tolerance > 0 ? compared->tolerance : INFINITY, highest = compared->tolerance;
    bool has_gap = false;
    for (const struct gap_point *point = first; point <= last; point++) {
        has_gap |= point->gap > 0;
        lowest = point->gap > 0 ? fmin(lowest, point->gap) : lowest;
        highest = isfinite(point->gap) ? fmax(highest, point->gap) : highest;
    }
    if (!has_gap || !(highest >= lowest))
        return;
    emit(page, "<dt>gap<dd>between the runs' outputs, as a share of their norm: from %s to %s on a logarithmic scale%s",
         arena_format(&page->arena, "%.2g", lowest), arena_format(&page->arena, "%.2g", highest),
         compared->tolerance > 0 ? ". The dashed line is the tolerance" : "");
    emit(page,
         "<figure class=error><svg id=gap class=growth width=%lu height=%lu viewBox='0 0 %lu %lu' "
         "aria-hidden=true><polyline points='",
         (uint64_t)PLOT_WIDTH, (uint64_t)PLOT_HEIGHT, (uint64_t)PLOT_WIDTH, (uint64_t)PLOT_HEIGHT);
    for (size_t i = 0; i < compared->point_count; i++)
        emit(page, "%lu,%lu ", i * PLOT_WIDTH / (compared->point_count - 1), height_of(first[i].gap, lowest, highest));
    emit(page, "'/>");
    if (compared->tolerance > 0)
        emit(page, "<path class=limit d='M0 %luh%lu'/>", height_of(compared->tolerance, lowest, highest),
             (uint64_t)PLOT_WIDTH);
    emit(page, "</svg><figcaption><span>launch %lu</span><span>launch %lu</span></figcaption></figure>\n",
         first->launch, last->launch);
}

void page_draw_compared(struct html_page *page)
{
    const struct compared_runs *compared = page->report->compared;
    if (!compared)
        return;
    emit(page, "<h2 id=coverage>The runs</h2>\n<dl>\n<dt>A<dd><code>%s</code>\n<dt>B<dd><code>%s</code>\n",
         compared->names[0], compared->names[1]);
    if (compared->point_count > 1)
        plot(page, compared);
    emit(page, "</dl>\n");
}

// JSON has no infinity.
static json_t *measure(double size)
{
    return isfinite(size) ? json_real(size) : isinf(size) ? json_string("inf") : json_null();
}

static double measure_of(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : json_is_string(value) ? INFINITY : NAN;
}

static json_t *json_of_value(struct value value)
{
    char decimal[VALUE_TEXT_SIZE], bits[VALUE_TEXT_SIZE];
    if (!value.type)
        return json_null();
    snprintf(bits, sizeof bits, "0x%0*" PRIx64, (int)type_size(value.type) * 2, value.bits);
    return json_pack("{ss ss ss}", "type", type_facts[value.type].ptx_name, "value", value_text(value, decimal), "bits",
                     bits);
}

void json_add_difference(json_t *finding, const struct run_difference *difference)
{
    int nearer = nearer_run(difference);
    json_object_set_new(finding, "cause",
                        difference->cause ? json_string(cause_names[difference->cause]) : json_null());
    json_object_set_new(finding, "difference",
                        json_pack("{s[oo] so s[oo] s[oo] so}", "launches", number(difference->launches[0]),
                                  number(difference->launches[1]), "size", measure(difference->size), "values",
                                  json_of_value(difference->values[0]), json_of_value(difference->values[1]), "errors",
                                  measure(difference->errors[0]), measure(difference->errors[1]), "nearer",
                                  nearer < 0 ? json_null() : json_string(nearer ? "B" : "A")));
}

const struct run_difference *difference_in(struct arena *arena, const json_t *finding)
{
    const json_t *object = json_object_get(finding, "difference");
    const char *cause = json_string_value(json_object_get(finding, "cause"));
    if (!json_is_object(object))
        return NULL;
    struct run_difference *difference = arena_allocate(arena, 1, sizeof *difference);
    for (unsigned each = DIFFERENCE_UNKNOWN + 1; cause && each < DIFFERENCE_CAUSES; each++)
        difference->cause = strcmp(cause, cause_names[each]) == 0 ? each : difference->cause;
    difference->size = measure_of(json_object_get(object, "size"));
    for (size_t run = 0; run < COUNT_OF(difference->launches); run++) {
        const json_t *value = json_array_get(json_object_get(object, "values"), run);
        const char *bits = json_string_value(json_object_get(value, "bits"));
        difference->launches[run] = count_of(json_array_get(json_object_get(object, "launches"), run));
        difference->errors[run] = measure_of(json_array_get(json_object_get(object, "errors"), run));
        if (bits && type_in(value))
            difference->values[run] =
                (struct value){type_in(value), type_truncate(type_in(value), strtoull(bits, NULL, 16))};
    }
    return difference;
}

json_t *json_of_compared(struct arena *arena, const struct compared_runs *compared)
{
    json_t *curve = json_array();
    for (const struct gap_point *point = compared->points; point < compared->points + compared->point_count; point++)
        json_array_append_new(curve, json_pack("{so so}", "launch", number(point->launch), "gap", measure(point->gap)));
    return json_pack("{s[oo] so so so s[oo] so so}", "runs", text(arena, compared->names[0]),
                     text(arena, compared->names[1]), "compared", number(compared->compared), "tolerated",
                     number(compared->tolerated), "unsettled", number(compared->unsettled), "alone",
                     number(compared->alone[0]), number(compared->alone[1]), "tolerance",
                     compared->tolerance > 0 ? measure(compared->tolerance) : json_null(), "curve", curve);
}

const struct compared_runs *compared_in(struct arena *arena, const json_t *object)
{
    if (!json_is_object(object))
        return NULL;
    const json_t *curve = json_object_get(object, "curve");
    struct compared_runs *compared = arena_allocate(arena, 1, sizeof *compared);
    compared->compared = count_in(object, "compared");
    compared->tolerated = count_in(object, "tolerated");
    compared->unsettled = count_in(object, "unsettled");
    compared->tolerance = json_number_value(json_object_get(object, "tolerance"));
    compared->point_count = MIN(json_array_size(curve), CURVE_POINTS_MAX);
    for (size_t i = 0; i < compared->point_count; i++)
        compared->points[i] = (struct gap_point){count_in(json_array_get(curve, i), "launch"),
                                                 measure_of(json_object_get(json_array_get(curve, i), "gap"))};
    for (size_t run = 0; run < COUNT_OF(compared->names); run++) {
        compared->names[run] =
            arena_text(arena, json_string_value(json_array_get(json_object_get(object, "runs"), run)));
        compared->alone[run] = count_of(json_array_get(json_object_get(object, "alone"), run));
    }
    return compared;
}
