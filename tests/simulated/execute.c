#include "tests/simulated/execute.h"
#include "replay/replay.h"
#include "tests/simulated/clock.h"
#include "tests/simulated/conditions.h"
#include "tests/simulated/device.h"
#include "tests/simulated/memory.h"
#include "tests/simulated/modules.h"
#include "tests/simulated/textures.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORD_BYTES = 64, NAP_MICROSECONDS = 500, REFRESHES_MAX = 8 };

static pthread_mutex_t processor = PTHREAD_MUTEX_INITIALIZER, printer = PTHREAD_MUTEX_INITIALIZER;
static LIST(char *) unprinted;
static _Thread_local uint32_t *conditions;

// The running kernel's written pages that the host can see. Fences are frequent, so each page is looked up once.
static _Thread_local struct {
    size_t seen;
    LIST(struct table_entry) pages;
} visible;

static const uint8_t *live_page(uint64_t page)
{
    return memory_page_kind(page) ? (const uint8_t *)page : texture_page(page);
}

// Aligned words go whole, since the host may be polling one.
static void store_some(uint8_t *to, const uint8_t *from, uint64_t written)
{
    while (written) {
        unsigned offset = (unsigned)__builtin_ctzll(written), size = sizeof(uint64_t);
        while (offset % size || (~written >> offset & ((1U << size) - 1)))
            size /= 2;
        memcpy(to + offset, from + offset, size);
        written &= ~(((UINT64_C(1) << size) - 1) << offset);
    }
}

static void store_page(struct table_entry entry)
{
    struct page *page = entry.value;
    for (size_t word = 0; word < COUNT_OF(page->written); word++) {
        uint8_t *to = (uint8_t *)entry.key + word * WORD_BYTES;
        if (page->written[word] == UINT64_MAX)
            memcpy(to, page->bytes + word * WORD_BYTES, WORD_BYTES);
        else
            store_some(to, page->bytes + word * WORD_BYTES, page->written[word]);
        page->written[word] = 0;
    }
}

static bool is_visible_to_host(enum memory_kind kind)
{
    return is_on_host(kind) || kind == MEMORY_MANAGED;
}

// Another process may write a value to one page and then its flag to another, so the copies have to be of one moment.
static void refresh_visible(void)
{
    bool changed = true;
    for (unsigned round = 0; changed && round < REFRESHES_MAX; round++) {
        changed = false;
        LIST_EACH(entry, visible.pages) {
            uint8_t *copy = ((struct page *)entry->value)->bytes;
            if (!live_page(entry->key) || memcmp(copy, (const void *)entry->key, PAGE_BYTES) == 0)
                continue;
            memcpy(copy, (const void *)entry->key, PAGE_BYTES);
            changed = true;
        }
    }
}

static void store_visible(struct memory *written)
{
    for (; visible.seen < written->pages.entries.count; visible.seen++) {
        struct table_entry entry = written->pages.entries.items[visible.seen];
        if (is_visible_to_host(memory_page_kind(entry.key)))
            LIST_ADD(visible.pages, entry);
    }
    LIST_EACH(entry, visible.pages)
        store_page(*entry);
    refresh_visible();
}

// What the host can see goes last, since it may take that as a sign that the rest is there.
static void store_all(struct memory *written)
{
    for (int to_host = 0; to_host <= 1; to_host++)
        TABLE_EACH(entry, written->pages) {
            enum memory_kind kind = memory_page_kind(entry->key);
            if (kind && is_visible_to_host(kind) == to_host)
                store_page(*entry);
        }
}

static bool let_others_run(struct memory *written)
{
    store_all(written);
    pthread_mutex_unlock(&processor);
    usleep(NAP_MICROSECONDS);
    pthread_mutex_lock(&processor);
    clock_catch_up();
    conditions_choose(conditions);
    TABLE_EACH(entry, written->pages)
        if (live_page(entry->key))
            memcpy(((struct page *)entry->value)->bytes, (const void *)entry->key, PAGE_BYTES);
    refresh_visible();
    return !context_fault();
}

