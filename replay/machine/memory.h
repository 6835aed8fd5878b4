// What a replay wrote: whole pages, and which of their bytes were stored.
#pragma once
#include "base/table.h"
#include "event/snapshot.h"

struct writer {
    uint64_t block;
    uint32_t site, thread;
};

struct page {
    _Alignas(64) uint8_t bytes[PAGE_BYTES];
    byte_set written;
    struct writer *writers; // for each byte, when the replay was asked to attribute; else NULL
};

// A zeroed struct is empty.
struct memory {
    struct table pages; // by address
};

static inline bool page_is_written(const struct page *page, unsigned offset)
{
    return byte_set_has(page->written, offset);
}

// For up to 64 bytes that end within the page.
static inline void page_mark(struct page *page, unsigned offset, unsigned size)
{
    uint64_t bits = size == 64 ? UINT64_MAX : (UINT64_C(1) << size) - 1;
    page->written[offset / 64] |= bits << offset % 64;
    if (offset % 64 + size > 64)
        page->written[offset / 64 + 1] |= bits >> (64 - offset % 64);
}

// The same for any number of bytes but 0.
static inline void page_mark_range(struct page *page, unsigned offset, unsigned size)
{
    byte_set_add(page->written, offset, size);
}

// Adds a page that is not there yet, with these bytes (NULL for zeros) and nothing marked as written.
struct page *memory_add(struct memory *memory, uint64_t address, const uint8_t *bytes);
// Notes who stored these bytes.
void page_attribute(struct page *page, unsigned offset, unsigned size, struct writer writer);
// Applies the stores of `later` on top of `memory`, and leaves `later` empty.
void memory_merge(struct memory *memory, struct memory *later);
// The pages' addresses in ascending order; the caller frees them.
uint64_t *memory_addresses(const struct memory *memory);
void memory_release(struct memory *memory);
