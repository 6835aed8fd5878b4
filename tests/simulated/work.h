// One step of a stream or a graph.
#pragma once
#include <cuda.h>
#include <stdbool.h>

// The last three are a graph's. Its memory changes hands when it is launched, so the first two of those do nothing.
enum work_kind {
    WORK_NOTHING,
    WORK_KERNEL,
    WORK_COPY,
    WORK_FILL,
    WORK_HOST,
    WORK_AWAIT_VALUE,
    WORK_ALLOCATE,
    WORK_FREE,
    WORK_CONDITIONAL
};

struct work {
    enum work_kind kind;
    union {
        struct {
            CUfunction function;
            uint32_t grid[3], block[3], shared_size;
            bool cooperative, remote;
            uint8_t cluster[3];
            uint32_t *conditions; // of the executable graph that runs it, or NULL
        } kernel;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        CUDA_HOST_NODE_PARAMS host;
        struct {
            CUdeviceptr address;
            uint32_t value;
            unsigned flags;
        } awaited;
        struct {
            CUdeviceptr address;
            size_t size;
        } allocation;
        struct {
            CUgraphConditionalHandle handle;
            CUgraphConditionalNodeType type;
        } conditional;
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
