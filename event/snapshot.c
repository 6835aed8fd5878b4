#include "event/snapshot_parts.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_READ_AHEAD = 16, CACHE_LINE = 64, BUFFER_BYTES_MAX = FETCH_PAGES_MAX * PAGE_BYTES };

struct snapshot *snapshot_create_live(const struct snapshot_source *source)
{
    struct snapshot *snapshot = allocate(1, sizeof *snapshot);
    snapshot->source = source;
    pthread_rwlock_init(&snapshot->lock, NULL);
    return snapshot;
}

struct snapshot *snapshot_create(void)
{
    return snapshot_create_live(NULL);
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    LIST_EACH(buffer, snapshot->buffers)
        free(*buffer);
    free(snapshot->buffers.items);
    free(snapshot->allocations.items);
    free(snapshot->symbols.items);
    table_release(&snapshot->before);
    table_release(&snapshot->after);
    arena_release(&snapshot->arena);
    pthread_rwlock_destroy(&snapshot->lock);
    free(snapshot);
}

// Pages that come one by one are kept side by side too, so that a stream through them can be prefetched.
static uint8_t *keep_bytes(struct snapshot *snapshot, const uint8_t *bytes, size_t size)
{
    if (snapshot->room_size < size) {
        snapshot->room_size = MAX(size, MIN(snapshot->kept_bytes, BUFFER_BYTES_MAX));
        snapshot->room = allocate_huge(snapshot->room_size);
        LIST_ADD(snapshot->buffers, snapshot->room);
    }
    uint8_t *kept = memcpy(snapshot->room, bytes, size);
    snapshot->room += size;
    snapshot->room_size -= size;
    snapshot->kept_bytes += size;
    return kept;
}

static void put_pages(struct snapshot *snapshot, struct table *table, uint64_t first, const uint8_t *bytes,
                      size_t count, bool wanted)
{
    if (!count)
        return;
    const uint8_t *kept = keep_bytes(snapshot, bytes, count * PAGE_BYTES);
    struct page *pages = arena_allocate(&snapshot->arena, count, sizeof *pages);
    for (size_t i = 0; i < count; i++) {
        pages[i] = (struct page){kept + i * PAGE_BYTES, (uint32_t)count, .wanted = wanted};
        *table_at(table, first + i * PAGE_BYTES) = &pages[i];
    }
}

void snapshot_put_before(struct snapshot *snapshot, uint64_t page, const uint8_t bytes[PAGE_BYTES])
{
    put_pages(snapshot, &snapshot->before, page, bytes, 1, true);
}

void snapshot_put_after(struct snapshot *snapshot, uint64_t page, const uint8_t bytes[PAGE_BYTES])
{
    put_pages(snapshot, &snapshot->after, page, bytes, 1, true);
}

