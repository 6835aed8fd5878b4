// The words for which processes and GPUs had a finding.
#include "report/words.h"

#include <inttypes.h>
#include <stdlib.h>

enum { RANGES_NAMED = 8, GPUS_NAMED = 3 };

static int compare_ranks(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

const char *rank_words(struct arena *arena, const struct report *report, const struct entry *entry)
{
    int64_t *ranks = arena_allocate(arena, entry->sightings.count, sizeof *ranks);
    size_t count = 0;
    LIST_EACH(sighting, entry->sightings)
        if (report->processes.items[sighting->process].rank.number != NO_RANK)
            ranks[count++] = report->processes.items[sighting->process].rank.number;
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    const char *words = !count ? NULL : ranks[0] == ranks[count - 1] ? "rank" : "ranks";
    for (size_t first = 0, last = 0, ranges = 0; first < count; first = ++last, ranges++) {
        if (ranges == RANGES_NAMED)
            return arena_format(arena, "%s and %zu more", words, count - first);
        while (last + 1 < count && ranks[last + 1] - ranks[last] <= 1)
            last++;
        words = arena_format(arena, "%s%s %" PRId64, words, ranges ? "," : "", ranks[first]);
        if (ranks[last] != ranks[first])
            words = arena_format(arena, "%s-%" PRId64, words, ranks[last]);
    }
    return words;
}

static uint64_t gpu_key(const struct process *process, const struct device *device)
{
    return hash_pair(hash_text(device->uuid), process->host ? hash_text(process->host) : 0);
}

static const char *gpu_words(struct arena *arena, const struct report *report, const struct entry *entry)
{
    struct table gpus = {0};
    const char *names = "";
    LIST_EACH(sighting, entry->sightings) {
        const struct process *process = &report->processes.items[sighting->process];
        const struct device *device = sighting->device;
        if (!device || table_get(&gpus, gpu_key(process, device)))
            continue;
        *table_at(&gpus, gpu_key(process, device)) = &gpus;
        if (gpus.entries.count <= GPUS_NAMED)
            names = arena_format(arena, "%s%s GPU %u%s%s (%s)", names, *names ? "," : ":", device->ordinal,
                                 process->host ? " of " : "", process->host ? process->host : "", device->uuid);
    }
    size_t affected = gpus.entries.count;
    LIST_EACH(process, report->processes)
        for (size_t i = 0; i < process->device_count; i++)
            *table_at(&gpus, gpu_key(process, &process->devices[i])) = &gpus;
    size_t all = gpus.entries.count;
    table_release(&gpus);
    if (!affected)
        return "";
    return arena_format(arena, "; %son %zu of %s%s", affected == 1 && all > 1 ? "only " : "", affected,
                        counted(arena, all, "GPU", "GPUs"), affected <= GPUS_NAMED ? names : "");
}

const char *sighting_words(struct arena *arena, const struct report *report, const struct entry *entry)
{
    if (!entry->sightings.count)
        return NULL;
    const char *ranks = rank_words(arena, report, entry);
    return arena_format(arena, "in %zu of %s%s%s%s", entry->sightings.count,
                        counted(arena, report->processes.count, "process", "processes"), ranks ? ": " : "",
                        ranks ? ranks : "", gpu_words(arena, report, entry));
}
