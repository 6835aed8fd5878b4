// The table of digits in words.
#include "report/digits.h"

#include <inttypes.h>
#include <math.h>

enum { WIDEST_PLACE = 48 };
static const double AMPLE = 1e6;

bool has_digits(const struct report *report)
{
    LIST_EACH(kernel, report->kernels)
        if ((*kernel)->digits)
            return true;
    return false;
}

const char *row_place_words(struct arena *arena, const struct digits_row *row)
{
    const char *place = row->line.file ? line_words(arena, row->line) : "(no line)";
    place = row->op ? arena_format(arena, "%s %s", place, row->op) : place;
    return row->module && *row->module ? arena_format(arena, "%s in %s", place, row->module) : place;
}

static const char *misfit_words(struct arena *arena, uint64_t part, uint64_t whole, const char *fate)
{
    double percent = 100.0 * (double)part / (double)MAX(whole, part);
    return percent < 1 ? arena_format(arena, "<1%% %s", fate) : arena_format(arena, "%.0f%% %s", floor(percent), fate);
}

// The gravest fate is named; without one, the factor by which the values could grow or shrink and stay normal.
const char *fit_words(struct arena *arena, const struct digits_row *row, size_t narrow)
{
    struct misfits misfits = row->misfits[narrow];
    if (misfits.too_large)
        return misfit_words(arena, misfits.too_large, row_count(row), "too large");
    if (misfits.zeroed)
        return misfit_words(arena, misfits.zeroed, row_count(row), "zeroed");
    if (misfits.subnormal)
        return misfit_words(arena, misfits.subnormal, row_count(row), "subnormal");
    struct type_limits limits = limits_of(narrow_types[narrow]);
    double room = row->largest > 0 ? MIN(limits.largest / row->largest, row->smallest / limits.least_normal) : AMPLE;
    return room < 10      ? arena_format(arena, "%.1fx spare", floor(10 * room) / 10)
           : room < AMPLE ? arena_format(arena, "%.0fx spare", floor(room))
                          : "fits";
}

const char *followed_words(struct arena *arena, const struct kernel_coverage *kernel)
{
    const struct digits_table *table = kernel->digits;
    return arena_format(arena, "%" PRIu64 " of %s followed, in %" PRIu64 " of %s", table->launches,
                        counted(arena, kernel->launches, "launch", "launches"), table->blocks_followed,
                        counted(arena, table->blocks, "block", "blocks"));
}

const char *unmeasured_words(struct arena *arena, const struct report *report)
{
    uint64_t count = 0;
    LIST_EACH(kernel, report->kernels)
        count += !(*kernel)->digits || !(*kernel)->digits->rows;
    return count ? arena_format(arena, "%s no row, for lack of float arithmetic or of a launch that was followed",
                                counted(arena, count, "kernel has", "kernels have"))
                 : NULL;
}

static const struct digits_row *rows_of(const struct kernel_coverage *kernel)
{
    return kernel->digits ? kernel->digits->rows : NULL;
}

static const char *with_cell(struct arena *arena, const char *line, const char *cell)
{
    return arena_format(arena, "%s %14s", line, cell);
}

static const char *row_line(struct arena *arena, const struct digits_row *row, int width)
{
    uint64_t count = row_count(row);
    const char *line = arena_format(arena, "   %-*s %-4s %8" PRIu64 " %6.1f %5.1f %9.2g %9.2g", width,
                                    row_place_words(arena, row), type_facts[row->type].ptx_name, count,
                                    row_digits(row, count / 2), row_digits(row, 0), row->smallest, row->largest);
    for (size_t i = 0; i < NARROW_TYPE_COUNT; i++)
        line = with_cell(arena, line, fit_words(arena, row, i));
    return line;
}

line_list digits_lines(struct arena *arena, const struct report *report)
{
    line_list lines = {0};
    size_t width = 0;
    if (!has_digits(report))
        return lines;
    LIST_EACH(kernel, report->kernels)
        for (const struct digits_row *row = rows_of(*kernel); row; row = row->next)
            width = MAX(width, MIN(strlen(row_place_words(arena, row)), WIDEST_PLACE));
    const char *heading = arena_format(arena, "   %-*s %-4s %8s %6s %5s %9s %9s", (int)width, "line", "type", "values",
                                       "median", "worst", "smallest", "largest");
    for (size_t i = 0; i < NARROW_TYPE_COUNT; i++)
        heading = with_cell(arena, heading, type_facts[narrow_types[i]].ptx_name);
    LIST_ADD(lines, "Good digits by line, and how the values would fit narrower types");
    if (width)
        LIST_ADD(lines, heading);
    LIST_EACH(kernel, report->kernels) {
        if (rows_of(*kernel))
            LIST_ADD(lines, arena_format(arena, "%s: %s", short_name(arena, (*kernel)->kernel),
                                         followed_words(arena, *kernel)));
        for (const struct digits_row *row = rows_of(*kernel); row; row = row->next)
            LIST_ADD(lines, row_line(arena, row, (int)width));
    }
    if (unmeasured_words(arena, report))
        LIST_ADD(lines, unmeasured_words(arena, report));
    return lines;
}
