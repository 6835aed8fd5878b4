#include "tests/conformance/trial.h"

#include "replay/shadow/observer.h"
#include "tests/support/recording.h"
#include "tests/support/twin.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN = 4, SOURCE_BYTES = 8 * CASE_SOURCES, RESULT_BYTES = 8 * CASE_RESULTS };

static const char *const simd_names[] = {[SIMD_PORTABLE] = "portable", [SIMD_AVX2] = "AVX2", [SIMD_AVX512] = "AVX-512"};

// An observer that asks for every lane, which keeps the SIMD paths out.
struct collector {
    struct observer observer;
    unsigned *events;
};

static void *begin_block(struct observer *observer, uint64_t block)
{
    return ((struct collector *)observer)->events + block * FORM_THREADS;
}

static bool enter(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    (void)observer, (void)state, (void)site, (void)running;
    return true;
}

static void collect(struct observer *observer, void *state, struct lane_step *step)
{
    (void)observer;
    if (!step->skipped)
        ((unsigned *)state)[step->where.thread] |= step->events;
}

bool trial_open(struct trial *trial, const struct form *form, const char *name, size_t count)
{
    *trial = (struct trial){.form = form, .count = count};
    struct arena *arena = &trial->arena;
    trial->sources = arena_allocate(arena, count, SOURCE_BYTES);
    trial->results = arena_allocate(arena, count, RESULT_BYTES);
    trial->events = arena_allocate(arena, count, sizeof *trial->events);
    form_cases(form, count, trial->sources);
    trial->launch = (struct gpu_launch){.kernel = name,
                                        .blocks = (unsigned)(count / FORM_THREADS),
                                        .threads = FORM_THREADS,
                                        .input = trial->sources,
                                        .output = arena_allocate(arena, count, RESULT_BYTES),
                                        .input_size = count * SOURCE_BYTES,
                                        .output_size = count * RESULT_BYTES};
    host_open(&trial->host, arena_format(arena, "%s%s", form_header(form), form_kernel(arena, form, name)),
              &trial->launch);

    struct collector collector = {{begin_block, NULL, enter, collect, NULL, .steps_left = UINT64_MAX}, trial->events};
    struct replay_request request = host_request(&trial->host);
    struct replay replay;
    request.observer = &collector.observer;
    replay_run(&request, &replay);
    host_output(&trial->host, &replay, trial->results);
    bool finished = replay.ending == ENDING_FINISHED;
    if (!finished)
        printf("%s: %s\n", form->text, replay.problem);
    replay_release(&replay);
    return finished;
}

void trial_close(struct trial *trial)
{
    host_close(&trial->host);
    arena_release(&trial->arena);
}

static void show(const struct trial *trial, size_t index, const char *source, const char *what, const uint64_t *theirs,
                 const uint64_t *ours)
{
    const uint64_t *in = trial->sources + index * CASE_SOURCES;
    printf("%s of %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 ": %s %s %" PRIx64 " %" PRIx64 ", not %" PRIx64
           " %" PRIx64 "\n",
           trial->form->text, in[0], in[1], in[2], in[3], source, what, theirs[0], theirs[1], ours[0], ours[1]);
}

static size_t compare(const struct trial *trial, const uint64_t *results, const char *source, unsigned left_out)
{
    size_t differences = 0;
    for (size_t i = 0; i < trial->count; i++) {
        const uint64_t *theirs = results + i * CASE_RESULTS, *ours = trial->results + i * CASE_RESULTS;
        if (!(trial->events[i] & left_out) && memcmp(theirs, ours, RESULT_BYTES) != 0 && differences++ < SHOWN)
            show(trial, i, source, "gives", theirs, ours);
    }
    return differences;
}

size_t trial_compare(const struct trial *trial, const uint64_t *results, const char *source)
{
    return compare(trial, results, source, EVENT_UNSPECIFIED);
}

// A replay tells the events of each block, so every case that has some runs as a block of its own.
static size_t compare_events(const struct trial *trial, enum simd simd)
{
    LIST(uint64_t) blocks = {0};
    for (size_t i = 0; i < trial->count; i++)
        if (trial->events[i])
            LIST_ADD(blocks, i);
    struct launch launch = trial->host.launch;
    launch.grid[0] = (uint32_t)trial->count;
    launch.block[0] = 1;
    struct replay_request request = host_request(&trial->host);
    request.launch = &launch;
    request.blocks = blocks.items;
    request.block_count = blocks.count;
    request.simd = simd;
    struct replay replay;
    replay_run(&request, &replay);
    unsigned *events = allocate(trial->count, sizeof *events);
    LIST_EACH(flagged, replay.flagged)
        events[flagged->block] = flagged->events;
    size_t differences = 0;
    for (size_t i = 0; i < trial->count; i++)
        if (events[i] != trial->events[i] && differences++ < SHOWN)
            show(trial, i, simd_names[simd], "raises", (uint64_t[2]){events[i]}, (uint64_t[2]){trial->events[i]});
    replay_release(&replay);
    free(events);
    free(blocks.items);
    return differences;
}

size_t trial_compare_simd(struct trial *trial, bool events_too)
{
    size_t differences = 0;
    uint64_t *results = arena_allocate(&trial->arena, trial->count, RESULT_BYTES);
    for (enum simd simd = SIMD_PORTABLE; simd <= SIMD_AVX512 && simd_is_available(simd); simd++) {
        struct replay_request request = host_request(&trial->host);
        struct replay replay;
        request.simd = simd;
        replay_run(&request, &replay);
        host_output(&trial->host, &replay, results);
        replay_release(&replay);
        differences += compare(trial, results, simd_names[simd], 0) + (events_too ? compare_events(trial, simd) : 0);
    }
    return differences;
}

size_t trial_compare_kernel(struct trial *trial, struct kernel *kernel)
{
    struct host host;
    struct replay replay;
    uint64_t *results = arena_allocate(&trial->arena, trial->count, RESULT_BYTES);
    host_open_kernel(&host, kernel, &trial->launch);
    struct replay_request request = host_request(&host);
    replay_run(&request, &replay);
    host_output(&host, &replay, results);
    if (replay.ending)
        printf("%s, as machine code: %s\n", trial->form->text, replay.problem);
    size_t differences = replay.ending ? trial->count : trial_compare(trial, results, "machine code");
    replay_release(&replay);
    host_close(&host);
    return differences;
}

size_t trial_compare_twin(struct trial *trial, const struct kernel *kernel, bool on_gpu)
{
    struct gpu_launch launch = trial->launch;
    launch.output = arena_allocate(&trial->arena, trial->count, RESULT_BYTES);
    const char *problem = twin_run(kernel, launch, on_gpu);
    if (problem)
        printf("%s, as a twin: %s\n", trial->form->text, problem);
    return problem ? trial->count : trial_compare(trial, launch.output, "the twin");
}

size_t trial_unspecified(const struct trial *trial)
{
    size_t count = 0;
    for (size_t i = 0; i < trial->count; i++)
        count += (trial->events[i] & EVENT_UNSPECIFIED) != 0;
    return count;
}

uint64_t trial_digest(const struct trial *trial, const uint64_t *results)
{
    uint64_t digest = DIGEST_START;
    for (size_t i = 0; i < trial->count; i++)
        if (!(trial->events[i] & EVENT_UNSPECIFIED))
            digest = digest_of(digest, results + i * CASE_RESULTS, RESULT_BYTES);
    return digest;
}
