// integer-fault: a division that has no answer, which stops a host program and goes unnoticed on the GPU; or an address
// that differs when its 32-bit index is computed in 64 bits.
#include "blame/experiment.h"
#include "blame/ring.h"
#include "check/kinds.h"

#include <inttypes.h>

enum { RING_VALUES = 1 << 16, MOST_SINGLE_BLOCKS = 1 << 12 };
// No index into a smaller allocation needs more than 31 bits.
static const uint64_t LARGE_ALLOCATION = UINT64_C(1) << 31;

// PTX does not say whether a 32-bit sum or product is signed, so each value is kept in both readings.
enum { AS_SIGNED, AS_UNSIGNED, READINGS };

struct unwrapped {
    uint64_t values[READINGS];
    struct occurrence wraps[READINGS]; // the first operation that wrapped
    bool in_allocation;                // it is an address, and one reading lies in its base's allocation
    unsigned reading;
    uint64_t address;
    bool high_word; // of an address in machine code; values[AS_SIGNED] is what it would be
};

struct unwrapper {
    struct shadow shadow;
    const struct launch *launch;
    struct snapshot *snapshot;
    struct ring *ring;
    struct unwrapped latest_address, found;
    struct writer access;
};

static bool builds_indices(const struct instruction *instruction)
{
    enum op op = instruction->op;
    bool integers = !type_is_float(instruction->type) && !type_is_float(instruction->source_type) &&
                    type_bits(instruction->type) >= 32 && type_bits(instruction->source_type) >= 32;
    return integers && (op == OP_ADD || op == OP_SUBTRACT || op == OP_MULTIPLY || op == OP_MULTIPLY_ADD ||
                        op == OP_MULTIPLY_WIDE || op == OP_SHIFT_LEFT || op == OP_CONVERT);
}

static uint64_t compute(enum op op, const uint64_t *operands)
{
    switch (op) {
    case OP_ADD: return operands[0] + operands[1];
    case OP_SUBTRACT: return operands[0] - operands[1];
    case OP_MULTIPLY: return operands[0] * operands[1];
    case OP_SHIFT_LEFT: return operands[0] << MIN(operands[1], 63);
    case OP_CONVERT: return operands[0];
    default: return operands[0] * operands[1] + operands[2];
    }
}

static uint64_t widened(enum type type, uint64_t bits, unsigned reading)
{
    return type_bits(type) == 64 ? bits : type_extend(reading == AS_SIGNED ? TYPE_S32 : TYPE_U32, bits);
}

// An operand that is widened to what it is in either reading has not wrapped: adding -1 carries, and does no harm.
static const struct unwrapped *operand_of(const struct unwrapper *unwrapper, const struct tracked *tracked,
                                          unsigned source)
{
    const struct instruction *instruction = tracked->step->instruction;
    const struct unwrapped *known = ring_get(unwrapper->ring, tracked->sources[source].of[0]);
    uint64_t actual = type_extend(instruction_source_type(instruction, source), tracked->step->sources[source]);
    bool harmless = known && type_bits(instruction->type) == 64 &&
                    (known->values[AS_SIGNED] == actual || known->values[AS_UNSIGNED] == actual);
    return harmless || (known && known->high_word) ? NULL : known;
}

static void check_address(struct unwrapper *unwrapper, const struct lane_step *step, struct unwrapped *value)
{
    for (unsigned source = 0; source < op_facts[step->instruction->op].source_count; source++) {
        struct allocation allocation;
        if (step->sources[source] < LARGE_ALLOCATION ||
            !snapshot_allocation(unwrapper->snapshot, step->sources[source], &allocation))
            continue;
        for (unsigned reading = 0; reading < READINGS && allocation.size >= LARGE_ALLOCATION; reading++)
            if (value->values[reading] - allocation.base < allocation.size &&
                value->values[reading] != step->results[0]) {
                value->in_allocation = true;
                value->reading = reading;
                value->address = step->results[0];
                unwrapper->latest_address = *value;
                return;
            }
    }
}

static void track_arithmetic(struct unwrapper *unwrapper, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    bool wide = type_bits(instruction->type) == 64, differs = false;
    struct unwrapped value = {0};
    for (unsigned reading = 0; reading < READINGS; reading++) {
        uint64_t operands[MAX_SOURCES] = {0};
        value.wraps[reading] = (struct occurrence){
            step->where, 0, {step->sources[0], step->sources[1], step->sources[2]}, step->results[0]};
        for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++) {
            const struct unwrapped *known = operand_of(unwrapper, tracked, i);
            enum type type = instruction_source_type(instruction, i);
            uint64_t plain = wide ? type_extend(type, step->sources[i]) : widened(type, step->sources[i], reading);
            operands[i] = known ? known->values[reading] : plain;
            value.wraps[reading] = operands[i] != plain ? known->wraps[reading] : value.wraps[reading];
        }
        value.values[reading] = compute(instruction->op, operands);
        differs |= value.values[reading] != widened(instruction->type, step->results[0], reading);
    }
    // Narrowing an index on purpose is a mask.
    differs &= wide || type_bits(instruction->source_type) == 32;
    if (differs && wide)
        check_address(unwrapper, step, &value);
    tracked->results[0] = tags_all(differs ? ring_add(unwrapper->ring, &value) : 0);
}

