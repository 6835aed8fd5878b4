// Replays whatever kernel a front end has accepted, and writes its scout. The SIMD paths must agree with each other.
#pragma once
#include "kernel/ir/tile.h"
#include "replay/replay.h"
#include "scout/scout.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { BUDGET = 200000, PAGES = 4, BLOCKS = 2, THREADS = 40, PARAMETER_WORDS = 32 };

// As a 32-bit parameter, this address is a small count.
static const uint64_t BASE = UINT64_C(0x7f0000000000), POINTER = BASE + 64;

static struct snapshot *make_memory(void)
{
    static const uint32_t words[] = {0, 1, 0x3f800000, 0xc0490fdb, 0x7f800000, 0x7fc02694, 0x7f7fffff};
    uint32_t page[PAGE_BYTES / sizeof *words];
    for (size_t i = 0; i < COUNT_OF(page); i++)
        page[i] = words[i % COUNT_OF(words)];
    struct snapshot *snapshot = snapshot_create();
    snapshot_put_allocation(snapshot, (struct allocation){BASE, PAGES * PAGE_BYTES, false});
    for (uint64_t i = 0; i < PAGES; i++)
        snapshot_put_before(snapshot, BASE + i * PAGE_BYTES, (const uint8_t *)page);
    return snapshot;
}

static void compare(const struct replay *first, const struct replay *second)
{
    assert((first->ending == ENDING_FINISHED) == (second->ending == ENDING_FINISHED));
    if (first->ending != ENDING_FINISHED)
        return;
    assert(first->written.pages.entries.count == second->written.pages.entries.count);
    TABLE_EACH(entry, first->written.pages) {
        const struct page *page = entry->value, *other = table_get(&second->written.pages, entry->key);
        assert(other && memcmp(page->written, other->written, sizeof page->written) == 0);
        assert(memcmp(page->bytes, other->bytes, sizeof page->bytes) == 0);
    }
}

static uint64_t locate(void *context, const char *name)
{
    (void)context, (void)name;
    return BASE;
}

static void execute(const struct kernel *kernel)
{
    struct snapshot *snapshot = make_memory();
    bool asynchronous = kernel_is_asynchronous(kernel);
    uint64_t parameters[PARAMETER_WORDS];
    for (size_t i = 0; i < PARAMETER_WORDS; i++)
        parameters[i] = POINTER;
    struct launch launch = {.device = &(struct device){"", "", "", 0, 90},
                            .kernel = kernel->name,
                            .grid = {BLOCKS, 1, 1},
                            .block = {asynchronous ? TILE_THREADS : THREADS, 1, 1},
                            .dynamic_shared_size = PAGE_BYTES,
                            .parameters = (const uint8_t *)parameters,
                            .parameters_size = MIN(sizeof parameters, kernel->parameter_size)};
    struct replay_request request = {.kernel = kernel,
                                     .launch = &launch,
                                     .snapshot = snapshot,
                                     .block_count = BLOCKS,
                                     .budget = asynchronous ? 8 * BUDGET : BUDGET,
                                     .threads = 1};
    struct replay best, portable;
    replay_run(&request, &best);
    request.simd = SIMD_PORTABLE;
    replay_run(&request, &portable);
    compare(&best, &portable);
    replay_release(&best);
    replay_release(&portable);
    snapshot_free(snapshot);
    struct scout scout = scout_write(&(struct scout_request){.kernel = kernel,
                                                             .parameters = launch.parameters,
                                                             .parameters_size = (uint32_t)launch.parameters_size,
                                                             .block_threads = THREADS,
                                                             .architecture = launch.device->architecture,
                                                             .locate = locate});
    free(scout.text);
}
