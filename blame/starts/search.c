// Finds the starting values that beat an input and then left the reduction.
#include "blame/starts/starts.h"
#include "ieee/format.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Values are matched by their top 16 bits, since an instruction that only moves one does not say what type it has.
typedef uint64_t value_set[(UINT16_MAX + 1) / 64];

struct search {
    struct start_tracker tracker;
    struct table candidates; // of struct suspect
    value_set left, tested;
    uint8_t *exits;
    bool reduces, lacked_room;
    bool met_integers; // an integer min or max took in bits that pass for no float
    const struct trail *stored_by;
};

static unsigned top_of(enum type type, uint64_t bits)
{
    return bits >> 16 * (unit_count(type) - 1) & UINT16_MAX;
}

static void set_add(uint64_t *set, enum type type, uint64_t bits)
{
    set[top_of(type, bits) / 64] |= UINT64_C(1) << top_of(type, bits) % 64;
}

static bool set_has(const uint64_t *set, struct value value)
{
    return set[top_of(value.type, value.bits) / 64] >> top_of(value.type, value.bits) % 64 & 1;
}

// Plain bits where the kernel treats them as a float; else the rearrangement that suits the integer type.
static enum encoding encoding_at(const struct kernel *kernel, const struct lane_step *step, uint64_t start)
{
    enum type type = step->instruction->type;
    enum encoding other = type_facts[type].is_signed ? ENCODING_SIGNED : ENCODING_UNSIGNED;
    struct value plain = decoded(type, start, ENCODING_PLAIN), rearranged = decoded(type, start, other);
    if (type_is_float(kernel->sites.items[step->where.site].format) || !is_sentinel(rearranged))
        return ENCODING_PLAIN;
    return is_sentinel(plain) &&
                   format_magnitude(plain.type, plain.bits) > format_magnitude(plain.type, rearranged.bits)
               ? ENCODING_PLAIN
               : other;
}

static void add_candidate(struct search *search, const struct tracked *tracked, struct meeting meeting, unsigned side)
{
    const struct lane_step *step = tracked->step;
    const struct kernel *kernel = search->tracker.shadow.kernel;
    bool integers = !type_is_float(step->instruction->source_type) && !type_is_float(step->instruction->type);
    enum encoding encoding = integers ? encoding_at(kernel, step, meeting.bits[side]) : ENCODING_PLAIN;
    struct value value =
        decoded(integers ? step->instruction->type : meeting.values[side].type, meeting.bits[side], encoding);
    double start = number_value(value.type, value.bits),
           input = number_value(
               value.type,
               decoded(integers ? step->instruction->type : value.type, meeting.bits[1 - side], encoding).bits);
    bool guessed = integers && !type_is_float(kernel->sites.items[step->where.site].format) && !is_sentinel(value);
    if (!isfinite(start) || !islessgreater(start, input) ||
        (guessed && (start != 0 || step->instruction->op != OP_ATOMIC || search->met_integers)))
        return;
    bool lowest = start < input;
    uint64_t key = hash_pair(value.bits, 2U * value.type + lowest);
    if (step->instruction->op == OP_ATOMIC) {
        set_add(search->left, value.type, value.bits);
        search->exits[step->where.site] |= 2;
    }
    struct suspect *suspect = table_get(&search->candidates, key);
    bool fits = search->candidates.entries.count < search->tracker.trial->budgets.start_values || is_sentinel(value);
    search->lacked_room |= !suspect && !fits;
    if (!suspect && fits) {
        suspect = *table_at(&search->candidates, key) =
            arena_allocate(&search->tracker.trial->arena, 1, sizeof *suspect);
        *suspect = (struct suspect){{.value = value, .lowest = lowest},
                                    meeting.tags[side],
                                    0,
                                    fabs(start) > 1 && (start > 0) == lowest && is_sentinel(value),
                                    guessed};
    }
    if (suspect && integers)
        suspect->start = (struct start){value, lowest, true, (uint8_t)encoding};
    if (suspect && meeting.tags[side] & START_IN_MEMORY)
        suspect->address = search->tracker.addresses[meeting.tags[side] & START_SITE];
}

// A program that asks whether the result is still the starting value knows that it can be.
static void note_test(struct search *search, const struct instruction *compare, const struct meeting *meeting)
{
    const struct kernel *kernel = search->tracker.shadow.kernel;
    bool asks = compare->flags & FLAG_EXPLICIT_TEST && compare->sources[0].low != compare->sources[1].low;
    for (unsigned i = 0; i < 2; i++)
        asks |= meeting->tags[i] & START_WON && is_constant(kernel, compare->sources[1 - i]);
    if (asks && meeting->tags[0] & meeting->tags[1] & START && meeting->bits[0] == meeting->bits[1])
        set_add(search->tested, compare->source_type, meeting->bits[0]);
}

static void meet(struct search *search, struct tracked *tracked)
{
    const struct instruction *instruction = tracked->step->instruction;
    struct meeting meeting = meeting_of(tracked, ENCODING_PLAIN);
    bool compares = instruction->op == OP_COMPARE;
    if ((instruction->op == OP_ATOMIC || instruction->op == OP_REDUCE) && !type_is_float(instruction->type))
        search->met_integers |= !passes_for_float(meeting.values[1]);
    unsigned side = compares ? !(meeting.tags[0] & START) : meeting_winner(tracked, &meeting);
    if (meeting.tags[side] & START && !(meeting.tags[1 - side] & START)) {
        add_candidate(search, tracked, meeting, side);
        meeting.tags[side] |= START_WON;
    }
    if (!compares)
        meeting_choose(tracked, &meeting, side);
    else if (!is_constant(search->tracker.shadow.kernel, instruction->sources[side]))
        shadow_set_operand(tracked, instruction->sources[side], tags_all(meeting.tags[side]));
}

