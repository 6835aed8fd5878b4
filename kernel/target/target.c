#include "kernel/target/target.h"

#include "base/memory.h"

// PTX for this architecture runs on all later ones.
enum { NEWEST_SCOUTS = 90 };

static const struct target targets[] = {
    {80, 80, TENSOR_UNKNOWN, false, "SM80", false, 0x160, 0x118, 0x8c, 0, false},
    {86, 86, TENSOR_UNKNOWN, false, "SM86", false, 0x160, 0x118, 0x8c, 0, false},
    {89, 89, TENSOR_UNKNOWN, false, "SM89", false, 0x160, 0x118, 0x8c, 0, false},
    {90, 90, TENSOR_HOPPER, true, "SM90a", true, 0x210, 0x208, 0x44, 0x400, true},
    {100, NEWEST_SCOUTS, TENSOR_UNKNOWN, .machine = NULL},
    {120, NEWEST_SCOUTS, TENSOR_UNKNOWN, .machine = NULL},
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
