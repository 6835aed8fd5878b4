// Why a launch goes unchecked, as far as the program's process can tell. Captures and reports hold the texts.
#pragma once
#include <stdbool.h>
#include <string.h>

enum lapse {
    LAPSE_UNWATCHED, // a gap, unless another launch of the kernel was watched
    LAPSE_CUT_OFF,   // always a gap
    LAPSE_LEFT_OUT,  // on purpose, and so no gap
    LAPSE_NO_LAUNCH  // nothing ran, and nothing is counted
};

#define PROBLEMS(X) \
    X(NONE, UNWATCHED, NULL) \
    X(GRAPH, UNWATCHED, "its CUDA graph could not be run node by node") \
    X(EXCHANGE, UNWATCHED, "it exchanges data with other ranks, so nothing may wait for it") \
    X(DEVICE_LAUNCH, UNWATCHED, "its CUDA graph may launch others from the device, and is scanned only as a whole") \
    X(CAPTURING, UNWATCHED, "a stream was being captured into a CUDA graph") \
    X(OLD_LAUNCH, UNWATCHED, "it was launched through a deprecated driver call") \
    X(PARAMETERS, UNWATCHED, "the driver did not describe the kernel's parameters") \
    X(UNFORESEEN, UNWATCHED, "the driver took a launch that its own description of the kernel rules out") \
    X(OVERLAP, UNWATCHED, "another thread's work overlapped the launch") \
    X(FAULT, UNWATCHED, "the kernel faulted") \
    X(BUSY, CUT_OFF, "earlier or overlapping work on the GPU did not finish before the deadline") \
    X(DEADLINE, CUT_OFF, "the kernel did not finish before the deadline") \
    X(LONG_LOOP, CUT_OFF, "a loop of its CUDA graph went on for so long that the rest was left to the GPU") \
    X(GONE, CUT_OFF, "the program ended during the launch") \
    X(PROFILER, CUT_OFF, "a profiler was recording the GPU's kernels through CUPTI") \
    X(EARLIER_FAULT, NO_LAUNCH, "the GPU had already faulted") \
    X(REFUSED, NO_LAUNCH, "the driver refused the launch") \
    X(PAUSED, LEFT_OUT, "the program had called fpwatch_pause()") \
    X(FILTERED, LEFT_OUT, "the option kernels or skip left it out") \
    X(OUTSIDE_WINDOW, LEFT_OUT, "the option launches left it out") \
    X(BUDGET, LEFT_OUT, "the overhead budget was spent") \
    X(DIGESTS, LEFT_OUT, "the option digests only records what it wrote") \
    X(UNCONFIRMED, CUT_OFF, "the output differs from the PTX's, and the machine code that ran cannot be replayed") \
    X(ASYNCHRONOUS, CUT_OFF, \
      "the output differs, by a fault of the GPU or a missing wait for an asynchronous operation") \
    X(BLOCKS_LEFT, CUT_OFF, "despite blocks=all, some search did not cover every block") \
    X(NEW_TARGET, CUT_OFF, "the output differs, but no GPU of this architecture has confirmed replay")

enum problem {
#define X(constant, lapse, text) PROBLEM_##constant,
    PROBLEMS(X)
#undef X
        PROBLEM_COUNT
};

static const char *const problem_texts[PROBLEM_COUNT] = {
#define X(constant, lapse, text) text,
    PROBLEMS(X)
#undef X
};

static const enum lapse problem_lapses[PROBLEM_COUNT] = {
#define X(constant, lapse, text) LAPSE_##lapse,
    PROBLEMS(X)
#undef X
};

// PROBLEM_NONE for NULL, and for the engine's own reasons.
static inline enum problem problem_of_reason(const char *text)
{
    for (unsigned problem = PROBLEM_NONE + 1; text && problem < PROBLEM_COUNT; problem++)
        if (strcmp(text, problem_texts[problem]) == 0)
            return (enum problem)problem;
    return PROBLEM_NONE;
}

// For any reason that a launch was unchecked, the engine's own too.
static inline enum lapse lapse_of_reason(const char *text)
{
    return problem_lapses[problem_of_reason(text)];
}

// Such a launch is neither parsed nor waited for. The memory behind its pointers is scanned, and that is read later.
static inline bool is_watched_from_afar(enum problem problem)
{
    return problem == PROBLEM_EXCHANGE || problem == PROBLEM_DEVICE_LAUNCH;
}
