// The one table of kinds. They are searched for in this order, and a chain of events belongs to the first that
// explains its outputs.
#pragma once
#include "base/memory.h"
#include "blame/kind.h"

#include <string.h>

#define KINDS(X) \
    X(wrong_result) \
    X(race) \
    X(failed_launch) \
    X(stream_race) \
    X(out_of_bounds) \
    X(uninitialised) \
    X(flush_to_zero) \
    X(approximation) \
    X(contraction) \
    X(integer_fault) \
    X(invalid_conversion) \
    X(order_dependent) \
    X(nan_dropped) \
    X(reduction_identity) \
    X(narrowing) \
    X(cancellation) \
    X(nan_born) \
    X(zero_times_nan) \
    X(nan_payload) \
    X(inf_born) \
    X(bad_input) \
    X(accuracy_loss) \
    X(runs_differ)

#define X(name) extern const struct kind name;
KINDS(X)
#undef X

#define X(name) &(name),
static const struct kind *const kinds[] = {KINDS(X)};
#undef X

#define X(name) KIND_INDEX_##name,
enum { KINDS(X) KIND_COUNT };
#undef X

// KIND_COUNT for any other name.
static inline size_t kind_index(const char *name)
{
    size_t index = 0;
    while (index < KIND_COUNT && strcmp(kinds[index]->name, name) != 0)
        index++;
    return index;
}
