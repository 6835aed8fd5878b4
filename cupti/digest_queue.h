// Digests on their way from the GPU to the engine. They are made in the stream of the work that they describe, and read
// whenever they have come, so the program does not wait for them.
#pragma once
#include "cupti/driver.h"

enum { BATCH_OUTPUTS_MAX = 4096 };

// One context's kernels and memory.
struct station;

// The context must be current. Loading waits until the GPU is idle, so that is for a call that uses the GPU. NULL when
// it fails, which has then been reported.
struct station *station_of(CUcontext context, uint64_t context_id);

// One output to make a digest of.
struct digest_target {
    struct wire_output output;
    struct tensor elements; // where they lie
};

// The messages of one piece of work. They keep their place in the queue until batch_end().
struct batch {
    struct station *station;
    CUstream stream;
    uint64_t first;
    uint32_t count;
};

// False when nothing more can be recorded. Without a station, or without targets, only the work is sent.
bool batch_begin(struct batch *batch, struct wire_work work, const struct digest_target *targets);
// Queues the kernels for the targets: before the work, for those that ask for that; or after it.
void batch_digest(const struct batch *batch, const struct digest_target *targets, bool before);
// Waits until the GPU has read the targets. Returns whether one of them held pointers.
bool batch_await(const struct batch *batch);
// Work that the driver refused is not sent.
void batch_end(const struct batch *batch, bool happened);

void queue_note_allocation(uint64_t address, uint64_t size);
// Sends the digests that have come; or waits for them all, and sends them.
void queue_collect(void);
void queue_drain(void);
