// What differs from one GPU architecture to the next.
#pragma once
#include "ieee/tensor.h"

// Where the driver leaves these in constant bank 0, as the assembler's code for PTX's special registers shows. Only
// the block's size can be at 0, which for the others means that the bank lacks them.
struct launch_bank {
    uint32_t block_size, grid_size, dynamic_shared, stack_top, descriptor, workspace;
    uint32_t shared_window, local_window, bank_window, parameter_window; // generic addresses
    uint32_t has_clusters, cluster_size, cluster_share, cluster_count, cluster_blocks;
};

struct target {
    unsigned architecture;       // 90 for sm_90
    unsigned scout_architecture; // that its scouts are written for
    const char *machine;         // nvdisasm's name for it; NULL when its machine code is not read
    uint32_t parameters;         // their offset in constant bank 0
    uint32_t reserved_shared;    // the bytes that come before a kernel's own
    const struct launch_bank *bank;
    const struct tensor_unit *tensor_unit; // NULL when its rule is unknown; then no element is compared with the GPU's
    bool multiplies_fp8;                   // in one mma. On the others, the assembler converts to f16
    // The conformance suite and the random kernels hold replay to such a GPU, and ieee/approximate.h is its special
    // function unit. Without that, a difference from the GPU may be replay's fault.
    bool confirmed;
};

// An architecture without a row has only its PTX read.
struct target target_of(unsigned architecture);

// A parameter is aligned within constant bank 0, in which the first may start at any multiple of this.
enum { PARAMETERS_ALIGNMENT = 16 };
// Where a parameter goes when those before it end at `end`.
uint32_t target_parameter_offset(unsigned architecture, uint32_t end, uint32_t alignment);
