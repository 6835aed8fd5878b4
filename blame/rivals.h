// Names the values that a launch loads or computes, and groups those that meet in a min, a max or a comparison.
// A group is what one reduction took in, however its values travelled.
#pragma once
#include "ieee/number.h"
#include "replay/shadow/shadow.h"

// Embed it first in what a tracker knows about a value.
struct rival {
    struct rival *leader; // NULL for the one that stands for the group
    uint64_t inputs;      // in the group, for its leader
};

// A zeroed struct with `size` set is empty. Names stay below 2^31.
struct rivals {
    size_t size; // of the tracker's struct
    struct table by_name;
    struct arena arena;
    tag latest;
};

// Has the tracker shown every step that makes a value.
void rivals_watch(struct shadow *shadow);
// The same for the sites that `meets` picks, and only the values that can come unchanged to those or to memory.
void rivals_watch_toward(struct shadow *shadow, bool (*meets)(const struct kernel *kernel, uint32_t site));
// Names the step's result if it is a new value, and watched. The same word of memory keeps its name.
void rivals_name(struct rivals *rivals, struct shadow *shadow, struct tracked *tracked);
// Made, zeroed, on first use.
void *rival_named(struct rivals *rivals, tag name);
void *group_of(void *rival);
// Puts the second's group into the first's. Returns the leader that stepped down, or NULL if they were one group.
void *groups_join(void *first, void *second);
void rivals_release(struct rivals *rivals);

// Whether bits that no instruction reads as a float are an everyday one. As an integer they would be near a billion,
// or four billion billion.
bool passes_for_float(struct value value);

// Whether the instruction asks which of two floats is the greater.
static inline bool orders_floats(const struct instruction *instruction)
{
    return instruction->op == OP_COMPARE && type_is_float(instruction->source_type) &&
           !(instruction->flags & FLAG_EXPLICIT_TEST);
}

static inline bool converts_float(const struct instruction *instruction)
{
    return instruction->op == OP_CONVERT && type_is_float(instruction->type) &&
           type_is_float(instruction->source_type) &&
           !(instruction->flags & (FLAG_INTEGRAL | FLAG_SATURATE | FLAG_RELU));
}

// Whether it reads floats as numbers, and does not just hand their bits on.
static inline bool computes_with_floats(const struct instruction *instruction)
{
    return op_facts[instruction->op].class == CLASS_PURE && !op_facts[instruction->op].hands_on &&
           (type_is_float(instruction->type) || type_is_float(instruction->source_type));
}