// The operand as it would be, and a high word that makes it differ or NULL.
static const struct unwrapped *with_high_words(const struct unwrapper *unwrapper, struct tags tags, uint64_t *bits)
{
    const struct unwrapped *found = NULL;
    for (unsigned half = 0; half < 2; half++) {
        const struct unwrapped *word = ring_get(unwrapper->ring, tags.of[half ? 2 : 0]);
        if (!word || !word->high_word)
            continue;
        *bits = (*bits & ~((uint64_t)UINT32_MAX << 32 * half)) | word->values[AS_SIGNED] << 32 * half;
        found = word;
    }
    return found;
}

// Machine code widens an index by a shift that gives its sign, and goes on with the two words apart. The low one is
// right as it is. False for a step that has nothing to do with a high one.
static bool track_high_word(struct unwrapper *unwrapper, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    const struct unwrapped *from = NULL, *index = ring_get(unwrapper->ring, tracked->sources[0].of[0]);
    uint64_t sources[MAX_SOURCES], results[MAX_RESULTS] = {0};
    memcpy(sources, step->sources, sizeof sources);
    for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++) {
        const struct unwrapped *word = with_high_words(unwrapper, tracked->sources[i], &sources[i]);
        from = word ? word : from;
    }
    if (from) {
        evaluate(instruction, 0, sources, results);
    } else if (index && instruction->op == OP_SHIFT_RIGHT && instruction->type == TYPE_S32 &&
               (uint32_t)sources[1] == 31) {
        from = index;
        results[0] = index->values[AS_SIGNED] >> 32;
    } else {
        return false;
    }
    struct unwrapped word = {.wraps = {from->wraps[AS_SIGNED]}, .high_word = true};
    tracked->results[0] = (struct tags){0};
    for (size_t half = 0; half < type_bits(instruction->type) / 32; half++) {
        word.values[AS_SIGNED] = (uint32_t)(results[0] >> 32 * half);
        if (word.values[AS_SIGNED] != (uint32_t)(step->results[0] >> 32 * half))
            tracked->results[0].of[2 * half] = tracked->results[0].of[2 * half + 1] = ring_add(unwrapper->ring, &word);
    }
    return true;
}

// The address that the access would have, if an argument points into the same large allocation.
static void check_high_word(struct unwrapper *unwrapper, struct tags tags, uint64_t actual, struct unwrapped *found)
{
    uint64_t address = actual;
    const struct unwrapped *word = with_high_words(unwrapper, tags, &address);
    struct allocation allocation;
    if (word && address != actual && may_be_address(address) &&
        snapshot_allocation(unwrapper->snapshot, address, &allocation) && allocation.size >= LARGE_ALLOCATION &&
        launch_points_into(unwrapper->launch, allocation.base, allocation.size))
        *found = (struct unwrapped){{address}, {word->wraps[AS_SIGNED]}, true, AS_SIGNED, actual, false};
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct unwrapper *unwrapper = (struct unwrapper *)shadow;
    const struct lane_step *step = tracked->step;
    enum op op = step->instruction->op;
    if (step->skipped)
        return;
    const struct unwrapped *address =
        op_facts[op].class == CLASS_MEMORY ? ring_get(unwrapper->ring, tracked->sources[0].of[0]) : NULL;
    if (address && address->in_allocation && !unwrapper->found.in_allocation) {
        unwrapper->found = *address;
        unwrapper->access = step->where;
    }
    if (op_facts[op].class == CLASS_MEMORY && !unwrapper->found.in_allocation) {
        check_high_word(unwrapper, tracked->sources[0], step->sources[0], &unwrapper->found);
        unwrapper->access = step->where;
    }
    if (shadow->kernel->machine_code && op_facts[op].class == CLASS_PURE && !op_has(op, IS_COPY) &&
        !type_is_float(step->instruction->source_type) && track_high_word(unwrapper, tracked))
        return;
    if (builds_indices(step->instruction))
        track_arithmetic(unwrapper, tracked);
    else if (op == OP_AND || op == OP_XOR || op == OP_SHIFT_RIGHT || op == OP_PERMUTE)
        tracked->results[0] = (struct tags){0};
}

