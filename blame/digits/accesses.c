// What the tracker takes from global memory, and what it leaves there.
#include "blame/describe.h"
#include "blame/digits/digits.h"
#include "blame/digits/steps.h"

// A kernel that reads its own output is an iteration, and each turn counts as this much depth.
enum { DEPTH_OF_A_TURN = 4 };
// An output takes some 250 bytes. After the first so many, only those without their digits are kept.
enum { ORDINARY_OUTPUTS = 1 << 18, MOST_OUTPUTS = 1 << 20 };

static struct precise taken_up(struct tracker *tracker, const struct residue *residue)
{
    struct precise value = residue->value;
    struct chain *chain = chain_of(value.earlier);
    if (residue->kernel == hash_text(tracker->trial->launch->kernel))
        value.depth = (uint8_t)MIN(value.depth + DEPTH_OF_A_TURN, UINT8_MAX);
    value.errors[VARIANT_REPAIRED] = !chain || chain != tracker->repaired_chain ? precise_error(&value)
                                     : value.rounded_to == TYPE_F32             ? value.errors[VARIANT_DOUBLE]
                                                                                : value.errors[VARIANT_FLOAT];
    if (value.source == SOURCE_FINDING)
        *table_at(&tracker->findings, (uintptr_t)chain) = (void *)value.earlier;
    return value;
}

// Loaded bytes keep their tags in memory, which tells a later store that it is an update.
void track_load(struct tracker *tracker, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    struct tags *tags = &tracked->results[0];
    if (tags->of[0] && step->size >= UNIT_BYTES)
        return;
    *tags = (struct tags){0};
    set_element_tag(&tracker->names, tags, 0, MAX(step->size, UNIT_BYTES), TAG_INPUT);
    RANGES_IN(const struct residue, residue, tracker->trial->map->residues, step->address, step->address + step->size) {
        unsigned offset = (unsigned)(residue->range.start - step->address);
        if (residue->range.start < step->address || residue->range.end > step->address + step->size ||
            type_truncate(residue->value.type, step->old >> 8 * offset) != residue->bits)
            continue;
        struct precise value = taken_up(tracker, residue);
        set_element_tag(&tracker->names, tags, offset, type_size(value.type), ring_add(tracker->names.values, &value));
    }
    if (step->size >= UNIT_BYTES)
        shadow_set_memory(&tracker->shadow, tracked, *tags);
}

static bool has_room_for(struct tracker *tracker, const struct output *output)
{
    if (tracker->outputs.count < ORDINARY_OUTPUTS || output_at(tracker, output->address))
        return true;
    bool suspect =
        output->value.source >= SOURCE_ROUNDING && is_inaccurate_by(&output->value, precise_error(&output->value), 0);
    if (suspect && tracker->outputs.count < MOST_OUTPUTS)
        return true;
    tracker->left_outputs = true;
    tracker->left_suspects |= suspect;
    if (tracker->tally && type_is_float(output->stored.type))
        tally_store(tracker->tally, &output->value, output->writer.site);
    return false;
}

static void add_output(struct tracker *tracker, const struct output *output)
{
    if (!has_room_for(tracker, output))
        return;
    void **place = table_at(&tracker->output_at, output->address);
    if (!*place) {
        LIST_ADD(tracker->outputs, *output);
        *place = (void *)tracker->outputs.count;
        return;
    }
    struct output *known = &tracker->outputs.items[(uintptr_t)*place - 1], first = *known;
    *known = *output;
    known->in_place = first.in_place && first.stored.type == output->stored.type;
    known->old_bits = first.old_bits;
    known->old_exact = first.old_exact;
}

// An integer is followed only from its conversion to the store. Its record is the float's, with the site in `call`.
static void store_integer(struct tracker *tracker, const struct lane_step *step, struct precise value)
{
    const struct instruction *conversion = instruction_at(tracker->trial, value.call);
    enum type from = value.type = conversion->source_type;
    struct value stored = result_under(conversion, 0, (uint64_t[MAX_SOURCES]){number_from(from, value.computed)}),
                 reference = result_under(conversion, 0, (uint64_t[MAX_SOURCES]){wide_round(from, value.exact)});
    if (type_size(stored.type) == step->size && stored.bits == step->stored)
        add_output(tracker, &(struct output){step->address, stored, step->where, value, .reference = reference});
}

// The type that a store's code suggests is only a guess, and a tag knows better.
static enum type type_stored(const struct tracker *tracker, const struct tracked *tracked, unsigned end)
{
    enum type format = tracker->shadow.kernel->sites.items[tracked->step->where.site].format;
    const struct precise *byte =
        value_named(&tracker->names, element_tag(&tracker->names, tracked->sources[1], end - 1, 1));
    const struct precise *top = value_named(&tracker->names, tracked->sources[1].of[(end - 1) / UNIT_BYTES]);
    if (byte || (top && type_is_float(top->type) && !top->call && top->type != TYPE_TF32))
        return byte ? byte->type : top->type;
    return type_is_float(format) ? format : top && top->type == TYPE_TF32 ? TYPE_F32 : TYPE_NONE;
}

void track_store(struct tracker *tracker, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    const struct precise *lowest = value_named(&tracker->names, tracked->sources[1].of[0]);
    if (lowest && !type_is_float(lowest->type)) {
        store_integer(tracker, step, *lowest);
        return;
    }
    for (unsigned end = step->size, size; end; end -= size) {
        enum type type = type_stored(tracker, tracked, end);
        size = type && type_size(type) <= end ? type_size(type) : 1;
        unsigned offset = end - size;
        struct output output = {step->address + offset, {type, 0}, .writer = step->where};
        struct precise old;
        if (size != type_size(type) || output.address % size)
            continue;
        output.stored.bits = type_truncate(type, step->stored >> 8 * offset);
        output.old_bits = type_truncate(type, step->old >> 8 * offset);
        if (!read_float(tracker, tracked->sources[1], offset, output.stored, 0, &output.value))
            continue;
        output.value.type = type;
        output.in_place = size > 1 && element_tag(&tracker->names, tracked->old, offset, size) &&
                          read_float(tracker, tracked->old, offset, (struct value){type, output.old_bits}, 0, &old);
        output.old_exact = output.in_place ? old.exact : output.old_exact;
        add_output(tracker, &output);
    }
}