// Flips the lowest bit of the first byte that was stored in the program's own device memory.
static void miscompute(const struct memory *written)
{
    TABLE_EACH(entry, written->pages) {
        struct page *page = entry->value;
        bool is_output =
            memory_page_kind(entry->key) == MEMORY_DEVICE || memory_page_kind(entry->key) == MEMORY_MANAGED;
        for (unsigned offset = 0; is_output && offset < PAGE_BYTES; offset++)
            if (page_is_written(page, offset)) {
                page->bytes[offset] ^= 1;
                return;
            }
    }
}

static CUresult fault_of(const struct replay *replay, const char *kernel)
{
    if (replay->ending == ENDING_NO_MEMORY ||
        (replay->ending == ENDING_FAULT && strstr(replay->problem, "out of bounds")))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    if (replay->ending == ENDING_FAULT)
        return strstr(replay->problem, "misaligned") ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_ERROR_LAUNCH_FAILED;
    if (!context_fault())
        fprintf(stderr, "simulated GPU: cannot run %s: %s\n", kernel, replay->problem);
    return CUDA_ERROR_NOT_SUPPORTED;
}

static void keep_prints(struct replay *replay)
{
    pthread_mutex_lock(&printer);
    LIST_EACH(print, replay->prints)
        LIST_ADD(unprinted, print->text);
    replay->prints.count = 0;
    pthread_mutex_unlock(&printer);
}

static bool adds_floats_atomically(const struct kernel *kernel)
{
    LIST_EACH(instruction, kernel->code)
        if (instruction->op == OP_ATOMIC && instruction->mode == ATOMIC_ADD && type_is_float(instruction->type) &&
            type_size(instruction->type) <= sizeof(float))
            return true;
    return false;
}

// The variable names a file. Each process that finds it there removes it, and each other one makes it.
static bool goes_backward(void)
{
    static int way;
    const char *path = getenv("SIMULATED_UNSTEADY");
    if (path && !way && (way = unlink(path) == 0 ? -1 : 1) > 0)
        close(creat(path, S_IRUSR));
    return way < 0;
}

void execute_kernel(const struct work *work)
{
    static const struct live_memory live = {live_page, store_visible, let_others_run};
    const struct function *function = function_of(work->kernel.function);
    if (!function) {
        context_set_fault(CUDA_ERROR_LAUNCH_FAILED);
        return;
    }
    struct launch launch = {.device = &(struct device){.architecture = device_architecture()},
                            .kernel = function->name,
                            .dynamic_shared_size = work->kernel.shared_size,
                            .cooperative = work->kernel.cooperative,
                            .parameters = work->bytes,
                            .parameters_size = work->size};
    memcpy(launch.grid, work->kernel.grid, sizeof launch.grid);
    memcpy(launch.block, work->kernel.block, sizeof launch.block);
    memcpy(launch.cluster, work->kernel.cluster, sizeof launch.cluster);
    if (function->kernel->block[0] && launch_block_threads(&launch) == 1)
        memcpy(launch.block, function->kernel->block, sizeof launch.block);
    struct replay_request request = {.kernel = function->kernel,
                                     .launch = &launch,
                                     .snapshot = function->owner->addresses,
                                     .block_count = launch_block_count(&launch),
                                     .budget = INT64_MAX,
                                     .live = &live};
    struct replay replay;
    pthread_mutex_lock(&processor);
    clock_catch_up();
    conditions_choose(conditions = work->kernel.conditions);
    if (adds_floats_atomically(function->kernel) && goes_backward())
        request.schedule = SCHEDULE_BACKWARD;
    replay_run(&request, &replay);
    const char *wrong = getenv("SIMULATED_WRONG");
    if (wrong && (strcmp(wrong, "1") == 0 || strstr(function->name, wrong)))
        miscompute(&replay.written);
    keep_prints(&replay);
    store_all(&replay.written);
    if (replay.ending != ENDING_FINISHED)
        context_set_fault(fault_of(&replay, function->name));
    pthread_mutex_unlock(&processor);
    replay_release(&replay);
    free(visible.pages.items);
    memset(&visible, 0, sizeof visible);
}

// The real driver prints with vfprintf, which is where fpwatch listens.
__attribute__((format(printf, 1, 2))) static void print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stdout, format, arguments);
    va_end(arguments);
}

void execute_flush_prints(void)
{
    pthread_mutex_lock(&printer);
    LIST_EACH(text, unprinted) {
        print("%s", *text);
        free(*text);
    }
    unprinted.count = 0;
    pthread_mutex_unlock(&printer);
}
