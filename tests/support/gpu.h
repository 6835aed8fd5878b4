// Runs PTX on the first GPU. The driver is opened at run time; any failure ends the test program with one line.
#pragma once
#include "tests/support/tensor_maps.h"

#include <stdbool.h>
#include <stddef.h>

// Returns the GPU's name.
const char *gpu_open(void);
unsigned gpu_architecture(void);
// PTX text, a cubin or a fatbin.
void *gpu_load(const void *image);

struct gpu_launch {
    void *module;
    const char *kernel; // takes the addresses of the input and of the output, which starts as zeros
    unsigned blocks, threads;
    const void *input;
    void *output;
    size_t input_size, output_size;
    bool in_place; // the kernel overwrites its input, which is then the output
    unsigned shared_size;
    void *orders; // for a scout, which takes the two addresses as one argument
};

void gpu_run(const struct gpu_launch *launch);
// Has the driver build a tensor map, at an address that is a multiple of 128.
void gpu_encode_map(const struct map_request *request, uint32_t words[MAP_WORDS]);
