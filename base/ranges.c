#include "base/ranges.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

// Ranges that overlap are equal, so a search finds some record in the way.
static int compare(const void *first, const void *second)
{
    const struct range *a = first, *b = second;
    return (a->start >= b->end) - (a->end <= b->start);
}

static struct range *any_in(const struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct range **found = start < end ? tfind(&(struct range){start, end, NULL}, &ranges->root, compare) : NULL;
    return found ? *found : NULL;
}

void *ranges_at(const struct ranges *ranges, uint64_t address)
{
    return any_in(ranges, address, address + 1);
}

void *ranges_first_in(const struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct range *first = NULL;
    for (struct range *found; (found = any_in(ranges, start, end)); end = found->start)
        first = found;
    return first;
}

// The last record that starts below an address, or NULL.
static struct range *last_before(const struct ranges *ranges, uint64_t address)
{
    // Records mostly come in ascending order.
    struct range *latest = ranges->latest;
    if (latest && latest->start < address && (!latest->next || latest->next->start >= address))
        return latest;
    struct range *last = any_in(ranges, address - 1, address);
    for (struct range *found; (found = any_in(ranges, last ? last->end : 0, address));)
        last = found;
    return last;
}

static struct range *insert(struct ranges *ranges, struct range **link, const void *record, uint64_t start)
{
    struct range *copy = memcpy(allocate(1, ranges->record_size), record, ranges->record_size);
    copy->start = start;
    copy->next = *link;
    ranges->count++;
    return *link = copy;
}

static void plant(struct ranges *ranges, struct range *range)
{
    if (!tsearch(range, &ranges->root, compare))
        lack_memory();
}

static void take_out(struct ranges *ranges, struct range **link)
{
    struct range *gone = *link;
    *link = gone->next;
    ranges->latest = ranges->latest == gone ? NULL : ranges->latest;
    tdelete(gone, &ranges->root, compare);
    free(gone);
    ranges->count--;
}

// `before` is the last record that starts below the range, or NULL.
static void clear_after(struct ranges *ranges, struct range *before, uint64_t start, uint64_t end)
{
    struct range **link = before ? &before->next : &ranges->first;
    if (before && before->end > start) {
        struct range *rest = before->end > end ? insert(ranges, link, before, end) : NULL;
        before->end = start;
        if (rest)
            plant(ranges, rest);
    }
    while (*link && (*link)->end <= end)
        take_out(ranges, link);
    if (*link && (*link)->start < end)
        (*link)->start = end;
}

bool ranges_clear(struct ranges *ranges, uint64_t start, uint64_t end)
{
    if (!any_in(ranges, start, end))
        return false;
    clear_after(ranges, last_before(ranges, start), start, end);
    return true;
}

void ranges_put(struct ranges *ranges, const void *record, size_t size, bool (*alike)(const void *, const void *))
{
    uint64_t start = ((const struct range *)record)->start, end = ((const struct range *)record)->end;
    if (start >= end)
        return;
    ranges->record_size = size;
    struct range *range = last_before(ranges, start);
    clear_after(ranges, range, start, end);
    if (range && range->end == start && alike(range, record)) {
        range->end = end;
    } else {
        range = insert(ranges, range ? &range->next : &ranges->first, record, start);
        plant(ranges, range);
    }
    ranges->latest = range;
    if (range->next && range->next->start == end && alike(range->next, record)) {
        end = range->next->end;
        take_out(ranges, &range->next);
        range->end = end;
    }
}

void ranges_keep(struct ranges *ranges, bool (*keeps)(const void *, const void *), const void *context)
{
    for (struct range **link = &ranges->first; *link;)
        if (keeps(*link, context))
            link = &(*link)->next;
        else
            take_out(ranges, link);
}

void ranges_release(struct ranges *ranges)
{
    tdestroy(ranges->root, free);
    *ranges = (struct ranges){0};
}
