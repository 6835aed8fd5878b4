#include "kernel/sass/trace.h"

#include "ieee/format.h"

// Beyond these the answer is "unknown", on which no code is rewritten.
enum { MAX_HOPS = 8, LOOK_BACK = 1024 };

// Under one guard, a guarded write is as good as any.
static uint32_t writer_of(const struct tracer *tracer, uint32_t site, cell name)
{
    const struct instruction *code = tracer->kernel->code.items;
    if (tracer->usage[name].writes <= 1)
        return tracer->usage[name].writes ? tracer->usage[name].writer : NO_SITE;
    for (uint32_t at = site; at && site - at < LOOK_BACK && !tracer->kernel->sites.items[at].leads; at--)
        if (instruction_writes(&code[at - 1], name)) {
            bool alike =
                code[at - 1].guard == code[site].guard && code[at - 1].guard_negated == code[site].guard_negated;
            return alike || !code[at - 1].guard ? at - 1 : NO_SITE;
        }
    return NO_SITE;
}

// Takes the moves off one word.
static cell copied_from(const struct tracer *tracer, uint32_t *site, cell name)
{
    for (unsigned hop = 0; hop < MAX_HOPS; hop++) {
        uint32_t writer = writer_of(tracer, *site, name);
        if (instruction_at_site(tracer, writer)->op != OP_MOVE)
            break;
        const struct instruction *move = instruction_at_site(tracer, *site = writer);
        name = move->results[0].low == name ? move->sources[0].low : move->sources[0].high;
    }
    return name;
}

struct traced trace_value(const struct tracer *tracer, uint32_t site, struct operand value)
{
    struct traced traced = {value, NO_SITE, false};
    for (unsigned hop = 0; hop < MAX_HOPS; hop++) {
        traced.value.high = copied_from(tracer, &(uint32_t){site}, traced.value.high);
        traced.value.low = copied_from(tracer, &site, traced.value.low);
        traced.writer = writer_of(tracer, site, traced.value.low);
        const struct instruction *negation = instruction_at_site(tracer, traced.writer);
        if (negation->op != OP_NEGATE || (negation->type == TYPE_F64) != (traced.value.high != CELL_ZERO))
            break;
        traced = (struct traced){negation->sources[0], NO_SITE, !traced.negated};
        site = (uint32_t)(negation - tracer->kernel->code.items);
    }
    return traced;
}

struct traced trace_source(const struct tracer *tracer, uint32_t site, unsigned source)
{
    return site == NO_SITE ? (struct traced){.writer = NO_SITE}
                           : trace_value(tracer, site, instruction_at_site(tracer, site)->sources[source]);
}

bool traced_same(const struct tracer *tracer, struct traced a, struct traced b, enum type type)
{
    uint64_t first, second;
    if (kernel_constant(tracer->kernel, a.value, &first) && kernel_constant(tracer->kernel, b.value, &second))
        return format_magnitude(type, first) == format_magnitude(type, second);
    return a.value.low == b.value.low && a.value.high == b.value.high;
}

bool holds_until(const struct tracer *tracer, struct operand value, uint32_t site, uint32_t later)
{
    if (site > later || later - site > LOOK_BACK)
        return false;
    bool single = tracer->usage[value.low].writes <= 1 && tracer->usage[value.high].writes <= 1;
    for (uint32_t at = site; at < later; at++) {
        const struct instruction *between = instruction_at_site(tracer, at);
        if (instruction_writes(between, value.low) || instruction_writes(between, value.high) ||
            (!single && tracer->kernel->sites.items[at + 1].leads))
            return false;
    }
    return true;
}
