#include "kernel/math/table.h"

#include <limits.h>

#define EACH_FAMILY(family, table) \
    for (const struct routine_family *family = (table)->families; \
         family < (table)->families + MAX_FAMILIES && family->architecture; family++)

// The latest that is no later than the code's, or else the earliest.
static unsigned nearest_architecture(const struct routine_table *table, unsigned wanted)
{
    unsigned before = 0, earliest = UINT_MAX;
    EACH_FAMILY(family, table)
    {
        earliest = MIN(earliest, family->architecture);
        before = family->architecture <= wanted ? MAX(before, family->architecture) : before;
    }
    return before ? before : earliest;
}

// A release between two of the table's may be like either. An earlier one says nothing: clang and Triton write old PTX
// around any toolkit's functions.
uint32_t routine_families(const struct routine_table *table, struct routine_family code)
{
    unsigned architecture = nearest_architecture(table, code.architecture), before = 0, after = UINT_MAX;
    EACH_FAMILY(family, table)
    {
        if (family->architecture == architecture && family->release <= code.release)
            before = MAX(before, family->release);
        if (family->architecture == architecture && family->release >= code.release)
            after = MIN(after, family->release);
    }
    uint32_t chosen = 0;
    EACH_FAMILY(family, table)
    if (family->architecture == architecture && (!before || family->release == before || family->release == after))
        chosen |= 1U << (family - table->families);
    return chosen;
}
