// One report of many processes.
#include "blame/digits/table.h"
#include "report/arrivals.h"
#include "report/outcome.h"
#include "report/words.h"

#include <stdlib.h>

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
        LIST_ADD(merged->entries, (struct entry){arena_allocate(&merged->arena, 1, sizeof(struct finding)),
                                                 .id = entry->id, entry->nameless_id});
    }
    size_t index = *(const size_t *)*slot;
    struct entry *kept = &merged->entries.items[index];
    struct finding *sum = (struct finding *)kept->finding;
    uint64_t count = sum->count + entry->finding->count, launches = sum->launch_count + entry->finding->launch_count;
    struct sending sent = sum->sent.kernel ? sum->sent : entry->finding->sent;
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
    sum->sent = sent;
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
    gpu_time_add(&sum->time, kernel->time);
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
    if (kernel->digits) {
        sum->digits = sum->digits ? sum->digits : arena_allocate(&merger->merged->arena, 1, sizeof *sum->digits);
        digits_table_add(sum->digits, &merger->merged->arena, kernel->digits);
    }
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
    join_arrivals(merged);
    table_release(&merger.entries);
    table_release(&merger.kernels);
    table_release(&merger.reasons);
}
