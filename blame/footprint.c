#include "blame/footprint.h"
#include "blame/memory_map.h"

#include <stdlib.h>

enum { RUNS_MAX = 1 << 16 };

// False when there is no room.
static bool add_run(run_list *runs, uint64_t start, uint64_t end)
{
    struct byte_run *last = runs->count ? &runs->items[runs->count - 1] : NULL;
    if (last && last->end >= start)
        last->end = MAX(last->end, end);
    else if (runs->count == RUNS_MAX)
        return false;
    else
        LIST_ADD(*runs, (struct byte_run){start, end});
    return true;
}

static int lower_page_first(const void *first, const void *second)
{
    uint64_t a = ((const struct table_entry *)first)->key, b = ((const struct table_entry *)second)->key;
    return (a > b) - (a < b);
}

// Each value of the table has a byte_set at this offset.
static bool list_runs(run_list *runs, const struct table *pages, size_t offset)
{
    size_t count = 0;
    struct table_entry *sorted = allocate(pages->entries.count + 1, sizeof *sorted);
    TABLE_EACH(entry, *pages)
        if (!is_invented_address(entry->key) && may_be_address(entry->key))
            sorted[count++] = *entry;
    qsort(sorted, count, sizeof *sorted, lower_page_first);
    bool fits = true;
    for (size_t i = 0; i < count && fits; i++) {
        const uint64_t *bytes = (const uint64_t *)((const char *)sorted[i].value + offset);
        for (unsigned start, end = 0; fits && (start = byte_set_next(bytes, end, true)) < PAGE_BYTES;) {
            end = byte_set_next(bytes, start, false);
            fits = add_run(runs, sorted[i].key + start, sorted[i].key + end);
        }
    }
    free(sorted);
    return fits;
}

struct footprint footprint_of_replay(const struct replay *replay)
{
    struct footprint footprint = {0};
    footprint.is_cut = !list_runs(&footprint.reads, &replay->read, 0);
    footprint.is_cut |= !list_runs(&footprint.writes, &replay->written.pages, offsetof(struct page, written));
    return footprint;
}

static bool list_rows(run_list *runs, const struct transfer *transfer, uint64_t start, uint64_t pitch)
{
    if (pitch == transfer->size)
        return add_run(runs, start, start + transfer->rows * pitch);
    uint64_t row = 0;
    while (row < MIN(transfer->rows, RUNS_MAX) &&
           add_run(runs, start + row * pitch, start + row * pitch + transfer->size))
        row++;
    return row == transfer->rows;
}

struct footprint footprint_of_transfer(const struct transfer *transfer)
{
    struct footprint footprint = {0};
    enum transfer_kind kind = transfer->kind;
    if (kind == TRANSFER_DOWNLOAD || kind == TRANSFER_COPY)
        footprint.is_cut = !list_rows(&footprint.reads, transfer, transfer->source, transfer->source_pitch);
    if (kind == TRANSFER_UPLOAD || kind == TRANSFER_COPY || kind == TRANSFER_FILL)
        footprint.is_cut |= !list_rows(&footprint.writes, transfer, transfer->destination, transfer->destination_pitch);
    return footprint;
}

void footprint_release(struct footprint *footprint)
{
    free(footprint->reads.items);
    free(footprint->writes.items);
    *footprint = (struct footprint){0};
}

const struct byte_run *runs_from(const run_list *runs, uint64_t address)
{
    size_t low = 0;
    for (size_t high = runs->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (runs->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return runs->count ? runs->items + low : NULL;
}

bool footprint_touches(const struct footprint *footprint, uint64_t start, uint64_t end)
{
    RUNS_IN(run, footprint->reads, start, end)
        return true;
    RUNS_IN(run, footprint->writes, start, end)
        return true;
    return false;
}

static bool runs_leave_allocations(const run_list *runs, struct snapshot *snapshot)
{
    struct allocation allocation = {0};
    LIST_EACH(run, *runs)
        for (uint64_t at = run->start; at < run->end; at = allocation.base + allocation.size)
            if (at - allocation.base >= allocation.size && !snapshot_allocation(snapshot, at, &allocation))
                return true;
    return false;
}

bool footprint_leaves_allocations(const struct footprint *footprint, struct snapshot *snapshot)
{
    return runs_leave_allocations(&footprint->reads, snapshot) || runs_leave_allocations(&footprint->writes, snapshot);
}

bool footprint_overwrites_reads(const struct footprint *footprint)
{
    LIST_EACH(written, footprint->writes)
        RUNS_IN(read, footprint->reads, written->start, written->end)
            return true;
    return false;
}

bool footprint_follows_arguments(const struct footprint *footprint, const struct launch *launch,
                                 struct snapshot *snapshot)
{
    struct allocation allocation = {0};
    LIST_EACH(written, footprint->writes) {
        if (written->start - allocation.base < allocation.size)
            continue;
        if (!snapshot_probe(snapshot, written->start, &allocation) ||
            !launch_points_into(launch, allocation.base, allocation.size))
            return false;
    }
    return true;
}
