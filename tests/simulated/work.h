// One step of a stream or a graph.
#pragma once
#include <cuda.h>
#include <stdbool.h>

// The last two are a graph's, and do nothing: its memory lasts from its capture on.
enum work_kind {
    WORK_NOTHING,
    WORK_KERNEL,
    WORK_COPY,
    WORK_FILL,
    WORK_HOST,
    WORK_AWAIT_VALUE,
    WORK_ALLOCATE,
    WORK_FREE
};

struct work {
    enum work_kind kind;
    union {
        struct {
            CUfunction function;
            uint32_t grid[3], block[3], shared_size;
            bool cooperative;
        } kernel;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        CUDA_HOST_NODE_PARAMS host;
        struct {
            CUdeviceptr address;
            uint32_t value;
            unsigned flags;
        } awaited;
    };
    // A kernel's parameters, or the source of a copy that was read when the call was made. The work owns them.
    void *bytes;
    size_t size;
};

// Returns when the work is done. After a fault, nothing is done.
void work_perform(const struct work *work);
// With bytes of its own.
struct work work_clone(const struct work *work);
// Where the box starts, on either side.
uint64_t copy_source(const CUDA_MEMCPY3D *copy);
uint64_t copy_destination(const CUDA_MEMCPY3D *copy);
