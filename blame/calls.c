#include "blame/calls.h"

#include "ieee/format.h"

void calls_watch(struct shadow *shadow)
{
    const struct kernel *kernel = shadow->kernel;
    shadow->thread_state_size = kernel->routines.count * sizeof(struct call);
    for (uint32_t site = 0; site < kernel->code.count; site++)
        shadow->watched[site] |= kernel->sites.items[site].routine != 0;
}

const struct call *call_of(const struct shadow *shadow, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    uint32_t index = shadow->kernel->sites.items[step->where.site].routine - 1;
    const struct routine *routine = &shadow->kernel->routines.items[index];
    struct call *call = (struct call *)tracked->thread_state + index;
    call->routine = routine;
    for (unsigned i = 0; i < routine->argument_count; i++) {
        struct operand_reference argument = routine->arguments[i];
        if (argument.site != step->where.site)
            continue;
        call->arguments[i] = type_truncate(routine->type, step->sources[argument.source]);
        call->tags[i] = tag_of(tracked->sources[argument.source], routine->type);
    }
    return call;
}

bool call_gives_special(const struct call *call, const struct lane_step *step, struct value *value, unsigned *unit)
{
    enum type type = call->routine->type, made = step->instruction->type;
    bool high_word = type == TYPE_F64 && type_bits(made) == 32 && !type_is_float(made);
    if (!high_word && (type_bits(made) != type_bits(type) || (type_is_float(made) && made != type)))
        return false;
    *value = (struct value){type, high_word ? step->results[0] << 32 : type_truncate(type, step->results[0])};
    *unit = unit_count(made) - 1;
    return !format_is_finite(type, value->bits);
}
