// Turns each launch into an event, or into a count when the engine has said that it need not see it.
#pragma once
#include "cupti/calls.h"
#include "cupti/late_scans.h"
#include "cupti/timing.h"

struct attempt {
    CUfunction function;
    CUstream stream;
    void **arguments, **extra; // as for cuLaunchKernel()
    struct wire_shape shape;
    enum problem afar; // why it is to be watched from afar, if it is
    bool only_counted; // the launch itself is made elsewhere
};

// How a kernel was last counted while the overhead budget was spent.
struct shortcut {
    CUfunction function;
    uint64_t generation;
    struct kernel_history *history;
    _Atomic uint64_t *tally;
    uint32_t slot;
};

enum { SHORTCUTS = 509 };

// A thread's launch, from just before it is made until just after.
struct watched_launch {
    bool awaited;            // by the engine
    bool doomed;             // the driver is expected to refuse it
    _Atomic uint64_t *tally; // that counts it if the driver takes it, when the engine is not told
    CUstream capturing;
    bool is_described;         // `kernel` and `message` are this launch's
    uint64_t captured_threads; // 0 unless it makes a node of a graph, and has names for that
    struct timer *timer;
    struct late_scan *late;
    struct scan scan;
    struct known_kernel kernel;
    struct wire_launch message;
    struct scouted_launch scouted;
    struct shortcut shortcuts[SHORTCUTS];
    _Alignas(16) uint8_t parameters[WIRE_PARAMETERS_MAX];
};

// launch_calls.c
struct attempt launch_attempt(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra);
// These bracket the launch, inside a call that uses the GPU.
void launch_begin(const struct call *call, const struct attempt *attempt);
void launch_end(const struct call *call, bool succeeded);
// Counts a launch that is not watched. A graph whose kernels are unknown has no function.
void launch_count(const struct call *call, CUfunction function, CUstream stream, enum problem reason);
// Runs the scout that the message names, or begins its scan. Returns whether the engine has to see the launch.
bool launch_screen(struct watched_launch *watched);
// For a held launch, while the GPU is idle: loads this text of the scan, and begins a late one. A kernel that had no
// obstacle is taken to exchange data with other ranks from now on.
enum watch launch_watch_from_afar(struct watched_launch *watched, const char *scan);
// Shows the engine what late scans have seen by now. Inside a call that uses the GPU, but not while an event is held.
void launches_show_sightings(void);
