#include "replay/machine/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// A fresh page from the system costs more than replaying the threads that fill it. So pages come in slabs, which are
// huge pages where the system allows, and a few slabs are kept when no page is in use.
enum { SLAB_BYTES = 2 << 20, SLAB_PAGES = SLAB_BYTES / sizeof(struct page), SLABS_KEPT = 64 };

static struct {
    pthread_mutex_t lock;
    LIST(struct page *) slabs, returned;
    size_t handed_out; // from the slabs, in order; those in `returned` are among them
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct page *take_page(void)
{
    pthread_mutex_lock(&pool.lock);
    if (!pool.returned.count && pool.handed_out == pool.slabs.count * SLAB_PAGES)
        LIST_ADD(pool.slabs, allocate_huge(SLAB_BYTES));
    struct page *page = pool.returned.count ? pool.returned.items[--pool.returned.count] : NULL;
    if (!page) {
        page = &pool.slabs.items[pool.handed_out / SLAB_PAGES][pool.handed_out % SLAB_PAGES];
        pool.handed_out++;
    }
    pthread_mutex_unlock(&pool.lock);
    page->writers = NULL;
    return page;
}

// Takes every page that the table still holds.
static void return_pages(struct table *pages)
{
    pthread_mutex_lock(&pool.lock);
    TABLE_EACH(entry, *pages) {
        struct page *page = entry->value;
        if (!page)
            continue;
        free(page->writers);
        LIST_ADD(pool.returned, page);
    }
    if (pool.returned.count == pool.handed_out) {
        pool.returned.count = pool.handed_out = 0;
        while (pool.slabs.count > SLABS_KEPT)
            free(pool.slabs.items[--pool.slabs.count]);
    }
    pthread_mutex_unlock(&pool.lock);
    table_release(pages);
}

struct page *memory_add(struct memory *memory, uint64_t address, const uint8_t *bytes)
{
    struct page *page = take_page();
    if (bytes)
        memcpy(page->bytes, bytes, PAGE_BYTES);
    else
        memset(page->bytes, 0, PAGE_BYTES);
    memset(page->written, 0, sizeof page->written);
    return *table_at(&memory->pages, address) = page;
}

void page_attribute(struct page *page, unsigned offset, unsigned size, struct writer writer)
{
    if (!page->writers)
        page->writers = allocate(PAGE_BYTES, sizeof *page->writers);
    for (unsigned i = 0; i < size; i++)
        page->writers[offset + i] = writer;
}

void memory_merge(struct memory *memory, struct memory *later)
{
    TABLE_EACH(entry, later->pages) {
        struct page **place = (struct page **)table_at(&memory->pages, entry->key), *from = entry->value;
        if (!*place) {
            *place = from;
            entry->value = NULL;
            continue;
        }
        for (unsigned word = 0; word < PAGE_BYTES / 64; word++) {
            (*place)->written[word] |= from->written[word];
            bool whole = from->written[word] == UINT64_MAX && !from->writers;
            if (whole)
                memcpy((*place)->bytes + word * 64, from->bytes + word * 64, 64);
            for (uint64_t bits = whole ? 0 : from->written[word]; bits; bits &= bits - 1) {
                unsigned offset = word * 64 + (unsigned)__builtin_ctzll(bits);
                (*place)->bytes[offset] = from->bytes[offset];
                if (from->writers)
                    page_attribute(*place, offset, 1, from->writers[offset]);
            }
        }
    }
    return_pages(&later->pages);
}

static int compare_addresses(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

uint64_t *memory_addresses(const struct memory *memory)
{
    size_t count = memory->pages.entries.count;
    uint64_t *addresses = allocate(count, sizeof *addresses);
    for (size_t i = 0; i < count; i++)
        addresses[i] = memory->pages.entries.items[i].key;
    qsort(addresses, count, sizeof *addresses, compare_addresses);
    return addresses;
}

void memory_release(struct memory *memory)
{
    return_pages(&memory->pages);
}
