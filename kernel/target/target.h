// What differs from one GPU architecture to the next.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// How a tensor core adds up its products. Where that is unknown, an element is not compared with the GPU's.
enum tensor_rule { TENSOR_UNKNOWN, TENSOR_HOPPER };

struct target {
    unsigned architecture;       // 90 for sm_90
    unsigned scout_architecture; // that its scouts are written for
    enum tensor_rule tensor_rule;
    bool unit_measured;  // ieee/approximate.h is its special function unit
    const char *machine; // nvdisasm's name for it; NULL when its machine code is not read
    // The conformance suite and the random kernels hold replay of its machine code to a GPU. Without that, a kernel
    // that has no PTX gets no scout.
    bool proved;
    uint32_t parameters, descriptor, workspace; // offsets into constant bank 0, where the driver leaves these
    uint32_t reserved_shared;                   // the bytes that come before a kernel's own
    bool has_clusters;                          // and bank 0 tells of them as on sm_90
};

// An architecture without a row has only its PTX read.
struct target target_of(unsigned architecture);

// A parameter is aligned within constant bank 0, in which the first may start at any multiple of this.
enum { PARAMETERS_ALIGNMENT = 16 };
// Where a parameter goes when those before it end at `end`.
uint32_t target_parameter_offset(unsigned architecture, uint32_t end, uint32_t alignment);
