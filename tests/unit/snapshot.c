#include "event/snapshot_parts.h"

#include <criterion/criterion.h>
#include <string.h>

enum { BASE = 1 << 30, PAGES = 8192 };

// A device with one allocation, whose bytes are 1 before the launch and 2 after it.
static struct {
    unsigned fetches;
    bool ran, released;
} gpu;

static const char *begin(void *context)
{
    return context;
}

static size_t fetch(void *context, struct snapshot *snapshot, uint64_t page, size_t count, const uint8_t **bytes)
{
    (void)context;
    static uint8_t window[FETCH_PAGES_MAX * PAGE_BYTES];
    uint64_t index = (page - BASE) / PAGE_BYTES;
    gpu.fetches++;
    if (index >= PAGES)
        return 0;
    snapshot_put_allocation(snapshot, (struct allocation){BASE, (uint64_t)PAGES * PAGE_BYTES, false});
    *bytes = memset(window, 1 + gpu.ran, count * PAGE_BYTES);
    return MIN(count, PAGES - index);
}

static struct outcome run(void *context)
{
    (void)context;
    gpu.ran = true;
    return (struct outcome){0};
}

static void release(void *context)
{
    (void)context;
    gpu.released = true;
}

static struct snapshot_source source = {.begin = begin, .fetch = fetch, .run = run, .release = release};

Test(snapshot, a_stream_takes_few_requests)
{
    struct snapshot *snapshot = snapshot_create_live(&source);
    cr_assert_null(snapshot_begin(snapshot));
    for (uint64_t i = 0; i < PAGES; i++) {
        const uint8_t *page = snapshot_before(snapshot, BASE + i * PAGE_BYTES);
        cr_assert(page && page[PAGE_BYTES - 1] == 1 && (uintptr_t)page % 64 == 0);
    }
    cr_assert_leq(gpu.fetches, 8);
    cr_assert_null(snapshot_before(snapshot, BASE - PAGE_BYTES));
    snapshot_free(snapshot);
}

Test(snapshot, a_page_is_never_fetched_as_input_after_the_launch)
{
    struct snapshot *snapshot = snapshot_create_live(&source);
    snapshot_begin(snapshot);
    struct allocation allocation;
    cr_assert(snapshot_allocation(snapshot, BASE + 5, &allocation));
    cr_assert_eq(allocation.base, BASE);
    const uint64_t far = BASE + 1000 * PAGE_BYTES;
    cr_assert_null(snapshot_run(snapshot, &far, 1).problem);
    cr_assert(gpu.released);
    cr_assert_eq(snapshot_after(snapshot, far)[0], 2);
    cr_assert_null(snapshot_before(snapshot, far));
    cr_assert_eq(snapshot_before(snapshot, BASE)[0], 1);
    snapshot_free(snapshot);
}

Test(snapshot, a_busy_device_is_not_read)
{
    source.context = "busy";
    struct snapshot *snapshot = snapshot_create_live(&source);
    cr_assert_str_eq(snapshot_begin(snapshot), "busy");
    cr_assert_null(snapshot_before(snapshot, BASE));
    cr_assert_str_eq(snapshot_run(snapshot, NULL, 0).problem, "busy");
    cr_assert_eq(gpu.fetches, 0);
    snapshot_free(snapshot);
}
