// Bad values in device memory, and how they got there. A mark counts only while memory still holds its bits.
#pragma once
#include "base/table.h"
#include "check/finding.h"
#include "replay/machine/memory.h"

struct record;

// A value's history, latest step first.
struct trail {
    const struct trail *previous;
    struct step step;
    uint64_t event;        // in which the step happened, or 0
    struct record *record; // the finding that the value belongs to by now, or NULL
    bool supplied;         // the value is a NaN that the program itself wrote
};

struct mark {
    uint64_t address;
    struct value gpu;
    struct value reference; // TYPE_NONE for a NaN or infinity that is followed for what it is
    bool slight;            // the two differ, but by too little to count as a change
    const struct trail *trail;
    uint64_t array; // where the array that holds it seems to start, or 0
};

// Marks beyond these pages are dropped.
enum { MAX_MARKED_PAGES = 1024 };

struct marked_page {
    LIST(struct mark) marks;
    uint16_t slots[PAGE_BYTES]; // for each byte, 1 + the index of the mark that covers it
};

// A zeroed struct is empty.
struct marks {
    struct table pages;
};

#define MARKS_EACH(mark, set) \
    TABLE_EACH(mark##_entry, (set).pages) \
        LIST_EACH(mark, ((struct marked_page *)mark##_entry->value)->marks)

// At least those in [first, end).
#define MARKS_NEAR(mark, set, first, end) \
    TABLE_EACH(mark##_entry, (set).pages) \
        if (page_overlaps(mark##_entry->key, first, end)) \
            LIST_EACH(mark, ((struct marked_page *)mark##_entry->value)->marks)

static inline bool page_overlaps(uint64_t page, uint64_t first, uint64_t end)
{
    return page < end && first < page + PAGE_BYTES;
}

// Replaces the mark at the same address.
void marks_add(struct marks *marks, struct mark mark);
// The mark that covers a byte, or NULL.
const struct mark *marks_at(const struct marks *marks, uint64_t address);
void marks_keep(struct marks *marks, bool (*keeps)(const struct mark *mark, const void *context), const void *context);
// Asks only about those near [first, end), and keeps the others.
void marks_keep_near(struct marks *marks, uint64_t first, uint64_t end,
                     bool (*keeps)(const struct mark *mark, const void *context), const void *context);
void marks_release(struct marks *marks);
// Whether memory held the mark's bits before the event. A capture then keeps them.
bool mark_holds(const struct mark *mark, struct snapshot *snapshot);
