// The loop that runs a vector operation over a block's active lanes.
#pragma once
#include "replay/simd/vector.h"

// A file of float operations defines this first, and gets a second loop for instructions with .ftz.
#ifndef MAY_FLUSH
#define MAY_FLUSH false
#endif

// The cells that an operation uses: a bit for the low and the high cell of each source, and one for a 64-bit result.
// SCRATCH is the block's scratch cell, which the handler has filled.
enum shape { A = 1, A64 = 3, B = 4, B64 = 12, C = 16, C64 = 48, SCRATCH = 64, WIDE = 128, PASSES_INFINITY = 256 };
enum { SCRATCH_INPUT = 6, SOURCE_CELLS };

// What an operation may know of its instruction: a copy, so that the compiler sees that stores leave it alone.
struct variant {
    enum type type, source_type;
    enum rounding rounding;
    unsigned mode;
    bool flush;
    // With PASSES_INFINITY: an infinite operand raises only EVENT_SPECIAL, and that has been recorded.
    bool infinity_noted;
};

// in[] is a.low, a.high, b.low and so on. Returns the lanes that evaluate() has to redo: every lane that could
// raise an event, and any other that the shortcut does not cover.
typedef lane_set vector_operation(const struct variant *variant, const words in[SOURCE_CELLS], words out[2]);

// The vectors that one turn of a loop takes.
enum { TURN = WIDTH == 8 ? 4 : 2 };
static const uint32_t EVERY_TURN_LANE = UINT32_MAX >> (WARP_SIZE - TURN * WIDTH);

struct cursor {
    const uint32_t *lanes;
    size_t step; // all ones; or 0 for a uniform cell, which then has TURN vectors
};

INLINE struct cursor cursor_of(struct block *block, cell name)
{
    uint32_t *lanes = cell_lanes(block, name);
    if (block->forms[name] & FORM_LANES)
        return (struct cursor){lanes, SIZE_MAX};
    if (cell_is_uniform(block, name)) {
        words value = broadcast(block->ramps[name][RAMP_FIRST]);
        for (size_t i = 0; i < TURN; i++)
            ((words *)lanes)[i] = value;
        return (struct cursor){lanes, 0};
    }
    SIMD_NAME(fill_lanes)(block, name);
    return (struct cursor){lanes, SIZE_MAX};
}

INLINE words cursor_read(struct cursor cursor, size_t lane)
{
    return *(const words *)(cursor.lanes + (lane & cursor.step));
}

INLINE uint32_t active_at(const struct block *block, uint32_t lane)
{
    return block->active[lane / WARP_SIZE] >> lane % WARP_SIZE & EVERY_LANE;
}

// Whether the lanes that are not active have no use for the results' old values.
INLINE bool may_clobber(const struct block *block, const struct instruction *instruction)
{
    return block->all_active || instruction->flags & FLAG_TEMPORARY;
}

INLINE cell source_cell(const struct block *block, const struct instruction *instruction, unsigned index)
{
    return index == SCRATCH_INPUT ? block->plan->kernel->cell_count
           : index % 2            ? instruction->sources[index / 2].high
                                  : instruction->sources[index / 2].low;
}

#define EACH_SOURCE(i, shape) _Pragma("GCC unroll 7") for (unsigned i = 0; i < SOURCE_CELLS; i++) if ((shape) >> i & 1)

// Call it before taking cursors. `shape` names the sources that are read.
INLINE uint32_t *prepare_result(struct block *block, const struct instruction *instruction, unsigned shape, cell name)
{
    if (!(block->forms[name] & FORM_LANES)) {
        bool needed = !may_clobber(block, instruction);
        EACH_SOURCE(i, shape) needed |= source_cell(block, instruction, i) == name;
        if (needed)
            SIMD_NAME(fill_lanes)(block, name);
    }
    block->forms[name] = FORM_LANES;
    return cell_lanes(block, name);
}

// The forms that all these sources have.
INLINE unsigned shared_forms(const struct block *block, const struct instruction *instruction, unsigned shape)
{
    unsigned forms = UINT8_MAX;
    EACH_SOURCE(i, shape) forms &= block->forms[source_cell(block, instruction, i)];
    return forms;
}

INLINE struct variant variant_of(const struct block *block, const struct instruction *instruction, unsigned shape)
{
    bool noted = shape & PASSES_INFINITY && block->worker->part.events[block->site] & EVENT_SPECIAL &&
                 (block->events & EVENT_SPECIAL || block->plan->kernel->sites.items[block->site].routine);
    return (struct variant){instruction->type, instruction->source_type,        instruction->rounding,
                            instruction->mode, instruction->flags & FLAG_FLUSH, noted};
}

INLINE bool run_uniform(struct block *block, const struct instruction *instruction, unsigned shape,
                        vector_operation *operation)
{
    if (!(shared_forms(block, instruction, shape) & FORM_UNIFORM) || !may_clobber(block, instruction))
        return false;
    words in[SOURCE_CELLS], out[2];
    EACH_SOURCE(i, shape) in[i] = broadcast(block->ramps[source_cell(block, instruction, i)][RAMP_FIRST]);
    struct variant variant = variant_of(block, instruction, shape);
    if (mask_of(operation(&variant, in, out)))
        return false;
    cell_set_uniform(block, instruction->results[0].low, out[0][0]);
    if (shape & WIDE)
        cell_set_uniform(block, instruction->results[0].high, out[1][0]);
    return true;
}

