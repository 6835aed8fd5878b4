// Runs of bytes that do not overlap, for any thread. A run that finds no room is left out.
#pragma once
#include "event/wire.h"

#include <pthread.h>

enum { PENDING_RUNS = 512 };

struct byte_runs {
    pthread_mutex_t lock;
    void *root;
    size_t count, pending_count;
    // Changes wait for the next question. One alone, between a framework's operators, misses the cache at every node.
    struct run_change {
        struct byte_run run;
        bool puts;
    } pending[PENDING_RUNS];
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