// How many allocations start at or below the address.
static size_t allocations_up_to(const struct snapshot *snapshot, uint64_t address)
{
    size_t low = 0, high = snapshot->allocations.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (snapshot->allocations.items[middle].base <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void snapshot_put_allocation(struct snapshot *snapshot, struct allocation allocation)
{
    size_t position = allocations_up_to(snapshot, allocation.base);
    if (position && snapshot->allocations.items[position - 1].base == allocation.base) {
        snapshot->allocations.items[position - 1] = allocation;
        return;
    }
    LIST_ADD(snapshot->allocations, allocation);
    struct allocation *slot = &snapshot->allocations.items[position];
    memmove(slot + 1, slot, (snapshot->allocations.count - 1 - position) * sizeof *slot);
    *slot = allocation;
}

void snapshot_put_symbol(struct snapshot *snapshot, const char *name, uint64_t address)
{
    LIST_ADD(snapshot->symbols, (struct located_symbol){arena_text(&snapshot->arena, name), address});
}

void snapshot_put_outcome(struct snapshot *snapshot, struct outcome outcome)
{
    outcome.problem = arena_text(&snapshot->arena, outcome.problem);
    outcome.printed = arena_copy(&snapshot->arena, outcome.printed, outcome.printed_size);
    snapshot->outcome = outcome;
}

const char *snapshot_disassembly(const struct snapshot *snapshot)
{
    return snapshot->disassembly;
}

void snapshot_put_disassembly(struct snapshot *snapshot, const char *text)
{
    snapshot->disassembly = arena_text(&snapshot->arena, text);
}

static bool can_fetch(const struct snapshot *snapshot)
{
    return snapshot->source && snapshot->begun && !snapshot->unreadable && !snapshot->ran;
}

const char *snapshot_begin(struct snapshot *snapshot)
{
    if (snapshot->source && !snapshot->begun)
        snapshot->unreadable = arena_text(&snapshot->arena, snapshot->source->begin(snapshot->source->context));
    snapshot->begun = true;
    return snapshot->unreadable;
}

// A miss just past an earlier request means a stream, so each such request is four times the last.
static void fetch_before(struct snapshot *snapshot, uint64_t page)
{
    const struct page *previous = table_get(&snapshot->before, page - PAGE_BYTES);
    size_t most = MIN(MAX(previous ? previous->fetched_with * 4 : 0, FIRST_READ_AHEAD), FETCH_PAGES_MAX);
    size_t count = 0;
    while (count < most && !table_get(&snapshot->before, page + count * PAGE_BYTES))
        count++;
    snapshot->too_large |= snapshot->before.entries.count + count > SNAPSHOT_PAGES_MAX;
    if (!count || snapshot->too_large)
        return;
    const uint8_t *bytes;
    count = snapshot->source->fetch(snapshot->source->context, snapshot, page, count, &bytes);
    put_pages(snapshot, &snapshot->before, page, bytes, count, false);
}

static struct page *look_up(const struct snapshot *snapshot, uint64_t page)
{
    table_prefetch(&snapshot->before, page + PAGE_BYTES);
    struct page *found = table_get(&snapshot->before, page);
    if (found)
        __builtin_prefetch((const char *)found + CACHE_LINE);
    return found;
}

static struct page *find_page(struct snapshot *snapshot, uint64_t page)
{
    if (!can_fetch(snapshot))
        return look_up(snapshot, page);
    pthread_rwlock_rdlock(&snapshot->lock);
    struct page *found = look_up(snapshot, page);
    pthread_rwlock_unlock(&snapshot->lock);
    if (found)
        return found;
    pthread_rwlock_wrlock(&snapshot->lock);
    fetch_before(snapshot, page);
    found = table_get(&snapshot->before, page);
    pthread_rwlock_unlock(&snapshot->lock);
    return found;
}

struct page *snapshot_page(struct snapshot *snapshot, enum moment moment, uint64_t page)
{
    struct page *found = moment == MOMENT_AFTER ? table_get(&snapshot->after, page) : find_page(snapshot, page);
    if (found && !__atomic_load_n(&found->wanted, __ATOMIC_RELAXED))
        __atomic_store_n(&found->wanted, true, __ATOMIC_RELAXED);
    return found;
}

const uint8_t *snapshot_before(struct snapshot *snapshot, uint64_t page)
{
    const struct page *found = snapshot_page(snapshot, MOMENT_BEFORE, page);
    return found ? found->bytes : NULL;
}

static bool known_allocation(struct snapshot *snapshot, uint64_t address, struct allocation *allocation)
{
    pthread_rwlock_rdlock(&snapshot->lock);
    size_t position = allocations_up_to(snapshot, address);
    const struct allocation *below = position ? &snapshot->allocations.items[position - 1] : NULL;
    bool known = below && address - below->base < below->size;
    if (known)
        *allocation = *below;
    pthread_rwlock_unlock(&snapshot->lock);
    return known;
}

bool snapshot_allocation(struct snapshot *snapshot, uint64_t address, struct allocation *allocation)
{
    if (known_allocation(snapshot, address, allocation))
        return true;
    return find_page(snapshot, address & -(uint64_t)PAGE_BYTES) && known_allocation(snapshot, address, allocation);
}

bool snapshot_probe(struct snapshot *snapshot, uint64_t address, struct allocation *allocation)
{
    const uint8_t *bytes;
    if (can_fetch(snapshot) && !known_allocation(snapshot, address, allocation))
        snapshot->source->fetch(snapshot->source->context, snapshot, address, 0, &bytes);
    return known_allocation(snapshot, address, allocation);
}

void snapshot_prefetch(struct snapshot *snapshot, uint64_t page)
{
    find_page(snapshot, page);
}

uint64_t snapshot_symbol(struct snapshot *snapshot, const char *name)
{
    uint64_t address = 0;
    pthread_rwlock_wrlock(&snapshot->lock);
    LIST_EACH(symbol, snapshot->symbols)
        if (strcmp(symbol->name, name) == 0)
            address = symbol->address;
    if (!address && can_fetch(snapshot)) {
        address = snapshot->source->symbol(snapshot->source->context, name);
        if (address)
            snapshot_put_symbol(snapshot, name, address);
    }
    pthread_rwlock_unlock(&snapshot->lock);
    return address;
}

static bool fetch_after(struct snapshot *snapshot, const uint64_t *pages, size_t page_count)
{
    for (size_t done = 0; done < page_count;) {
        size_t count = 1;
        while (count < FETCH_PAGES_MAX && done + count < page_count &&
               pages[done + count] == pages[done] + count * PAGE_BYTES)
            count++;
        const uint8_t *bytes;
        count = snapshot->source->fetch(snapshot->source->context, snapshot, pages[done], count, &bytes);
        if (!count)
            return false;
        put_pages(snapshot, &snapshot->after, pages[done], bytes, count, true);
        done += count;
    }
    return true;
}

struct outcome snapshot_run(struct snapshot *snapshot, const uint64_t *pages, size_t page_count)
{
    if (can_fetch(snapshot)) {
        snapshot_put_outcome(snapshot, snapshot->source->run(snapshot->source->context));
        if (snapshot->too_large || page_count > SNAPSHOT_PAGES_MAX)
            snapshot->outcome.problem = "the launch touches more than 4 GiB";
        if (!snapshot->outcome.problem && !fetch_after(snapshot, pages, page_count))
            snapshot->outcome.problem = "the launch's output could not be read";
        snapshot->source->release(snapshot->source->context);
    } else if (snapshot->unreadable) {
        snapshot->outcome.problem = snapshot->unreadable;
    }
    snapshot->ran = true;
    return snapshot->outcome;
}

const uint8_t *snapshot_after(struct snapshot *snapshot, uint64_t page)
{
    const struct page *found = table_get(&snapshot->after, page);
    return found ? found->bytes : NULL;
}

enum answer snapshot_ask(struct snapshot *snapshot, enum question question)
{
    if (snapshot->source && snapshot->answers[question] == ANSWER_UNKNOWN)
        snapshot->answers[question] = snapshot->source->ask(snapshot->source->context, snapshot, question);
    return snapshot->answers[question];
}
