#include "tests/support/host.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static struct device device = {.name = "test GPU", .uuid = "", .driver_version = "", .architecture = 90};

void host_use_architecture(unsigned architecture)
{
    device.architecture = architecture;
}

// NULL bytes are zeros.
static void put_pages(void (*put)(struct snapshot *, uint64_t, const uint8_t *), struct snapshot *snapshot,
                      uint64_t address, const uint8_t *bytes, size_t size)
{
    for (size_t offset = 0; offset < size; offset += PAGE_BYTES) {
        uint8_t page[PAGE_BYTES] = {0};
        if (bytes)
            memcpy(page, bytes + offset, MIN(PAGE_BYTES, size - offset));
        put(snapshot, address + offset, page);
    }
}

void host_open(struct host *host, const char *ptx, const struct gpu_launch *like)
{
    struct program *program = program_open(&(struct code){CODE_PTX, device.architecture, ptx, .size = strlen(ptx)}, 1);
    host_open_kernel(host, program_kernel(program, like->kernel), like);
    host->program = program;
    host->image = (struct image){ptx, strlen(ptx) + 1};
}

void host_open_kernel(struct host *host, struct kernel *kernel, const struct gpu_launch *like)
{
    *host = (struct host){.kernel = kernel,
                          .module = {1, 1, &host->image},
                          .snapshot = snapshot_create(),
                          .addresses = {0x7f0000000000, 0x7f0100000000},
                          .output_size = like->output_size};
    host->launch = (struct launch){.event = 1,
                                   .ordinal = 1,
                                   .device = &device,
                                   .module = &host->module,
                                   .kernel = like->kernel,
                                   .grid = {like->blocks, 1, 1},
                                   .block = {like->threads, 1, 1},
                                   .parameters = (const uint8_t *)host->addresses,
                                   .parameters_size = sizeof host->addresses,
                                   .call = {.name = "cuLaunchKernel"}};
    snapshot_put_allocation(host->snapshot, (struct allocation){host->addresses[0], like->input_size, false});
    snapshot_put_allocation(host->snapshot, (struct allocation){host->addresses[1], like->output_size, false});
    put_pages(snapshot_put_before, host->snapshot, host->addresses[0], like->input, like->input_size);
    put_pages(snapshot_put_before, host->snapshot, host->addresses[1], NULL, like->output_size);
}

void host_close(struct host *host)
{
    snapshot_free(host->snapshot);
    kernel_free(host->kernel);
    program_close(host->program);
}

struct replay_request host_request(const struct host *host)
{
    return (struct replay_request){.kernel = host->kernel,
                                   .launch = &host->launch,
                                   .snapshot = host->snapshot,
                                   .block_count = host->launch.grid[0],
                                   .budget = UINT64_C(1) << 34,
                                   .threads = 1};
}

void host_output(const struct host *host, const struct replay *replay, void *output)
{
    memset(output, 0, host->output_size);
    for (size_t offset = 0; offset < host->output_size; offset += PAGE_BYTES) {
        const struct page *page = table_get(&replay->written.pages, host->addresses[1] + offset);
        for (unsigned i = 0; page && i < MIN(PAGE_BYTES, host->output_size - offset); i++)
            if (page_is_written(page, i))
                ((uint8_t *)output)[offset + i] = page->bytes[i];
    }
}

void host_put_output(struct host *host, const void *output)
{
    put_pages(snapshot_put_after, host->snapshot, host->addresses[1], output, host->output_size);
    snapshot_put_outcome(host->snapshot, (struct outcome){0});
}

struct job {
    atomic_size_t next;
    size_t count;
    void (*work)(size_t index, void *context);
    void *context;
};

static void *take_work(void *shared)
{
    struct job *job = shared;
    for (size_t index; (index = job->next++) < job->count;)
        job->work(index, job->context);
    return NULL;
}

void in_parallel(size_t count, void (*work)(size_t index, void *context), void *context)
{
    struct job job = {0, count, work, context};
    pthread_t threads[64];
    size_t started = 0, helpers = MIN((size_t)sysconf(_SC_NPROCESSORS_ONLN) - 1, COUNT_OF(threads));
    while (started < helpers && !pthread_create(&threads[started], NULL, take_work, &job))
        started++;
    take_work(&job);
    while (started)
        pthread_join(threads[--started], NULL);
}
