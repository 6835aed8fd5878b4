#include "interpose/byte_runs.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { RUNS_MAX = 1 << 18 };

static int compare_places(const void *first, const void *second)
{
    const struct byte_run *a = first, *b = second;
    return (a->start >= b->end) - (a->end <= b->start);
}

// With the lock held. One that overlaps, or NULL.
static struct byte_run *run_in(struct byte_runs *runs, struct byte_run place)
{
    struct byte_run **found = tfind(&place, &runs->root, compare_places);
    return found ? *found : NULL;
}

// With the lock held.
static void take_out(struct byte_runs *runs, struct byte_run place)
{
    for (struct byte_run *old; (old = run_in(runs, place)); runs->count--) {
        tdelete(old, &runs->root, compare_places);
        free(old);
    }
}

// With the lock held.
static void put(struct byte_runs *runs, struct byte_run run)
{
    const struct byte_run *old = run_in(runs, run);
    if (old && old->start == run.start && old->end == run.end)
        return;
    take_out(runs, run);
    struct byte_run *kept = runs->count < RUNS_MAX ? malloc(sizeof *kept) : NULL;
    if (kept && tsearch(memcpy(kept, &run, sizeof run), &runs->root, compare_places))
        runs->count++;
    else
        free(kept);
}

// With the lock held.
static void catch_up(struct byte_runs *runs)
{
    for (size_t i = 0; i < runs->pending_count; i++)
        (runs->pending[i].puts ? put : take_out)(runs, runs->pending[i].run);
    runs->pending_count = 0;
}

static void queue(struct byte_runs *runs, struct run_change change)
{
    pthread_mutex_lock(&runs->lock);
    if (runs->pending_count == PENDING_RUNS)
        catch_up(runs);
    runs->pending[runs->pending_count++] = change;
    pthread_mutex_unlock(&runs->lock);
}

void runs_put(struct byte_runs *runs, struct byte_run run)
{
    queue(runs, (struct run_change){run, true});
}

void runs_clear(struct byte_runs *runs, struct byte_run run)
{
    queue(runs, (struct run_change){run, false});
}

struct byte_run runs_at(struct byte_runs *runs, uint64_t address)
{
    pthread_mutex_lock(&runs->lock);
    catch_up(runs);
    const struct byte_run *found = run_in(runs, (struct byte_run){address, address + 1});
    struct byte_run run = found ? *found : (struct byte_run){0};
    pthread_mutex_unlock(&runs->lock);
    return run;
}
