// One report of many processes, and the words for which of them had a finding.
#include "report/outcome.h"
#include "report/words.h"

#include <inttypes.h>
#include <stdlib.h>

enum { RANGES_NAMED = 8, GPUS_NAMED = 3 };

struct merger {
    struct report *merged;
    struct table entries; // by id: an index into the merged entries
    struct table kernels, reasons;
};

// A reason that has been counted, and the list that it will join.
struct tally {
    struct reason reason;
    struct kernel_coverage *kernel;
    bool is_limit;
};

static void add_entry(struct merger *merger, struct report *part, const struct entry *entry, size_t first_process)
{
    struct report *merged = merger->merged;
    void **slot = table_at(&merger->entries, entry->id);
    bool fresh = !*slot;
    if (fresh) {
        *slot = arena_copy(&merged->arena, &merged->entries.count, sizeof(size_t));
        LIST_ADD(merged->entries,
                 (struct entry){arena_allocate(&merged->arena, 1, sizeof(struct finding)), .id = entry->id});
    }
    size_t index = *(const size_t *)*slot;
    struct entry *kept = &merged->entries.items[index];
    struct finding *sum = (struct finding *)kept->finding;
    uint64_t count = sum->count + entry->finding->count, launches = sum->launch_count + entry->finding->launch_count;
    if (fresh || entry->finding->severity > sum->severity) {
        struct source_line lead = lead_line(entry->finding);
        *sum = *entry->finding;
        kept->capture = entry->capture;
        EACH_LINE_AROUND(line, lead.line)
            if (sources_line(&part->sources, lead.file, (uint32_t)line))
                sources_put(&merged->sources, lead.file, (uint32_t)line,
                            sources_line(&part->sources, lead.file, (uint32_t)line));
    }
    sum->number = (unsigned)index + 1;
    sum->count = count;
    sum->launch_count = launches;
    if (!entry->sightings.count)
        LIST_ADD(kept->sightings, (struct sighting){first_process, entry->finding->device, entry->finding->count});
    LIST_EACH(sighting, entry->sightings)
        LIST_ADD(kept->sightings,
                 (struct sighting){first_process + sighting->process, sighting->device, sighting->count});
}

static void add_reason(struct merger *merger, struct kernel_coverage *kernel, struct reason reason, bool is_limit)
{
    void **slot = table_at(&merger->reasons, hash_pair(hash_text(reason.text), (uintptr_t)kernel + is_limit));
    if (!*slot) {
        *slot = arena_copy(&merger->merged->arena, &(struct tally){{reason.text, 0}, kernel, is_limit},
                           sizeof(struct tally));
        ++*(is_limit ? &kernel->limits.capacity : &kernel->reasons.capacity);
    }
    ((struct tally *)*slot)->reason.launches += reason.launches;
}

static void add_kernel(struct merger *merger, const struct kernel_coverage *kernel)
{
    void **slot = table_at(&merger->kernels, hash_text(kernel->kernel));
    if (!*slot) {
        *slot = arena_allocate(&merger->merged->arena, 1, sizeof *kernel);
        LIST_ADD(merger->merged->kernels, *slot);
    }
    struct kernel_coverage *sum = *slot;
    sum->kernel = kernel->kernel;
    sum->launches += kernel->launches;
    sum->scouted += kernel->scouted;
    sum->scanned += kernel->scanned;
    sum->sampled += kernel->sampled;
    sum->blocks += kernel->blocks;
    sum->blocks_replayed += kernel->blocks_replayed;
    sum->words_compared += kernel->words_compared;
    sum->words_uncompared += kernel->words_uncompared;
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        sum->verdicts[i] += kernel->verdicts[i];
    LIST_EACH(reason, kernel->reasons)
        add_reason(merger, sum, *reason, false);
    LIST_EACH(limit, kernel->limits)
        add_reason(merger, sum, *limit, true);
}

static void hand_out_reasons(struct merger *merger)
{
    TABLE_EACH(each, merger->kernels) {
        struct kernel_coverage *kernel = each->value;
        kernel->reasons.items = arena_allocate(&merger->merged->arena, kernel->reasons.capacity, sizeof(struct reason));
        kernel->limits.items = arena_allocate(&merger->merged->arena, kernel->limits.capacity, sizeof(struct reason));
    }
    TABLE_EACH(each, merger->reasons) {
        const struct tally *tally = each->value;
        if (tally->is_limit)
            LIST_ADD(tally->kernel->limits, tally->reason);
        else
            LIST_ADD(tally->kernel->reasons, tally->reason);
    }
}

void report_merge(struct report *merged, struct report *parts, size_t part_count)
{
    struct merger merger = {.merged = merged};
    for (struct report *part = parts; part < parts + part_count; part++) {
        size_t first_process = merged->processes.count;
        bool same = !merged->program || strcmp(merged->program, part->program) == 0;
        merged->program = same ? part->program : "several programs";
        merged->suppressed += part->suppressed;
        if (!part->processes.count)
            LIST_ADD(merged->processes, (struct process){.rank.number = NO_RANK});
        LIST_EACH(gap, part->gaps)
            report_add_gap(merged, *gap);
        LIST_EACH(process, part->processes)
            LIST_ADD(merged->processes, *process);
        LIST_EACH(entry, part->entries)
            add_entry(&merger, part, entry, first_process);
        LIST_EACH(kernel, part->kernels)
            add_kernel(&merger, *kernel);
    }
    hand_out_reasons(&merger);
    table_release(&merger.entries);
    table_release(&merger.kernels);
    table_release(&merger.reasons);
}

static int compare_ranks(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

// ": ranks 0-3, 7", or nothing where no rank is known.
static const char *rank_words(struct arena *arena, const struct report *report, const struct entry *entry)
{
    int64_t *ranks = arena_allocate(arena, entry->sightings.count, sizeof *ranks);
    size_t count = 0;
    LIST_EACH(sighting, entry->sightings)
        if (report->processes.items[sighting->process].rank.number != NO_RANK)
            ranks[count++] = report->processes.items[sighting->process].rank.number;
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    const char *words = !count ? "" : ranks[0] == ranks[count - 1] ? ": rank" : ": ranks";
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
    return arena_format(arena, "in %zu of %s%s%s", entry->sightings.count,
                        counted(arena, report->processes.count, "process", "processes"),
                        rank_words(arena, report, entry), gpu_words(arena, report, entry));
}