// What a reducing kernel stores is a partial result, and its mark has a reference.
static void mark_stored(struct search *search, const struct lane_step *step)
{
    struct trial *trial = search->tracker.trial;
    enum type format = trial->kernel->sites.items[step->where.site].format;
    struct value value =
        decoded(type_size(format) == step->size ? format : step->instruction->type, step->stored, ENCODING_PLAIN);
    if (step->size != type_size(value.type) || !is_sentinel(value))
        return;
    search->lacked_room |= trial->starts.count >= trial->budgets.stored_starts;
    if (trial->starts.count >= trial->budgets.stored_starts)
        return;
    if (!search->stored_by || search->stored_by->step.value.bits != value.bits)
        search->stored_by =
            trail_at(trial, NULL, step->where.site, value, "%s was stored as a constant", show(trial, value));
    marks_add(
        &trial->starts, step->address,
        (struct mark){{0}, value, search->reduces ? value : (struct value){0}, false, .trail = search->stored_by});
    trial->blamed = true;
}

static void note_exits(struct search *search, const struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    enum type type = op_facts[instruction->op].class == CLASS_MEMORY ? instruction->type : instruction->source_type;
    for (unsigned i = 0, leaving = sources_leaving(step); i < MAX_SOURCES; i++) {
        tag name = tag_of(tracked->sources[i], type);
        if (!(leaving >> i & 1) || !(name & START))
            continue;
        if (instruction->op == OP_STORE && !(name & (START_WON | START_IN_MEMORY)))
            mark_stored(search, step);
        if (is_constant(search->tracker.shadow.kernel, instruction->sources[i]) && instruction->op != OP_STORE)
            continue;
        set_add(search->left, type, step->sources[i]);
        search->exits[step->where.site] |= (uint8_t)(1U << i);
    }
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct search *search = (struct search *)shadow;
    const struct lane_step *step = tracked->step;
    if (step->skipped)
        return;
    starts_tag(&search->tracker, tracked);
    if (step->instruction->op == OP_COMPARE && type_is_float(step->instruction->source_type)) {
        struct meeting meeting = meeting_of(tracked, ENCODING_PLAIN);
        note_test(search, step->instruction, &meeting);
    }
    if (is_meeting(shadow->kernel, step->where.site))
        meet(search, tracked);
    else
        note_exits(search, tracked);
}

static void add_sentinel(struct value value, struct value *sentinels, unsigned room, unsigned *count)
{
    for (unsigned i = 0; i < *count; i++)
        if (sentinels[i].bits == value.bits)
            return;
    if (*count < room && is_sentinel(value))
        sentinels[(*count)++] = value;
}

unsigned find_sentinels(const struct kernel *kernel, const struct launch *launch, struct value *sentinels,
                        unsigned room)
{
    unsigned count = 0;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        enum type type = instruction->op == OP_COMPARE ? instruction->source_type : instruction->type;
        uint64_t bits = 0, offset;
        if (type_bits(type) < 32 || in_routine(kernel, site) ||
            (op_facts[instruction->op].class == CLASS_PURE && !op_has(instruction->op, IS_COPY) &&
             !is_meeting(kernel, site)))
            continue;
        if (instruction->op == OP_LOAD && instruction->space == SPACE_PARAMETER &&
            kernel_constant(kernel, instruction->sources[0], &offset)) {
            offset += (uint64_t)instruction->immediate;
            if (offset < launch->parameters_size && type_size(type) <= launch->parameters_size - offset)
                memcpy(&bits, launch->parameters + offset, type_size(type));
        }
        for (unsigned i = 0; i <= 2; i++)
            if (i == 0 || kernel_constant(kernel, instruction->sources[i - 1], &bits))
                add_sentinel(decoded(type, bits, ENCODING_PLAIN), sentinels, room, &count);
    }
    return count;
}

struct suspects find_suspects(struct trial *trial, const struct scope *scope)
{
    struct search *search = allocate(1, sizeof *search);
    struct suspects suspects = {.exits = search->exits = arena_allocate(&trial->arena, trial->kernel->code.count, 1)};
    starts_begin(&search->tracker, trial, scope, track);
    search->reduces = has_meetings(trial->kernel);
    trial_observe(trial, scope, &search->tracker.shadow.observer, "the search for reductions");
    if (search->lacked_room)
        trial_limit(trial, "the search for reductions had no room for every starting value");
    for (unsigned sentinels = 2; sentinels-- > 0;)
        TABLE_EACH(entry, search->candidates) {
            const struct suspect *suspect = entry->value;
            struct value value = suspect->start.value;
            if (is_sentinel(value) != sentinels || set_has(search->tested, value) ||
                (suspect->guessed && search->met_integers) || (!suspect->natural && !set_has(search->left, value)))
                continue;
            if (suspects.count < MAX_SUSPECTS)
                suspects.items[suspects.count++] = *suspect;
            else
                trial_limit(trial, "only %d starting values of reductions were tried", MAX_SUSPECTS);
        }
    shadow_release(&search->tracker.shadow);
    table_release(&search->candidates);
    free(search);
    return suspects;
}
