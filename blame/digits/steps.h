// What the parts of the tracker share.
#pragma once
#include "blame/digits/tracker.h"

struct thread_state {
    // What the thread handed to the latest OP_MATRIX.
    const struct instruction *product;
    uint64_t fragments[2];
    struct tags fragment_tags[2];
    // For each math function.
    struct open_call {
        tag name; // 0 until a value needs it
        tag arguments[2];
    } calls[];
};

// The call that the step is part of; 0 outside math functions.
tag follow_call(struct tracker *tracker, struct tracked *tracked);
struct ring *calls_create(size_t capacity);

// The float at a byte's offset in a register. `call` is that of the step which reads it. False for a NaN or an infinity
// that has no finite true value.
bool read_float(struct tracker *tracker, struct tags tags, unsigned offset, struct value value, tag call,
                struct precise *found);
// precise_result(), with its serial number and with the operands tallied.
struct precise take_step(struct tracker *tracker, const struct precise_step *operation);
// Gives an operation's result, and notes it for the experiment that may be going on.
struct precise compute(struct tracker *tracker, struct witness *step, enum type type, double computed,
                       const struct exact *exact, const struct precise *operands, unsigned count);
// Gives what a conversion to a narrower type made of a value, and notes it for the site.
struct precise narrow(struct tracker *tracker, struct writer where, const struct precise *operand, struct value result);

// matrix.c
void track_matrix(struct tracker *tracker, struct tracked *tracked);
// False when the sum cannot be followed.
bool track_matrix_sum(struct tracker *tracker, struct tracked *tracked, struct precise *sum);

// accesses.c
void track_load(struct tracker *tracker, struct tracked *tracked);
void track_store(struct tracker *tracker, struct tracked *tracked);
