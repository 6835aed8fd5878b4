#include "blame/swapped_sums.h"

#include "blame/ring.h"

#include <math.h>

enum { RING_ADDS = 1 << 16 };

static const char purpose[] = "the search for sums made by compare-and-swap";

struct add {
    struct writer where;
    enum type type;
    uint64_t operands[2];
};

struct swapper {
    struct shadow shadow;
    struct arena *arena;
    struct ring *ring;
    struct table sums;
};

static bool adds_halves(const struct instruction *instruction)
{
    return (instruction->op == OP_ADD || instruction->op == OP_MULTIPLY_ADD) && type_is_float(instruction->type) &&
           type_bits(instruction->type) == 16 && !(instruction->flags & (FLAG_SATURATE | FLAG_RELU));
}

static bool swaps(const struct instruction *instruction)
{
    return instruction->op == OP_ATOMIC && instruction->mode == ATOMIC_COMPARE_SWAP &&
           instruction->space <= SPACE_GLOBAL;
}

// The assembler may write an add as a * 1 + b.
static tag note_add(struct swapper *swapper, const struct lane_step *step)
{
    enum type type = step->instruction->type;
    bool fused = step->instruction->op == OP_MULTIPLY_ADD,
         first_is_one = (uint16_t)step->sources[0] == format_one(type);
    if (fused && !first_is_one && (uint16_t)step->sources[1] != format_one(type))
        return 0;
    struct add add = {
        step->where, type, {(uint16_t)step->sources[fused && first_is_one], (uint16_t)step->sources[1 + fused]}};
    return ring_add(swapper->ring, &add);
}

static void add_to_sum(struct swapper *swapper, const struct add *add, uint64_t address, uint64_t old, uint64_t stored)
{
    if (add->operands[0] != old && add->operands[1] != old)
        return;
    struct atomic_sum **slot = (struct atomic_sum **)table_at(&swapper->sums, address), *sum = *slot;
    double start = number_value(add->type, old), term = number_value(add->type, add->operands[add->operands[0] == old]);
    if (!sum || sum->latest != old) {
        sum = *slot = sum ? sum : arena_allocate(swapper->arena, 1, sizeof *sum);
        *sum = (struct atomic_sum){address, add->type, add->where, 1, wide_from(start), fabs(start), 0};
    }
    sum->terms++;
    wide_accumulate(&sum->exact, term, 0, 0);
    sum->magnitude += fabs(term);
    sum->latest = stored;
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct swapper *swapper = (struct swapper *)shadow;
    const struct lane_step *step = tracked->step;
    if (step->skipped)
        return;
    if (adds_halves(step->instruction))
        tracked->results[0] = (struct tags){{note_add(swapper, step)}};
    bool swapped = swaps(step->instruction) && step->space == SPACE_GLOBAL &&
                   step->old == type_truncate(step->instruction->type, step->sources[1]);
    for (unsigned unit = 0; swapped && unit < step->size / UNIT_BYTES; unit++) {
        const struct add *add = ring_get(swapper->ring, tracked->sources[2].of[unit]);
        if (add)
            add_to_sum(swapper, add, step->address + (uint64_t)unit * UNIT_BYTES, (uint16_t)(step->old >> 16 * unit),
                       (uint16_t)(step->stored >> 16 * unit));
    }
    tracked->stored = (struct tags){0};
}

struct table find_swapped_sums(struct trial *trial)
{
    bool adds = false, has_swap = false;
    LIST_EACH(instruction, trial->kernel->code) {
        adds |= adds_halves(instruction);
        has_swap |= swaps(instruction);
    }
    struct swapper swapper = {.arena = &trial->arena};
    if (!adds || !has_swap || !trial->all.replay.used_atomics)
        return swapper.sums;
    if (!trial->whole || trial->all.replay.cost > trial->budgets.fragile_sum_steps) {
        trial_leave_blocks(trial, purpose, "was left out");
        return swapper.sums;
    }
    swapper.ring = ring_create(RING_ADDS, sizeof(struct add));
    shadow_start(&swapper.shadow, trial->kernel, track);
    for (uint32_t site = 0; site < trial->kernel->code.count; site++)
        swapper.shadow.watched[site] = adds_halves(instruction_at(trial, site));
    if (trial_observe(trial, &trial->all, &swapper.shadow.observer, purpose).ending)
        table_release(&swapper.sums);
    shadow_release(&swapper.shadow);
    ring_free(swapper.ring, trial, purpose);
    return swapper.sums;
}
