// bench PTX [KERNEL]...: times the replay of each kernel against its plain C loop. docs/speed.md explains the columns.
#include "bench/plain.h"
#include "cli/commands.h"
#include "kernel/program.h"
#include "replay/replay.h"
#include "tests/support/seeded.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ARRAYS = 3, OUT = 2, ROUNDS = 15, LARGE_ROUNDS = 3, LARGER = 10 };

// A length is per_n * n + fixed.
struct length {
    double per_n;
    size_t fixed;
};

static const struct workload {
    const char *name;
    plain_loop *plain;
    int n;
    uint32_t block[2];
    struct length grid[2], arrays[ARRAYS];
} workloads[] = {
    {"saxpy", plain_saxpy, 1 << 22, {BLOCK, 1}, {{1.0 / BLOCK, 0}, {0, 1}}, {{1, 0}, {1, 0}, {1, 0}}},
    {"reduction", plain_reduction, 1 << 22, {BLOCK, 1}, {{1.0 / BLOCK, 0}, {0, 1}}, {{1, 0}, {0, 0}, {1.0 / BLOCK, 0}}},
    {"stencil", plain_stencil, 4096, {32, 8}, {{0, COLUMNS / 32}, {1.0 / 8, 0}}, {{COLUMNS, 0}, {0, 0}, {COLUMNS, 0}}},
    {"matmul",
     plain_matmul,
     SIDE,
     {TILE, TILE},
     {{0, SIDE / TILE}, {1.0 / TILE, 0}},
     {{SIDE, 0}, {0, SIDE *SIDE}, {SIDE, 0}}},
    {"nbody", plain_nbody, 8192, {BLOCK, 1}, {{1.0 / BLOCK, 0}, {0, 1}}, {{4, 0}, {0, 4 * BODIES}, {4, 0}}},
    {"softmax", plain_softmax, 4096, {BLOCK, 1}, {{1, 0}, {0, 1}}, {{COLUMNS, 0}, {0, 0}, {COLUMNS, 0}}},
    {"histogram", plain_histogram, 1 << 22, {BLOCK, 1}, {{0, 256}, {0, 1}}, {{1, 0}, {0, 0}, {0, BINS}}},
    {"mandelbrot", plain_mandelbrot, 512, {32, 8}, {{0, COLUMNS / 32}, {1.0 / 8, 0}}, {{0, 0}, {0, 0}, {COLUMNS, 0}}},
};

struct figures {
    double plain, replay[2]; // seconds; on one core and on two
    double megabytes;
};

struct run {
    float *arrays[ARRAYS];
    size_t counts[ARRAYS];
    struct {
        uint64_t addresses[ARRAYS];
        int n;
    } parameters;
    struct launch launch;
    struct replay_request request;
};

