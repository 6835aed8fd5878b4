// A map from ranges of bytes to records. Ranges never overlap, and neighbours that say the same become one.
#pragma once
#include "base/memory.h"

// Embed it first in a record.
struct range {
    uint64_t start, end;
    struct range *next; // the map's
};

// A zeroed struct is empty. All of its records have one type.
struct ranges {
    void *root;
    struct range *first, *latest;
    size_t count, record_size;
};

// Copies the record over whatever its range held.
void ranges_put(struct ranges *ranges, const void *record, size_t size, bool (*alike)(const void *, const void *));
// Returns whether there was anything to take out.
bool ranges_clear(struct ranges *ranges, uint64_t start, uint64_t end);
// The record that covers an address; the first that overlaps a range. Or NULL. Valid until the map is changed.
void *ranges_at(const struct ranges *ranges, uint64_t address);
void *ranges_first_in(const struct ranges *ranges, uint64_t start, uint64_t end);
// Takes out the records that fail the test.
void ranges_keep(struct ranges *ranges, bool (*keeps)(const void *record, const void *context), const void *context);
void ranges_release(struct ranges *ranges);

// In ascending order.
#define RANGES_IN(type, name, ranges, from, to) \
    for (type *name = ranges_first_in(&(ranges), from, to); (name) && (name)->range.start < (to); \
         (name) = (type *)(name)->range.next)
#define RANGES_EACH(type, name, ranges) \
    for (type *name = (type *)(ranges).first; name; (name) = (type *)(name)->range.next)
