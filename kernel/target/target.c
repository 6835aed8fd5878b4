#include "kernel/target/target.h"

#include "base/memory.h"

// PTX for this architecture runs on all later ones.
enum { NEWEST_SCOUTS = 90 };

// clang-format off
static const struct launch_bank ampere = {
    .block_size = 0, .grid_size = 0xc, .dynamic_shared = 0x2c, .stack_top = 0x28, .descriptor = 0x118,
    .workspace = 0x8c, .shared_window = 0x18, .local_window = 0x20, .bank_window = 0x40};
static const struct launch_bank hopper = {
    .block_size = 0, .grid_size = 0xc, .dynamic_shared = 0x2c, .stack_top = 0x28, .descriptor = 0x208,
    .workspace = 0x44, .shared_window = 0x18, .local_window = 0x20, .bank_window = 0xc0, .parameter_window = 0x198,
    .has_clusters = 0x140, .cluster_size = 0x144, .cluster_share = 0x150, .cluster_count = 0x15c,
    .cluster_blocks = 0x188};
static const struct launch_bank blackwell = {
    .block_size = 0x360, .grid_size = 0x370, .dynamic_shared = 0x2ac, .stack_top = 0x37c, .descriptor = 0x358,
    .workspace = 0x254, .local_window = 0x2f8, .parameter_window = 0x348,
    .has_clusters = 0x36c, .cluster_size = 0x2a0, .cluster_share = 0x2b0, .cluster_count = 0x2c0,
    .cluster_blocks = 0x2cc};
// clang-format on

static const struct target targets[] = {
    {80, 80, "SM80", 0x160, 0, &ampere, .tensor_unit = &tensor_ampere},
    {86, 86, "SM86", 0x160, 0, &ampere, .tensor_unit = &tensor_ampere},
    {89, 89, "SM89", 0x160, 0, &ampere, &tensor_ampere, .multiplies_fp8 = true},
    {90, 90, "SM90a", 0x210, 0x400, &hopper, &tensor_hopper, .confirmed = true},
    {100, NEWEST_SCOUTS, "SM100a", 0x380, 0x400, &blackwell, .tensor_unit = &tensor_blackwell},
    {120, NEWEST_SCOUTS, "SM120a", 0x380, 0x400, &blackwell, &tensor_blackwell, .multiplies_fp8 = true},
};

struct target target_of(unsigned architecture)
{
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (targets[i].architecture == architecture)
            return targets[i];
    return (struct target){architecture, MIN(architecture, NEWEST_SCOUTS), .machine = NULL};
}

uint32_t target_parameter_offset(unsigned architecture, uint32_t end, uint32_t alignment)
{
    uint32_t start = target_of(architecture).parameters;
    return ((start + end + alignment - 1) & ~(alignment - 1)) - start;
}