static size_t length_for(struct length length, int n)
{
    return (size_t)(length.per_n * n) + length.fixed;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// Inputs are seeded numbers in [0, 1), and the output starts as zeros.
static void prepare(struct run *run, const struct workload *workload, int n, struct program *program)
{
    static const struct device device = {"", "", "", 0, 90};
    struct snapshot *snapshot = snapshot_create();
    for (uint64_t i = 0, seed = 1; i < ARRAYS; i++) {
        size_t count = run->counts[i] = length_for(workload->arrays[i], n), size = count * sizeof(float);
        uint64_t address = run->parameters.addresses[i] = UINT64_C(0x7f0000000000) + (i << 30);
        float *array = run->arrays[i] = allocate_aligned(size + PAGE_BYTES);
        for (size_t k = 0; i != OUT && k < count; k++)
            array[k] = (float)seeded_below(&seed, 1 << 24) * 0x1p-24F;
        snapshot_put_allocation(snapshot, (struct allocation){address, size, false});
        for (size_t offset = 0; offset < size; offset += PAGE_BYTES)
            snapshot_put_before(snapshot, address + offset, (const uint8_t *)array + offset);
    }
    run->parameters.n = n;
    run->launch = (struct launch){
        .device = &device,
        .grid = {(uint32_t)length_for(workload->grid[0], n), (uint32_t)length_for(workload->grid[1], n), 1},
        .block = {workload->block[0], workload->block[1], 1},
        .parameters = (const uint8_t *)&run->parameters,
        .parameters_size = sizeof run->parameters};
    run->request = (struct replay_request){.kernel = program_kernel(program, workload->name),
                                           .launch = &run->launch,
                                           .snapshot = snapshot,
                                           .block_count = launch_block_count(&run->launch),
                                           .budget = UINT64_MAX};
}

// The C loops neither fuse nor approximate as the GPU does, so the outputs agree only closely.
static bool agrees(const struct run *run, const struct replay *replay)
{
    double difference = 0, size = 0;
    for (size_t i = 0; i < run->counts[OUT]; i++) {
        uint64_t address = run->parameters.addresses[OUT] + i * sizeof(float);
        const struct page *page = table_get(&replay->written.pages, page_of(address));
        float value = 0;
        if (page)
            memcpy(&value, page->bytes + offset_in_page(address), sizeof value);
        difference += fabs((double)value - run->arrays[OUT][i]);
        size += fabs((double)run->arrays[OUT][i]);
    }
    return replay->ending == ENDING_FINISHED && difference < size / 1000;
}

static bool take_best_times(struct run *run, plain_loop *plain, unsigned rounds, struct figures *figures)
{
    *figures = (struct figures){INFINITY, {INFINITY, INFINITY}, 0};
    for (unsigned round = 0; round < rounds; round++) {
        double start = now();
        plain(run->arrays[0], run->arrays[1], run->arrays[OUT], run->parameters.n);
        figures->plain = fmin(figures->plain, now() - start);
        for (unsigned cores = 1; cores <= 2; cores++) {
            struct replay replay;
            run->request.threads = cores;
            start = now();
            replay_run(&run->request, &replay);
            figures->replay[cores - 1] = fmin(figures->replay[cores - 1], now() - start);
            if (round == 0 && !agrees(run, &replay))
                return !complain("%s: the replay differs from the C loop. %s", run->request.kernel->name,
                                 replay.problem);
            replay_release(&replay);
        }
    }
    return true;
}

// In a process of its own, whose peak memory is then this workload's.
static struct figures measure(const struct workload *workload, int scale, struct program *program)
{
    struct figures *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    fflush(stdout);
    if (fork() == 0) {
        static struct run run;
        prepare(&run, workload, workload->n * scale, program);
        _exit(!take_best_times(&run, workload->plain, scale == 1 ? ROUNDS : LARGE_ROUNDS, shared));
    }
    int status;
    struct rusage usage;
    if (wait3(&status, 0, &usage) < 0 || status)
        exit(complain("the benchmark of %s failed", workload->name));
    struct figures figures = *shared;
    figures.megabytes = (double)usage.ru_maxrss / 1024;
    munmap(shared, sizeof *shared);
    return figures;
}

static bool is_wanted(const char *name, char **names)
{
    bool wanted = !*names;
    for (; *names; names++)
        wanted |= strcmp(name, *names) == 0;
    return wanted;
}

int main(int argc, char **argv)
{
    struct image file;
    struct arena arena = {0};
    if (argc < 2 || map_file(argv[1], &file))
        return complain("usage: bench PTX [KERNEL]...");
    struct code code = {CODE_PTX, 90, arena_copy(&arena, file.bytes, file.size), .size = file.size};
    struct program *program = program_open(&code, 1);
    printf("SIMD: %s\n", simd_is_available(SIMD_AVX512) ? "AVX-512"
                         : simd_is_available(SIMD_AVX2) ? "AVX2"
                                                        : "portable");
    printf("%-11s %9s %10s %14s %10s %9s %11s\n", "kernel", "C, ms", "replay, ms", "replay/native", "two cores",
           "10x: time", "10x: memory");
    double ratios = 0, gains = 0, count = 0;
    for (const struct workload *each = workloads; each < workloads + COUNT_OF(workloads); each++) {
        if (!is_wanted(each->name, argv + 2))
            continue;
        struct figures small = measure(each, 1, program), large = measure(each, LARGER, program);
        double ratio = small.replay[0] / small.plain, gain = small.replay[0] / small.replay[1];
        printf("%-11s %9.2f %10.2f %14.2f %9.2fx %8.1fx %10.1fx\n", each->name, small.plain * 1e3,
               small.replay[0] * 1e3, ratio, gain, large.replay[0] / small.replay[0],
               large.megabytes / small.megabytes);
        ratios += log(ratio);
        gains += log(gain);
        count++;
    }
    program_close(program);
    arena_release(&arena);
    if (count == 0)
        return complain("no such kernel");
    printf("two cores geomean: %.2fx\nreplay/native geomean: %.2f\n", exp(gains / count), exp(ratios / count));
    return 0;
}
