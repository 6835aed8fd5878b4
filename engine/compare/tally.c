#include "engine/compare/tally.h"
#include "report/words.h"

#include <inttypes.h>
#include <math.h>

static bool is_unsettled(const struct pair *pair)
{
    return pair->accord >= ACCORD_UNKNOWN && pair->accord <= ACCORD_LOOSE;
}

void tally_counts(struct compared_runs *compared, const struct alignment *alignment, bool differ)
{
    LIST_EACH(pair, alignment->pairs) {
        if (pair > alignment->pairs.items && pair[-1].works[0] == pair->works[0])
            continue;
        compared->compared += pair->works[0]->launch_count;
        compared->tolerated += pair->accord == ACCORD_TOLERATED ? pair->works[0]->launch_count : 0;
        compared->unsettled += is_unsettled(pair) && !differ ? pair->works[0]->launch_count : 0;
    }
    for (unsigned run = 0; run < RUNS; run++)
        LIST_EACH(work, alignment->runs[run]->works)
            compared->alone[run] += standing_of(alignment, run, work) == STANDING_PAIRED ? 0 : work->launch_count;
}

void tally_curve(struct compared_runs *compared, const struct alignment *alignment)
{
    size_t count = alignment->pairs.count;
    compared->point_count =
        alignment->runs[0]->has_sketches && alignment->runs[1]->has_sketches ? MIN(count, CURVE_POINTS_MAX) : 0;
    memset(compared->points, 0, sizeof compared->points);
    for (size_t i = 0; compared->point_count && i < count; i++) {
        const struct pair *pair = &alignment->pairs.items[i];
        struct gap_point *point = &compared->points[i * compared->point_count / count];
        *point = (struct gap_point){pair->works[0]->number,
                                    pair->accord == ACCORD_DOUBTFUL ? point->gap : fmax(point->gap, pair->gap)};
    }
}

// What one run does after the last results that the host read in both.
struct tail {
    bool has_lone_work, has_lone_read;
    bool goes_on; // with a kernel that the other has too
};

static struct tail tail_of(const struct alignment *alignment, unsigned run, const struct pair *read)
{
    const struct recording *recording = alignment->runs[run];
    struct table kernels = {0};
    struct tail tail = {0};
    LIST_EACH(site, alignment->runs[!run]->sites)
        *table_at(&kernels, site->kernel_hash) = site;
    LIST_EACH(work, recording->works) {
        const struct launch_site *site = site_of_work(recording, work);
        if ((read && work <= read->works[run]) || standing_of(alignment, run, work) != STANDING_ALONE)
            continue;
        tail.has_lone_work = true;
        tail.has_lone_read |= site->deed == DEED_DOWNLOAD;
        tail.goes_on |= site->deed == DEED_LAUNCH && table_get(&kernels, site->kernel_hash);
    }
    table_release(&kernels);
    return tail;
}

// Work that is not settled counts for nothing once the host has read results that agree.
const char *what_is_open(struct arena *arena, const struct alignment *alignment)
{
    const struct pair *open = NULL, *read = NULL;
    LIST_EACH(pair, alignment->pairs) {
        if (site_of_work(alignment->runs[0], pair->works[0])->deed == DEED_DOWNLOAD && pair->accord <= ACCORD_TOLERATED)
            read = pair;
        open = read == pair ? NULL : open ? open : is_unsettled(pair) ? pair : NULL;
    }
    if (open) {
        const struct launch_site *site = site_of_work(alignment->runs[0], open->works[0]);
        return arena_format(
            arena, "%s %slaunch %" PRIu64 " may differ, and nothing that the host read later settles it",
            short_name(arena, site->kernel), site->deed == DEED_LAUNCH ? "in " : "after ", open->works[0]->number);
    }
    struct tail tails[RUNS] = {tail_of(alignment, 0, read), tail_of(alignment, 1, read)};
    if (tails[0].has_lone_work && tails[1].has_lone_work)
        return "the runs end with different work, whose results could not be compared";
    for (unsigned run = 0; run < RUNS; run++)
        if (tails[run].has_lone_read && (tails[run].goes_on || !read))
            return arena_format(arena, "run %c goes on after the other has ended", run_letter(run));
    return NULL;
}
