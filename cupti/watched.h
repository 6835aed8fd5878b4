// A launch, from just before it is made until its screen has been read.
#pragma once
#include "cupti/late_scans.h"
#include "cupti/sieve.h"
#include "cupti/timing.h"

struct watched_launch {
    bool awaited;            // by the engine
    bool doomed;             // the driver is expected to refuse it
    _Atomic uint64_t *tally; // that counts it if the driver takes it, when the engine is not told
    bool was_skipped;
    CUstream capturing;
    bool is_described;         // `kernel` and `message` are this launch's
    bool has_call;             // and so are the message's call and tensors
    uint64_t captured_threads; // 0 unless it makes a node of a graph, and has names for that
    struct timer *timer;
    struct late_scan *late;
    struct scan scan;
    struct scout_run run; // that has not been waited for, if it has a ticket
    struct sieve sieve;   // that is to follow the launch in place of its scout, if it has a function
    struct known_kernel kernel;
    struct wire_launch message;
    struct scouted_launch scouted;
    _Alignas(16) uint8_t parameters[WIRE_PARAMETERS_MAX];
};
