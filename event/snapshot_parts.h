// The inside of a snapshot, for those who feed one from a live process, write one to a file or run one again.
#pragma once
#include "base/table.h"
#include "event/snapshot.h"

#include <pthread.h>

enum {
    FETCH_PAGES_MAX = 2048,      // in one request to a source
    SNAPSHOT_PAGES_MAX = 1 << 20 // 4 GiB before the event, and as much after it
};

// Where a live snapshot gets its answers. Calls never overlap.
struct snapshot_source {
    void *context;
    const char *(*begin)(void *context);
    // Reads at most `count` pages, and gives every allocation that touches them to snapshot_put_allocation(). It
    // stops before a page that no allocation touches. The bytes last until the next call.
    size_t (*fetch)(void *context, struct snapshot *snapshot, uint64_t page, size_t count, const uint8_t **bytes);
    uint64_t (*symbol)(void *context, const char *name);
    struct outcome (*run)(void *context);
    void (*release)(void *context);
    enum answer (*ask)(void *context, struct snapshot *snapshot, enum question question);
};

struct page {
    const uint8_t *bytes;
    uint32_t fetched_with; // how many pages its request brought
    bool wanted;           // false while it was only read ahead; captures leave such pages out
    uint64_t *kept;        // a byte_set of what its capture needs, or NULL for nothing
    const uint64_t *known; // a byte_set of what trimming has left, or NULL for all
};

struct located_symbol {
    const char *name;
    uint64_t address;
};

struct snapshot {
    struct table before, after;          // page address -> struct page
    LIST(struct allocation) allocations; // ascending
    LIST(struct located_symbol) symbols;
    const char *unreadable; // what snapshot_begin() returns
    const char *disassembly;
    struct outcome outcome;
    enum answer answers[QUESTION_COUNT];
    bool begun, ran, too_large, trimmed;

    const struct snapshot_source *source; // NULL unless live
    pthread_rwlock_t lock;
    struct arena arena;
    LIST(void *) buffers;
    uint8_t *room; // what is left of the latest buffer
    size_t room_size, kept_bytes;
};

// NULL for a page that is not at hand. One from before the event counts as wanted.
struct page *snapshot_page(struct snapshot *snapshot, enum moment moment, uint64_t page);
// Says which bytes of a page that was just put are known.
void snapshot_put_known(struct snapshot *snapshot, enum moment moment, uint64_t page, const void *known);

// The source must outlive the snapshot.
struct snapshot *snapshot_create_live(const struct snapshot_source *source);