// From `lane` on, with masks and with lanes to redo. The results have been prepared.
INLINE void run_masked(struct block *block, const struct instruction *instruction, unsigned shape,
                       vector_operation *operation, uint32_t lane)
{
    uint32_t *low = cell_lanes(block, instruction->results[0].low),
             *high = cell_lanes(block, instruction->results[0].high);
    struct cursor cursors[SOURCE_CELLS];
    EACH_SOURCE(i, shape) cursors[i] = cursor_of(block, source_cell(block, instruction, i));
    struct variant variant = variant_of(block, instruction, shape);
    for (uint32_t end = block->end_warp * WARP_SIZE; lane < end; lane += WIDTH) {
        words in[SOURCE_CELLS], out[2];
        EACH_SOURCE(i, shape) in[i] = cursor_read(cursors[i], lane);
        uint32_t active = active_at(block, lane), redo = mask_of(operation(&variant, in, out)) & active;
        if (shape & PASSES_INFINITY && redo && !variant.infinity_noted) {
            step_some(block, instruction, lane, redo & -redo);
            active ^= redo & -redo;
            variant = variant_of(block, instruction, shape);
            redo = mask_of(operation(&variant, in, out)) & active;
        }
        store_masked(low + lane, out[0], active & ~redo);
        if (shape & WIDE)
            store_masked(high + lane, out[1], active & ~redo);
        if (__builtin_expect(redo, 0))
            step_some(block, instruction, lane, redo);
    }
}

INLINE void store_turn(uint32_t *lanes, words out[TURN][2], unsigned half, uint32_t active)
{
    if (active == EVERY_TURN_LANE)
        for (size_t i = 0; i < TURN; i++)
            ((words *)lanes)[i] = out[i][half];
    else
        for (size_t i = 0; i < TURN; i++)
            store_masked(lanes + i * WIDTH, out[i][half], active >> i * WIDTH);
}

// TURN whole vectors at a time, for as long as no lane needs redoing. Returns the first lane that is left.
INLINE uint32_t run_whole(struct block *block, const struct instruction *instruction, unsigned shape,
                          vector_operation *operation, bool flush, bool clobbers)
{
    uint32_t *low = prepare_result(block, instruction, shape, instruction->results[0].low);
    uint32_t *high = shape & WIDE ? prepare_result(block, instruction, shape, instruction->results[0].high) : NULL;
    size_t lane = (size_t)block->first_warp * WARP_SIZE, end = (size_t)block->end_warp * WARP_SIZE;
    struct cursor cursors[SOURCE_CELLS];
    EACH_SOURCE(i, shape) cursors[i] = cursor_of(block, source_cell(block, instruction, i));
    struct variant variant = variant_of(block, instruction, shape);
    variant.flush = flush;
    for (; lane < end; lane += TURN * (size_t)WIDTH) {
        uint32_t active =
            clobbers ? EVERY_TURN_LANE : block->active[lane / WARP_SIZE] >> lane % WARP_SIZE & EVERY_TURN_LANE;
        if (!active)
            continue;
        words out[TURN][2];
        lane_set redo = NOWHERE;
#pragma GCC unroll 4
        for (size_t k = 0; k < TURN; k++) {
            words in[SOURCE_CELLS];
            EACH_SOURCE(i, shape) in[i] = ((const words *)(cursors[i].lanes + (lane & cursors[i].step)))[k];
            redo |= operation(&variant, in, out[k]);
        }
        if (__builtin_expect(mask_of(redo), 0))
            break;
        store_turn(low + lane, out, 0, active);
        if (shape & WIDE)
            store_turn(high + lane, out, 1, active);
    }
    return (uint32_t)lane;
}

#define LOOP(name, kind, shape, clobbers) \
    APART void name##_##kind(struct block *block, const struct instruction *instruction) \
    { \
        uint32_t lane = MAY_FLUSH && instruction->flags & FLAG_FLUSH \
                            ? run_whole(block, instruction, shape, name##_vectors, true, clobbers) \
                            : run_whole(block, instruction, shape, name##_vectors, false, clobbers); \
        if (lane < block->end_warp * WARP_SIZE) \
            name##_masked(block, instruction, lane); \
    }

// Defines the handler `name` around the vector operation whose body follows.
#define HANDLER(name, shape) \
    INLINE vector_operation name##_vectors; \
    APART void name##_masked(struct block *block, const struct instruction *instruction, uint32_t lane) \
    { \
        run_masked(block, instruction, shape, name##_vectors, lane); \
    } \
    LOOP(name, whole, shape, true) \
    LOOP(name, sparse, shape, false) \
    static void name(struct block *block, const struct instruction *instruction) \
    { \
        if (!run_uniform(block, instruction, shape, name##_vectors)) \
            (block->dense || may_clobber(block, instruction) ? name##_whole : name##_sparse)(block, instruction); \
    } \
    INLINE lane_set name##_vectors(__attribute__((unused)) const struct variant *variant, \
                                   const words in[SOURCE_CELLS], words out[2])

// Whether the first result is there, is exactly as wide as its type, and is the only one.
static inline bool has_plain_result(const struct instruction *instruction)
{
    return instruction->results[0].low && !instruction->results[1].low &&
           !instruction->results[0].high == (type_bits(instruction->type) < 64);
}

// 1 where the relation between two ordered operands is in the comparison's set.
INLINE words in_relation(const struct variant *variant, integers less, integers equal)
{
    unsigned set = variant->mode;
    return choose(less, broadcast(set & 1), choose(equal, broadcast(set >> 1 & 1), broadcast(set >> 2 & 1)));
}

// Whether a ramp rises by PER_X from every lane to the next, across the block's rows too.
INLINE bool is_one_row(const struct plan *plan, ramp value)
{
    const uint32_t *size = plan->block_size;
    return size[0] == plan->threads || (size[2] == 1 && value[RAMP_PER_Y] == (uint64_t)value[RAMP_PER_X] * size[0]);
}
