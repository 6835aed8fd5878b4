// Follows values through a replay. Every 16 bits of every register and of memory carry a tag, which goes wherever the
// bits go unchanged: through moves, selects, packed halves, shuffles and memory. A tracker says what tags mean, and
// what arithmetic does to them.
#pragma once
#include "replay/shadow/observer.h"

// 0 is no tag.
typedef uint32_t tag;

enum { UNIT_BYTES = 2, UNITS = 4 };

struct tags {
    tag of[UNITS]; // the lowest 16 bits first
};

static inline struct tags tags_all(tag value)
{
    return (struct tags){{value, value, value, value}};
}

static inline unsigned unit_count(enum type type)
{
    return (type_size(type) + 1) / UNIT_BYTES;
}

// A value's tag is the one on its sign and exponent.
static inline tag tag_of(struct tags tags, enum type type)
{
    return tags.of[(unit_count(type) - 1) % UNITS];
}

struct shadow_block;

// A lane's step with its tags. The results and `stored` start as what plain transport gives; a tracker may change them.
struct tracked {
    struct lane_step *step;
    struct shadow_block *block;
    void *thread_state; // zeroed when the block starts
    tag guard;
    struct tags sources[MAX_SOURCES], old;
    const struct tags *warp_tags; // for a warp instruction: of sources[1] (OP_MATRIX: or-ed with [2]), in each lane
    struct tags results[MAX_RESULTS], stored;
};

// Embed it first in the tracker's own state, and give `observer` to the replay.
struct shadow {
    struct observer observer;
    const struct kernel *kernel;
    void (*track)(struct shadow *shadow, struct tracked *tracked);
    bool *watched; // sites that the tracker sees even when nothing they read has a tag
    size_t thread_state_size;
    tag unwritten; // what shared, tensor and local memory and the registers of `threads` threads start with
    uint32_t threads;
    struct table global; // a tag for each unit, by page
    struct shadow_block *spare;
    uint32_t open_blocks;
    bool tags_shared, tags_tensor; // in one of those
};

void shadow_start(struct shadow *shadow, const struct kernel *kernel, void (*track)(struct shadow *, struct tracked *));
void shadow_release(struct shadow *shadow);

tag shadow_global(const struct shadow *shadow, uint64_t address);
// Retags, in this lane, a register or the memory that the step reads.
void shadow_set_operand(struct tracked *tracked, struct operand operand, struct tags tags);
void shadow_set_memory(struct shadow *shadow, struct tracked *tracked, struct tags tags);
// The tags at any address of the space that the step touches.
struct tags shadow_memory(const struct shadow *shadow, const struct tracked *tracked, uint64_t address, unsigned size);

// The tag of a factor of the tile that the step is part of.
tag shadow_factor(const struct shadow *shadow, const struct tracked *tracked, struct factor_place place);

static inline bool is_constant(const struct kernel *kernel, struct operand operand)
{
    return operand.low <= kernel->constants.count && operand.high <= kernel->constants.count;
}
