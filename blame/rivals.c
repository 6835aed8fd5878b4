#include "blame/rivals.h"

#include <math.h>
#include <stdlib.h>

bool passes_for_float(struct value value)
{
    double magnitude = fabs(number_value(value.type, value.bits));
    return magnitude == 0 || (magnitude >= 0x1p-40 && magnitude <= 0x1p40);
}

static bool loads_input(const struct instruction *instruction)
{
    return instruction->op == OP_LOAD && instruction->space <= SPACE_GLOBAL;
}

void rivals_watch(struct shadow *shadow)
{
    for (uint32_t site = 0; site < shadow->kernel->code.count; site++) {
        const struct instruction *instruction = &shadow->kernel->code.items[site];
        shadow->watched[site] |= computes_with_floats(instruction) || loads_input(instruction);
    }
}

// One pass against the code's order, with `wanted` by cell. Returns whether a cell that outlives its block was added.
static bool watch_writers(struct shadow *shadow, bool (*meets)(const struct kernel *, uint32_t), bool *wanted)
{
    const struct kernel *kernel = shadow->kernel;
    bool grew = false;
    for (uint32_t site = (uint32_t)kernel->code.count; site--;) {
        const struct instruction *instruction = &kernel->code.items[site];
        bool writes = op_facts[instruction->op].class == CLASS_MEMORY && instruction->op != OP_LOAD;
        bool is_end = meets(kernel, site) || writes || instruction->flags & FLAG_PART, feeds = is_end;
        EACH_CELL(name, instruction->results, MAX_RESULTS) {
            feeds |= name && wanted[name];
            wanted[name] &= name < kernel->first_temporary || instruction->guard;
        }
        bool computes = computes_with_floats(instruction);
        shadow->watched[site] |= meets(kernel, site) || loads_input(instruction) || (feeds && computes);
        if (!is_end && (!feeds || (computes && !converts_float(instruction))))
            continue;
        EACH_CELL(name, instruction->sources, op_facts[instruction->op].source_count) {
            grew |= !wanted[name] && name < kernel->first_temporary;
            wanted[name] = true;
        }
    }
    return grew;
}

void rivals_watch_toward(struct shadow *shadow, bool (*meets)(const struct kernel *kernel, uint32_t site))
{
    bool *wanted = allocate(shadow->kernel->cell_count, sizeof *wanted);
    while (watch_writers(shadow, meets, wanted))
        continue;
    free(wanted);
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
    } else if (computes_with_floats(instruction) && type_is_float(instruction->type) &&
               shadow->watched[step->where.site]) {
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
