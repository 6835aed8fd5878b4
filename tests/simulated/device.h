// The simulated GPUs, which have an H100's limits, and their primary contexts. Each has its own streams. They share
// their loaded code and a fault, and each reaches all memory.
#pragma once
#include <cuda.h>
#include <stdbool.h>

enum {
    DEVICES_MAX = 4,
    MULTIPROCESSORS = 132,
    BLOCK_THREADS_MAX = 1024,
    BLOCK_DEPTH_MAX = 64,
    MULTIPROCESSOR_THREADS = 2048,
    MULTIPROCESSOR_BLOCKS = 32,
    MULTIPROCESSOR_SHARED_BYTES = 228 << 10,
    SHARED_BYTES_DEFAULT = 48 << 10,
    SHARED_BYTES_RESERVED = 1 << 10, // of each block's, for the system
    SHARED_BYTES_MAX = MULTIPROCESSOR_SHARED_BYTES - SHARED_BYTES_RESERVED
};

// 90, or SIMULATED_ARCHITECTURE.
unsigned device_architecture(void);
// False before cuInit(), and in a forked child.
bool device_is_started(void);
CUdevice device_current(void);
CUcontext context_primary_of(CUdevice device);
// Of the thread's GPU.
CUcontext context_primary(void);
// 0 for NULL and for a green context.
CUdevice context_device(CUcontext context);
bool context_is_green(CUcontext context);
// NULL when the thread has none.
CUcontext context_current(void);
// Why this thread cannot use the GPU, if it cannot.
CUresult context_problem(void);
// A kernel's fault, which every later call returns until the context is reset.
CUresult context_fault(void);
void context_set_fault(CUresult fault);
