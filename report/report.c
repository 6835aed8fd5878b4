#include "report/words.h"

#include <ctype.h>
#include <stdlib.h>

void report_add(struct report *report, const struct results *results)
{
    LIST_EACH(finding, results->findings)
        if (!(*finding)->absorbed)
            LIST_ADD(report->entries, (struct entry){.finding = *finding});
    LIST_EACH(kernel, results->kernels)
        if ((*kernel)->launches)
            LIST_ADD(report->kernels, *kernel);
}

static uint64_t hash_without_spaces(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = isspace((unsigned char)*text) ? hash : hash_pair(hash, (unsigned char)*text);
    return hash;
}

// The kind, the kernel's own name, the operator, the module, the file's own name and the text of the line. Its number
// stands in for lost text.
static uint64_t identity(struct sources *sources, const struct finding *finding)
{
    struct arena arena = {0};
    struct source_line lead = lead_line(finding);
    const char *text = sources_line(sources, lead.file, lead.line);
    uint64_t id = hash_pair(hash_text(finding->kind->name), hash_text(bare_name(&arena, finding->place.kernel)));
    id = hash_pair(id, lead.file ? hash_text(basename(lead.file)) : 0);
    arena_release(&arena);
    id = finding->place.names.op ? hash_pair(id, hash_text(finding->place.names.op)) : id;
    id = finding->place.names.module ? hash_pair(id, hash_text(finding->place.names.module)) : id;
    return text ? hash_without_spaces(id, text) : hash_pair(id, lead.line);
}

static uint64_t nameless_identity(struct sources *sources, const struct finding *finding)
{
    struct finding nameless = {.kind = finding->kind, .place = finding->place, .launched_by = finding->launched_by};
    const struct names *names = &finding->place.names;
    nameless.place.names = (struct names){0};
    return names->op || names->module || names->origin.file ? identity(sources, &nameless) : 0;
}

struct finding link_finding(const struct link *link)
{
    return (struct finding){.kind = link->kind, .place = link->place, .launched_by.source = link->launched_at};
}

uint64_t link_id(struct sources *sources, const struct link *link)
{
    struct finding alone = link_finding(link);
    return link->id ? link->id : identity(sources, &alone);
}

uint64_t link_nameless_id(struct sources *sources, const struct link *link)
{
    struct finding alone = link_finding(link);
    return link->id ? link->nameless_id : nameless_identity(sources, &alone);
}

void report_identify(struct report *report)
{
    struct table twins = {0}; // how many entries have had an identity
    LIST_EACH(entry, report->entries) {
        if (entry->id)
            continue;
        entry->id = identity(&report->sources, entry->finding);
        entry->nameless_id = nameless_identity(&report->sources, entry->finding);
        void **earlier = table_at(&twins, entry->id);
        entry->id = *earlier ? hash_pair(entry->id, (uintptr_t)*earlier) : entry->id;
        *earlier = (void *)((uintptr_t)*earlier + 1);
    }
    table_release(&twins);
}

static int compare_ranks(const void *first, const void *second)
{
    const struct entry *a = *(const struct entry *const *)first, *b = *(const struct entry *const *)second;
    if (a->finding->severity != b->finding->severity)
        return a->finding->severity > b->finding->severity ? -1 : 1;
    if (a->sightings.count != b->sightings.count)
        return a->sightings.count < b->sightings.count ? -1 : 1;
    return (a > b) - (a < b);
}

void report_rank(struct report *report)
{
    size_t count = report->entries.count;
    const struct entry **order = allocate(count, sizeof(void *));
    struct entry *ranked = allocate(report->entries.capacity, sizeof *ranked);
    for (size_t i = 0; i < count; i++)
        order[i] = &report->entries.items[i];
    qsort(order, count, sizeof(void *), compare_ranks);
    for (size_t i = 0; i < count; i++)
        ranked[i] = *order[i];
    free(order);
    free(report->entries.items);
    report->entries.items = ranked;
}

struct totals report_totals(const struct report *report)
{
    struct totals totals = {0};
    LIST_EACH(entry, report->entries)
        totals.findings[entry->finding->severity]++;
    LIST_EACH(each, report->kernels) {
        const struct kernel_coverage *kernel = *each;
        totals.launches += kernel->launches;
        totals.scouted += kernel->scouted;
        totals.scanned += kernel->scanned;
        gpu_time_add(&totals.time, kernel->time);
        totals.sampled += kernel->sampled;
        totals.words_compared += kernel->words_compared;
        totals.words_uncompared += kernel->words_uncompared;
        for (size_t i = 0; i < VERDICT_COUNT; i++)
            totals.verdicts[i] += kernel->verdicts[i];
    }
    totals.replayed =
        totals.verdicts[VERDICT_EXACT] + totals.verdicts[VERDICT_BOUNDED] + totals.verdicts[VERDICT_DIVERGED];
    return totals;
}

void report_release(struct report *report)
{
    LIST_EACH(entry, report->entries)
        free(entry->sightings.items);
    free(report->entries.items);
    free(report->kernels.items);
    free(report->processes.items);
    free(report->gaps.items);
    arena_release(&report->arena);
    sources_release(&report->sources);
    *report = (struct report){0};
}
