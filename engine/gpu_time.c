#include "engine/gpu_time.h"

struct shape_time {
    uint64_t launches, watched;
    struct time_sample sample;
};

// Over a kernel's shapes.
struct kernel_time {
    uint64_t timed, nanoseconds, watched_nanoseconds; // of those that have a sample
    uint64_t untimed, untimed_watched;
};

static void *entry_of(struct gpu_times *times, struct table *table, uint64_t key, size_t size)
{
    void **slot = table_at(table, key);
    return *slot = *slot ? *slot : arena_allocate(&times->arena, 1, size);
}

// `sign` is 1 or -1.
static void add_shape(struct kernel_time *sum, const struct shape_time *shape, uint64_t sign)
{
    if (!shape->sample.launches) {
        sum->untimed += sign * shape->launches;
        sum->untimed_watched += sign * shape->watched;
        return;
    }
    uint64_t mean = MAX(shape->sample.nanoseconds / shape->sample.launches, 1);
    sum->timed += sign * shape->launches;
    sum->nanoseconds += sign * mean * shape->launches;
    sum->watched_nanoseconds += sign * mean * shape->watched;
}

static void update(struct gpu_times *times, struct kernel_coverage *kernel, const struct launch *like,
                   struct shape_time more)
{
    uint64_t key =
        hash_pair(hash_pair((uintptr_t)kernel, like->dynamic_shared_size), hash_bytes(like->grid, sizeof like->grid));
    struct kernel_time *sum = entry_of(times, &times->kernels, (uintptr_t)kernel, sizeof *sum);
    struct shape_time *shape = entry_of(times, &times->shapes, key, sizeof *shape);
    add_shape(sum, shape, (uint64_t)-1);
    shape->launches += more.launches;
    shape->watched += more.watched;
    shape->sample.launches += more.sample.launches;
    shape->sample.nanoseconds += more.sample.nanoseconds;
    add_shape(sum, shape, 1);
    uint64_t mean = sum->timed ? sum->nanoseconds / sum->timed : 0, all = sum->nanoseconds + mean * sum->untimed;
    kernel->time =
        (struct gpu_time){all, sum->watched_nanoseconds + mean * sum->untimed_watched,
                          kernel->blocks_replayed || kernel->scouted ? all : 0, sum->timed ? 0 : sum->untimed};
}

void gpu_time_count(struct gpu_times *times, struct kernel_coverage *kernel, const struct launch *like, uint64_t count,
                    bool watched)
{
    update(times, kernel, like, (struct shape_time){count, .watched = watched ? count : 0});
}

void gpu_time_sample(struct gpu_times *times, struct kernel_coverage *kernel, const struct launch *like,
                     struct time_sample sample)
{
    update(times, kernel, like, (struct shape_time){.sample = sample});
}

void gpu_times_release(struct gpu_times *times)
{
    table_release(&times->kernels);
    table_release(&times->shapes);
    arena_release(&times->arena);
}
