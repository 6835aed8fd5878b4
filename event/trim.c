// Which bytes of a snapshot go into its capture. A page also holds its neighbours' data, which may be private.
#include "event/snapshot_parts.h"

#include <string.h>

static uint64_t *kept_of(struct snapshot *snapshot, struct page *page)
{
    if (!page->kept) {
        // Other threads may be fetching pages into the same arena.
        pthread_rwlock_wrlock(&snapshot->lock);
        page->kept = arena_allocate(&snapshot->arena, 1, sizeof(byte_set));
        pthread_rwlock_unlock(&snapshot->lock);
    }
    return page->kept;
}

static bool knows_all(const struct page *page, const byte_set bytes)
{
    uint64_t unknown = 0;
    for (unsigned word = 0; page->known && word < BYTE_SET_WORDS; word++)
        unknown |= bytes[word] & ~page->known[word];
    return !unknown;
}

static bool knows_range(const struct page *page, uint64_t address, unsigned size)
{
    for (unsigned byte = 0; page->known && byte < size; byte++)
        if (!byte_set_has(page->known, offset_in_page(address) + byte))
            return false;
    return true;
}

bool snapshot_keep(struct snapshot *snapshot, enum moment moment, uint64_t address, const byte_set bytes)
{
    struct page *page = snapshot_page(snapshot, moment, address);
    if (!page)
        return true;
    uint64_t *kept = kept_of(snapshot, page);
    for (unsigned word = 0; word < BYTE_SET_WORDS; word++)
        kept[word] |= bytes[word];
    return knows_all(page, bytes);
}

bool snapshot_keep_range(struct snapshot *snapshot, uint64_t address, unsigned size)
{
    struct page *page = snapshot_page(snapshot, MOMENT_BEFORE, page_of(address));
    if (page)
        byte_set_add(kept_of(snapshot, page), offset_in_page(address), size);
    return !page || knows_range(page, address, size);
}

bool snapshot_has_range(struct snapshot *snapshot, uint64_t address, unsigned size)
{
    const struct page *page = snapshot_page(snapshot, MOMENT_BEFORE, page_of(address));
    return !page || knows_range(page, address, size);
}

bool snapshot_holds(struct snapshot *snapshot, uint64_t address, unsigned size, uint64_t bits)
{
    struct page *page = snapshot_page(snapshot, MOMENT_BEFORE, page_of(address));
    if (!page || !size || memcmp(page->bytes + offset_in_page(address), &bits, size) != 0 ||
        !knows_range(page, address, size))
        return false;
    byte_set_add(kept_of(snapshot, page), offset_in_page(address), size);
    return true;
}

static void trim_pages(const struct table *pages)
{
    static const byte_set nothing;
    TABLE_EACH(entry, *pages) {
        struct page *page = entry->value;
        uint64_t all = page->kept ? UINT64_MAX : 0;
        for (unsigned word = 0; page->kept && word < BYTE_SET_WORDS; word++)
            all &= page->kept[word] &= page->known ? page->known[word] : UINT64_MAX;
        page->known = all == UINT64_MAX ? NULL : page->kept ? page->kept : nothing;
        page->kept = NULL;
    }
}

void snapshot_trim(struct snapshot *snapshot)
{
    trim_pages(&snapshot->before);
    trim_pages(&snapshot->after);
    snapshot->trimmed = true;
}

void snapshot_put_known(struct snapshot *snapshot, enum moment moment, uint64_t page, const void *known)
{
    snapshot_page(snapshot, moment, page)->known = arena_copy(&snapshot->arena, known, sizeof(byte_set));
    snapshot->trimmed = true;
}

bool snapshot_is_trimmed(const struct snapshot *snapshot)
{
    return snapshot->trimmed;
}

bool snapshot_lacks_results(struct snapshot *snapshot, uint64_t address, const byte_set bytes)
{
    const struct page *page = snapshot_page(snapshot, MOMENT_AFTER, address);
    return page ? !knows_all(page, bytes) : snapshot->after.entries.count != 0;
}
