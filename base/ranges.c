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

// The link that leads to the first record from an address on, which no record may straddle.
static struct range **link_to(struct ranges *ranges, uint64_t address)
{
    struct range *last = any_in(ranges, address - 1, address);
    for (struct range *found; (found = any_in(ranges, last ? last->end : 0, address));)
        last = found;
    return last ? &last->next : &ranges->first;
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
    tdelete(gone, &ranges->root, compare);
    free(gone);
    ranges->count--;
}

bool ranges_clear(struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct range *first = ranges_first_in(ranges, start, end);
    if (!first)
        return false;
    if (first->start < start) {
        struct range *rest = first->end > end ? insert(ranges, &first->next, first, end) : NULL;
        first->end = start;
        if (rest)
            plant(ranges, rest);
    }
    struct range **link = first->start < start ? &first->next : link_to(ranges, first->start);
    while (*link && (*link)->end <= end)
        take_out(ranges, link);
    if (*link && (*link)->start < end)
        (*link)->start = end;
    return true;
}

void ranges_put(struct ranges *ranges, const void *record, size_t size, bool (*alike)(const void *, const void *))
{
    uint64_t start = ((const struct range *)record)->start, end = ((const struct range *)record)->end;
    if (start >= end)
        return;
    ranges->record_size = size;
    ranges_clear(ranges, start, end);
    struct range *range = any_in(ranges, start - 1, start);
    if (range && alike(range, record)) {
        range->end = end;
    } else {
        range = insert(ranges, link_to(ranges, start), record, start);
        plant(ranges, range);
    }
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
