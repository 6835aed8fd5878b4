// Follows the program's driver calls through CUPTI, and tells the engine.
#pragma once
#include <stdbool.h>

struct watch_options {
    const char *cupti; // a path, or empty to search
    unsigned deadline; // milliseconds
    bool poison;
    unsigned overhead;              // percent, or 0 for no budget
    const char *kernels, *skip;     // globs
    unsigned long long launches[2]; // the first and the last to watch
};

// Called while the driver starts, once the engine has. Returns NULL, or why the program cannot be watched.
const char *watch_start(struct watch_options options);
void watch_pause(bool pause);
// Whether this thread is inside fpwatch, as it can be in a signal handler.
bool watch_is_busy_here(void);