static void report(struct trial *trial, const struct unwrapped *index, struct writer access)
{
    const struct occurrence *wrap = &index->wraps[index->reading];
    struct instruction shown = *instruction_at(trial, wrap->where.site);
    shown.type = shown.source_type = index->reading == AS_SIGNED ? TYPE_S32 : TYPE_U32;
    struct value result = {shown.type, type_truncate(shown.type, wrap->result)};
    const char *operation = show_operation(trial, &shown, wrap->sources);
    const struct trail *trail =
        trail_at(trial, NULL, wrap->where.site, result, "%s wrapped to %s", operation, show(trial, result));
    trail = trail_at(trial, trail, access.site, (struct value){0}, "it was used as an index");
    struct finding *finding = blame(trial, (struct cause){&integer_fault, wrap->where, trail, .capped = false},
                                    &(struct changes){.diverted = true});
    if (!finding)
        return;
    finding->message =
        lasting(trial, "a 32-bit index wrapped in %s, so the kernel touches the wrong address", operation);
    finding->gpu_remark = lasting(trial, "address 0x%" PRIx64, index->address);
    finding->reference_remark =
        lasting(trial, "address 0x%" PRIx64 ", with the index in 64 bits", index->values[index->reading]);
    set_operands(finding, &shown, wrap->sources);
    finding->fix = "compute the index in 64 bits: cast the first operand to size_t";
}

static void search_block(struct trial *trial, uint64_t block)
{
    static const char purpose[] = "the search for wrapped indices";
    const struct replay *replay = &trial->all.replay;
    struct unwrapper unwrapper = {.launch = trial->launch,
                                  .snapshot = trial->snapshot,
                                  .ring = ring_create(RING_VALUES, sizeof(struct unwrapped))};
    shadow_start(&unwrapper.shadow, trial->kernel, track);
    unwrapper.shadow.observer.steps_left = trial->budgets.index_steps;
    for (uint32_t site = 0; site < trial->kernel->code.count; site++)
        unwrapper.shadow.watched[site] =
            builds_indices(instruction_at(trial, site)) && type_bits(instruction_at(trial, site)->type) == 32;
    trial_observe_block(trial, block, &unwrapper.shadow.observer, purpose);
    // An access outside every allocation ends the replay before the tracker sees it.
    if (unwrapper.found.in_allocation)
        report(trial, &unwrapper.found, unwrapper.access);
    else if (replay->ending == ENDING_NO_MEMORY && unwrapper.latest_address.in_allocation)
        report(trial, &unwrapper.latest_address, replay->stopped_at);
    shadow_release(&unwrapper.shadow);
    ring_free(unwrapper.ring, trial, purpose);
}

static bool is_given_large_allocation(const struct trial *trial)
{
    struct allocation allocation;
    EACH_ARGUMENT(word, trial->launch)
        if (may_be_address(word) && snapshot_allocation(trial->snapshot, word, &allocation) &&
            allocation.size >= LARGE_ALLOCATION)
            return true;
    return false;
}

// The largest indices are those of the last block, or of the first in a kernel that counts down.
static void search_indices(struct trial *trial)
{
    const struct scope *all = &trial->all;
    if (!is_given_large_allocation(trial))
        return;
    uint64_t last = all->replay.ending ? all->replay.stopped_at.block
                    : all->blocks      ? all->blocks[all->count - 1]
                                       : all->count - 1;
    search_block(trial, last);
    if (last && !all->replay.ending)
        search_block(trial, 0);
    bool every = trial->budgets.every_block && trial->whole && !all->replay.ending &&
                 all->replay.cost <= trial->budgets.focus && all->count <= MOST_SINGLE_BLOCKS;
    for (uint64_t block = 1; every && block < last; block++)
        search_block(trial, block);
    if (all->count > 2 && !every)
        trial_leave_blocks(trial, "the search for wrapped indices", "covered only the first and the last block");
}

static void report_division(struct trial *trial, const struct occurrence *witness, const struct changes *changes)
{
    const struct instruction *instruction = instruction_at(trial, witness->where.site);
    struct value result = result_under(instruction, 0, witness->sources);
    const char *operation = show_operation(trial, instruction, witness->sources);
    const struct trail *trail =
        trail_at(trial, NULL, witness->where.site, result, "%s gave %s", operation, show(trial, result));
    struct finding *finding =
        blame(trial, (struct cause){&integer_fault, witness->where, trail, .capped = false}, changes);
    if (!finding)
        return;
    bool by_zero = !type_truncate(instruction->type, witness->sources[1]);
    finding->message =
        lasting(trial, "%s: %s gave %s", by_zero ? "integer division by zero" : "integer division overflows", operation,
                show(trial, result));
    finding->fault = FAULT_UNDEFINED_BEHAVIOUR;
    show_integers_as(finding, result.type);
    finding->reference = (struct value){0};
    finding->reference_remark = "no value: an x86 host stops with SIGFPE";
    set_operands(finding, instruction, witness->sources);
    finding->fix =
        by_zero ? "test the divisor for 0 first" : "test for a divisor of -1 first, or divide in a wider type";
}

static void search(struct trial *trial)
{
    investigate(trial, &(struct experiment){MEANING_OTHER_QUOTIENT, MEANING_OTHER_QUOTIENT, .report = report_division});
    search_indices(trial);
}

const struct kind integer_fault = {
    .name = "integer-fault",
    .summary = "An integer division was undefined, or an index wrapped",
    .search = search,
    .search_stray = search_indices,
};
