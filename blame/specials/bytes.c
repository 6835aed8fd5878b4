// NaNs and infinities in floats of one byte. Those are packed by shifts that no tag follows, so one is known by its
// bits in what the same thread stores next.
#include "blame/specials/specials.h"

static bool is_byte_float(enum type type)
{
    return type_is_float(type) && type_size(type) < UNIT_BYTES;
}

bool narrows_specials(const struct trial *trial)
{
    for (uint32_t site = 0; site < trial->kernel->code.count; site++)
        if (trial->all.replay.events[site] & EVENT_SPECIAL && is_byte_float(instruction_at(trial, site)->type))
            return true;
    return false;
}

void bytes_start(struct specials *specials)
{
    struct trial *trial = specials->trial;
    bool reads_bytes = false;
    LIST_EACH(instruction, trial->kernel->code)
        reads_bytes |= is_byte_float(instruction->source_type);
    struct handed handed = reads_bytes ? map_handed(trial->map, trial->launch, ~0U, NULL) : (struct handed){0};
    specials->handed_bytes = handed.trail && is_byte_float(handed.type) ? handed.trail : NULL;
    if (!narrows_specials(trial))
        return;
    specials->narrowed = arena_allocate(&trial->arena, MAX_THREADS, sizeof *specials->narrowed);
    for (uint32_t site = 0; site < trial->kernel->code.count; site++)
        specials->shadow.watched[site] |= instruction_at(trial, site)->op == OP_STORE;
}

void bytes_track(struct specials *specials, const struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    enum type type = step->instruction->type;
    struct special_byte *latest = &specials->narrowed[step->where.thread];
    if (step->instruction->op == OP_CONVERT && is_byte_float(type) && tag_of(tracked->results[0], type))
        *latest = (struct special_byte){
            tag_of(tracked->results[0], type), {type, type_truncate(type, step->results[0])}, step->where.block, 0};
    enum type format = specials->trial->kernel->sites.items[step->where.site].format;
    if (step->instruction->op != OP_STORE || step->space != SPACE_GLOBAL || !latest->name ||
        latest->block != step->where.block || (type_is_float(format) && !is_byte_float(format)))
        return;
    for (unsigned byte = 0; byte < step->size && specials->stored_bytes.count < specials->trial->budgets.marks;
         byte++) {
        latest->address = step->address + byte;
        if ((uint8_t)(step->stored >> 8 * byte) == latest->value.bits)
            LIST_ADD(specials->stored_bytes, *latest);
    }
}
