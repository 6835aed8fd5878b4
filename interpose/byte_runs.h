// Runs of bytes that do not overlap, for any thread. A run that finds no room is left out.
#pragma once
#include "event/wire.h"

#include <pthread.h>

struct byte_runs {
    pthread_mutex_t lock;
    void *root;
    size_t count;
};

#define BYTE_RUNS_START \
    { \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

// Both take out, whole, any run that overlaps this one.
void runs_put(struct byte_runs *runs, struct byte_run run);
void runs_clear(struct byte_runs *runs, struct byte_run run);
// Empty when none holds the address.
struct byte_run runs_at(struct byte_runs *runs, uint64_t address);
