// Follows each pointer among a launch's arguments to the accesses that are made through it.
#pragma once
#include "blame/stale/stale.h"

enum { POINTERS_MAX = 32 };

struct pointers {
    struct observer observer;
    struct trial *trial;
    // Called for an access to global memory whose address is this pointer plus offsets. It may change the step.
    void (*access)(struct pointers *self, size_t pointer, struct lane_step *step);
    // The arguments that point into the array of a HAZARD_EDGE. Two may be equal, as one array's end is the next's
    // start.
    struct pointer {
        uint64_t offset;
        const struct hazard *array;
    } items[POINTERS_MAX];
    size_t count;
};

struct pointers pointers_observer(struct trial *trial,
                                  void (*access)(struct pointers *self, size_t pointer, struct lane_step *step));
