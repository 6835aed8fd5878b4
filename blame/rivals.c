#include "blame/rivals.h"

#include <math.h>

bool passes_for_float(struct value value)
{
    double magnitude = fabs(number_value(value.type, value.bits));
    return magnitude == 0 || (magnitude >= 0x1p-40 && magnitude <= 0x1p40);
}

void rivals_watch(struct shadow *shadow)
{
    for (uint32_t site = 0; site < shadow->kernel->code.count; site++) {
        const struct instruction *instruction = &shadow->kernel->code.items[site];
        shadow->watched[site] |=
            computes_with_floats(instruction) || (instruction->op == OP_LOAD && instruction->space <= SPACE_GLOBAL);
    }
}

void rivals_name(struct rivals *rivals, struct shadow *shadow, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    if (instruction->op == OP_LOAD && step->space == SPACE_GLOBAL) {
        for (unsigned unit = 0; unit < step->size / UNIT_BYTES; unit++)
            tracked->results[0].of[unit] =
                tracked->results[0].of[unit] ? tracked->results[0].of[unit] : ++rivals->latest;
        shadow_set_memory(shadow, tracked, tracked->results[0]);
    } else if (converts_float(instruction)) {
        tracked->results[0] = tags_all(tag_of(tracked->sources[0], instruction->source_type));
    } else if (computes_with_floats(instruction) && type_is_float(instruction->type)) {
        tracked->results[0] = tags_all(++rivals->latest);
    }
}

void *rival_named(struct rivals *rivals, tag name)
{
    struct rival **rival = (struct rival **)table_at(&rivals->by_name, name);
    if (!*rival) {
        *rival = arena_allocate(&rivals->arena, 1, rivals->size);
        (*rival)->inputs = 1;
    }
    return *rival;
}

void *group_of(void *rival)
{
    struct rival *at = rival;
    for (; at->leader; at = at->leader)
        at->leader = at->leader->leader ? at->leader->leader : at->leader;
    return at;
}

void *groups_join(void *first, void *second)
{
    struct rival *leader = group_of(first), *other = group_of(second);
    if (leader == other)
        return NULL;
    other->leader = leader;
    leader->inputs += other->inputs;
    return other;
}

void rivals_release(struct rivals *rivals)
{
    table_release(&rivals->by_name);
    arena_release(&rivals->arena);
}
