// The arguments of each thread's latest call of each math function, for trackers that treat a call as one operation.
#pragma once
#include "replay/shadow/shadow.h"

struct call {
    const struct routine *routine;
    uint64_t arguments[2];
    tag tags[2];
};

// Has the tracker shown every site of a math function. The calls are its thread state.
void calls_watch(struct shadow *shadow);
// Give it every step in a math function. Returns the call that the step is part of.
const struct call *call_of(const struct shadow *shadow, struct tracked *tracked);
// The site that stands for the call.
static inline struct writer call_place(const struct call *call, const struct lane_step *step)
{
    uint32_t first = NO_SITE;
    for (unsigned i = 0; i < call->routine->argument_count && first == NO_SITE; i++)
        first = call->routine->arguments[i].site;
    return (struct writer){step->where.block, first == NO_SITE ? step->where.site : first, step->where.thread};
}

// The step's result if it is a NaN or an infinity of the function's type, or the high word of one. `unit` is where the
// result has its sign and exponent.
bool call_gives_special(const struct call *call, const struct lane_step *step, struct value *value, unsigned *unit);
