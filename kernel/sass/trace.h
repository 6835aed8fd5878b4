// Looks back from a site of lowered machine code to where its operands come from.
#pragma once
#include "kernel/ir/passes.h"

// An operand as some site reads it.
struct traced {
    struct operand value; // with moves and negations taken off
    uint32_t writer;      // of its low word, or NO_SITE
    bool negated;
};

struct tracer {
    struct kernel *kernel;
    struct usage *usage;
};

static inline struct instruction *instruction_at_site(const struct tracer *tracer, uint32_t site)
{
    static struct instruction none = {.op = OP_STOP};
    return site == NO_SITE ? &none : &tracer->kernel->code.items[site];
}

struct traced trace_source(const struct tracer *tracer, uint32_t site, unsigned source);
struct traced trace_value(const struct tracer *tracer, uint32_t site, struct operand value);
// Whether the two are one value, signs aside.
bool traced_same(const struct tracer *tracer, struct traced a, struct traced b, enum type type);
// Whether the operand still holds at `later` what it held at `site`.
bool holds_until(const struct tracer *tracer, struct operand value, uint32_t site, uint32_t later);
