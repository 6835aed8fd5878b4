// What a tracker knows of its latest values, by their tags. Older ones are forgotten.
#pragma once
#include "blame/trial.h"
#include "replay/shadow/shadow.h"

#include <stdlib.h>
#include <string.h>

struct ring {
    size_t size, capacity;
    char *items;
    tag latest;
    bool forgot; // one that was asked for
};

static inline struct ring *ring_create(size_t capacity, size_t size)
{
    struct ring *ring = allocate(1, sizeof *ring);
    *ring = (struct ring){size, capacity, reallocate(NULL, capacity, size), 0, false};
    return ring;
}

static inline tag ring_add(struct ring *ring, const void *item)
{
    memcpy(ring->items + ++ring->latest % ring->capacity * ring->size, item, ring->size);
    return ring->latest;
}

// NULL for no tag, and for one that has been forgotten.
static inline const void *ring_get(struct ring *ring, tag name)
{
    bool kept = ring->latest - name < ring->capacity;
    ring->forgot |= name && !kept;
    return name && kept ? ring->items + name % ring->capacity * ring->size : NULL;
}

// Forgetting is a limit of `purpose`, unless that is NULL.
static inline void ring_free(struct ring *ring, struct trial *trial, const char *purpose)
{
    if (ring->forgot && purpose)
        trial_limit(trial, "%s lost track of some values", purpose);
    free(ring->items);
    free(ring);
}
