#include "blame/growth.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void growth_prefetch(const struct launch *launch, struct snapshot *snapshot)
{
    if (launch->call.names.peaks)
        snapshot_prefetch(snapshot, page_of(launch->call.names.peaks));
}

static int earlier_first(const void *first, const void *second)
{
    uint64_t a = ((const struct peak *)first)->step, b = ((const struct peak *)second)->step;
    return (a > b) - (a < b);
}

const struct growth *growth_before(const struct trial *trial)
{
    const struct names *names = &trial->launch->call.names;
    struct peak_history history;
    struct growth growth = {0};
    const uint8_t *page = names->peaks && trial->snapshot && names->peaks % sizeof history == 0
                              ? snapshot_before(trial->snapshot, page_of(names->peaks))
                              : NULL;
    if (!page || !snapshot_keep_range(trial->snapshot, names->peaks, sizeof history))
        return NULL;
    memcpy(&history, page + offset_in_page(names->peaks), sizeof history);
    for (size_t i = 0; i < PEAK_CELLS; i++) {
        struct peak peak = {(history.cells[i] >> PEAK_STEP_SHIFT) - 1,
                            (float)number_value(TYPE_F32, (uint32_t)history.cells[i])};
        if (peak.step < names->step && isfinite(peak.magnitude))
            growth.peaks[growth.count++] = peak;
    }
    qsort(growth.peaks, growth.count, sizeof *growth.peaks, earlier_first);
    return growth.count ? arena_copy(&trial->archive->arena, &growth, sizeof growth) : NULL;
}
