// Runs the launches of tests/support/gpu.h on the host, through the parser and the executor.
#pragma once
#include "kernel/program.h"
#include "replay/replay.h"
#include "tests/support/gpu.h"

struct host {
    struct program *program;
    struct kernel *kernel;
    struct module module;
    struct image image;
    struct launch launch;
    struct snapshot *snapshot; // holds the input, and zeros for the output
    uint64_t addresses[2];     // of the input and of the output
    size_t output_size;
};

// Of the GPU that every host stands for, which is sm_90 until this is called.
void host_use_architecture(unsigned architecture);
// The text must outlive the host. `like` gives the kernel's name, the shape, the input and the output's size.
void host_open(struct host *host, const char *ptx, const struct gpu_launch *like);
// The same for a kernel from elsewhere, which the host then owns.
void host_open_kernel(struct host *host, struct kernel *kernel, const struct gpu_launch *like);
void host_close(struct host *host);
// A request for the whole launch, on one core.
struct replay_request host_request(const struct host *host);
void host_output(const struct host *host, const struct replay *replay, void *output);
// Makes this output what the snapshot says that the GPU stored.
void host_put_output(struct host *host, const void *output);

// Calls work(index, context) for each index below `count`, on every core.
void in_parallel(size_t count, void (*work)(size_t index, void *context), void *context);
