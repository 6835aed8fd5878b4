// One lane's evaluation of one instruction, as the files behind replay/semantics/evaluate.h share it.
#pragma once
#include "ieee/soft.h"
#include "replay/semantics/evaluate.h"

struct lane {
    const struct instruction *instruction;
    const uint64_t *sources;
    unsigned meanings;
    unsigned consulted; // the meanings that had a say
    unsigned events;    // other than meanings
};

// Every rule that a meaning replaces asks here, which is how its event is found.
static inline bool lane_means(struct lane *lane, enum meaning meaning)
{
    lane->consulted |= meaning;
    return (lane->meanings & meaning) != 0;
}

static inline bool lane_has(const struct lane *lane, unsigned flags)
{
    return (lane->instruction->flags & flags) != 0;
}

// The result of a form that its row gives no meaning, which is never compared with the GPU's.
#define NONE (lane->events |= EVENT_UNSPECIFIED, UINT64_C(0))

// Both return the first result, with unspecified bits above its type.
uint64_t evaluate_integer(struct lane *lane, uint64_t *second_result);
uint64_t evaluate_float(struct lane *lane);
// The nearest value in the type's range.
uint64_t integer_saturate(enum type type, int128 value);
// See OP_TEXEL_PLACE and OP_TEXEL_VALUE.
uint64_t texel_place(struct lane *lane);
uint64_t texel_value(uint64_t bits, uint32_t format, uint32_t bytes);
// An instruction with FLAG_APPROXIMATE, on operands that have been through any flush. Any NaN stands for the GPU's.
uint64_t evaluate_approximate(struct lane *lane, struct soft *soft, const uint64_t *operands);
