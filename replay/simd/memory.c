// SIMD shortcuts for loads, stores and integer atomics. Neighbouring lanes usually touch neighbouring words.
#include "replay/simd/vector_loop.h"

// Where one vector of lanes goes: offsets from a base in one page, or in shared memory or the arguments.
struct span {
    uint8_t *base; // NULL when the lanes have to go one by one
    struct page *page;
    words offsets;
    uint32_t first; // the offset of the first active lane
    bool local;
};

// What stays the same for all lanes of an instruction.
struct accessor {
    struct cursor low, high;
    uint64_t immediate;
    enum space space;
};

INLINE struct accessor accessor_of(struct block *block, const struct instruction *instruction)
{
    return (struct accessor){cursor_of(block, instruction->sources[0].low),
                             cursor_of(block, instruction->sources[0].high), (uint64_t)instruction->immediate,
                             instruction->space};
}

INLINE struct span span_of(struct block *block, const struct accessor *accessor, uint32_t lane, uint32_t active,
                           unsigned size, bool writes)
{
    uint32_t leader = lane + (uint32_t)__builtin_ctz(active), low = accessor->low.lanes[leader & accessor->low.step];
    words lows = cursor_read(accessor->low, lane);
    struct span span = {.offsets = lows + (uint32_t)accessor->immediate, .first = low + (uint32_t)accessor->immediate};
    enum space space = accessor->space;
    uint32_t limit;
    if (space <= SPACE_GLOBAL) {
        uint32_t high = accessor->high.lanes[leader & accessor->high.step];
        // Lanes that agree in the top bit of the low word also agree in the carry, once they land in one page.
        if (mask_unequal((cursor_read(accessor->high, lane) ^ high) | ((lows ^ low) & 1U << 31), broadcast(0)) & active)
            return span;
        uint64_t address = ((uint64_t)high << 32 | low) + accessor->immediate;
        space = space == SPACE_GLOBAL || address >> 32 < WINDOW_SHARED ? SPACE_GLOBAL
                : address >> 32 == WINDOW_SHARED                       ? SPACE_SHARED
                : address >> 32 == WINDOW_LOCAL                        ? SPACE_LOCAL
                                                                       : SPACE_GENERIC;
        if (space == SPACE_GLOBAL) {
            span.offsets -= (uint32_t)page_of(address);
            span.first = offset_in_page(address);
            const struct translation *page = mask_unequal(span.offsets & ~(PAGE_BYTES - size), broadcast(0)) & active
                                                 ? NULL
                                                 : translate(block, address, leader, writes);
            span.base = page ? (uint8_t *)page->bytes : NULL;
            span.page = page ? page->own : NULL;
            return span;
        }
    }
    if (space == SPACE_SHARED) {
        span.base = block->shared;
        span.offsets -= block->shared_origin;
        span.first -= block->shared_origin;
        limit = block->plan->shared_size;
    } else if (space == SPACE_PARAMETER && !writes) {
        span.base = (uint8_t *)block->plan->request->launch->parameters;
        limit = (uint32_t)block->plan->request->launch->parameters_size;
    } else {
        span.local = space == SPACE_LOCAL && size >= 4 && span.first % size == 0 &&
                     span.first + (uint64_t)size <= 4 * (uint64_t)block->local_words &&
                     !(mask_unequal(span.offsets, broadcast(span.first)) & active);
        return span;
    }
    if (limit < size || mask_of(where_above(span.offsets, broadcast(limit - size)) |
                                where_unequal(span.offsets & (size - 1), broadcast(0))) &
                            active)
        span.base = NULL;
    return span;
}

INLINE bool is_contiguous(const struct span *span, uint32_t active, unsigned size)
{
    return active == EVERY_LANE && !mask_unequal(span->offsets, lane_numbers() * size + span->first);
}

INLINE uint32_t *local_row(const struct block *block, const struct span *span, uint32_t lane, unsigned word)
{
    return block->local + (size_t)(span->first / 4 + word) * block->stride + lane;
}

INLINE void load_one(const uint8_t *bytes, unsigned size, uint32_t *low, uint32_t *high)
{
    *low = 0;
    memcpy(low, bytes, MIN(size, 4));
    if (size == 8)
        memcpy(high, bytes + 4, 4);
}

INLINE void load_span(const struct span *span, uint32_t active, unsigned size, words out[2])
{
    _Alignas(64) uint32_t low[WIDTH], high[WIDTH], offsets[WIDTH];
    const uint8_t *first = span->base + span->first;
    if (is_contiguous(span, active, size)) {
        if (size == 4) {
            memcpy(&out[0], first, sizeof out[0]);
            return;
        }
        for (size_t i = 0; i < WIDTH; i++)
            load_one(first + i * size, size, &low[i], &high[i]);
    } else if (!(mask_unequal(span->offsets, broadcast(span->first)) & active)) {
        load_one(first, size, low, high);
        out[0] = broadcast(low[0]);
        out[1] = broadcast(size == 8 ? high[0] : 0);
        return;
    } else {
        *(words *)offsets = broadcast(span->first);
        store_masked(offsets, span->offsets, active);
        for (unsigned i = 0; i < WIDTH; i++)
            load_one(span->base + offsets[i], size, &low[i], &high[i]);
    }
    out[0] = *(words *)low;
    if (size == 8)
        out[1] = *(words *)high;
}

INLINE uint64_t lane_address(const struct accessor *accessor, uint32_t lane)
{
    return ((uint64_t)accessor->high.lanes[lane & accessor->high.step] << 32 |
            accessor->low.lanes[lane & accessor->low.step]) +
           accessor->immediate;
}

// Global accesses whose lanes lie in several pages.
INLINE uint8_t *locate_lane(struct block *block, const struct accessor *accessor, uint32_t lane, unsigned size,
                            bool writes)
{
    uint64_t address = lane_address(accessor, lane);
    if (accessor->space > SPACE_GLOBAL || address >> 32 >= WINDOW_SHARED || address % size)
        return NULL;
    const struct translation *page = translate(block, address, lane, writes);
    if (page && writes)
        page_mark(page->own, offset_in_page(address), size);
    return page ? (uint8_t *)page->bytes + offset_in_page(address) : NULL;
}

INLINE words extend_loaded(words value, unsigned size, bool is_signed)
{
    return is_signed && size < 4 ? (words)((integers)(value << (32 - 8 * size)) >> (32 - 8 * size)) : value;
}

INLINE void load_lanes(struct block *block, const struct instruction *instruction, unsigned size, bool is_signed,
                       enum space space)
{
    uint32_t *low = prepare_result(block, instruction, A64, instruction->results[0].low);
    uint32_t *high = size == 8 ? prepare_result(block, instruction, A64, instruction->results[0].high) : NULL;
    struct accessor accessor = accessor_of(block, instruction);
    accessor.space = space == SPACE_GENERIC ? accessor.space : space;
    words out[2] = {{0}, {0}};
    for (uint32_t lane = block->first_warp * WARP_SIZE, end = block->end_warp * WARP_SIZE; lane < end; lane += WIDTH) {
        uint32_t active = active_at(block, lane), redo = 0;
        if (!active)
            continue;
        struct span span = span_of(block, &accessor, lane, active, size, false);
        if (span.base) {
            load_span(&span, active, size, out);
        } else if (span.local) {
            for (unsigned word = 0; word < size / 4; word++)
                out[word] = *(words *)local_row(block, &span, lane, word);
        } else {
            _Alignas(64) uint32_t lows[WIDTH] = {0}, highs[WIDTH] = {0};
            EACH_BIT(bit, active) {
                const uint8_t *bytes = locate_lane(block, &accessor, lane + bit, size, false);
                if (bytes)
                    load_one(bytes, size, &lows[bit], &highs[bit]);
                redo |= (uint32_t)!bytes << bit;
            }
            out[0] = *(words *)lows;
            out[1] = *(words *)highs;
        }
        store_masked(low + lane, extend_loaded(out[0], size, is_signed), active & ~redo);
        if (size == 8)
            store_masked(high + lane, out[1], active & ~redo);
        if (redo)
            step_some(block, instruction, lane, redo);
    }
}

INLINE void store_one(uint8_t *bytes, unsigned size, const uint32_t *low, const uint32_t *high)
{
    memcpy(bytes, low, MIN(size, 4));
    if (size == 8)
        memcpy(bytes + 4, high, 4);
}

INLINE void store_lanes(struct block *block, const struct instruction *instruction, unsigned size, enum space space)
{
    struct accessor accessor = accessor_of(block, instruction);
    accessor.space = space == SPACE_GENERIC ? accessor.space : space;
    struct cursor lows = cursor_of(block, instruction->sources[1].low),
                  highs = cursor_of(block, instruction->sources[1].high);
    for (uint32_t lane = block->first_warp * WARP_SIZE, end = block->end_warp * WARP_SIZE; lane < end; lane += WIDTH) {
        uint32_t active = active_at(block, lane);
        if (!active)
            continue;
        const uint32_t *restrict low = lows.lanes + (lane & lows.step), *restrict high =
                                                                            highs.lanes + (lane & highs.step);
        struct span span = span_of(block, &accessor, lane, active, size, true);
        if (span.local) {
            for (unsigned word = 0; word < size / 4; word++)
                store_masked(local_row(block, &span, lane, word), *(const words *)(word ? high : low), active);
        } else if (span.base && is_contiguous(&span, active, size)) {
            if (size == 4)
                memcpy(span.base + span.first, low, sizeof(words));
            for (size_t i = 0; size != 4 && i < WIDTH; i++)
                store_one(span.base + span.first + i * size, size, &low[i], &high[i]);
            for (unsigned done = 0; span.page && done < WIDTH * size; done += 64)
                page_mark(span.page, span.first + done, MIN(WIDTH * size, 64));
        } else {
            EACH_BIT(bit, active) {
                uint8_t *bytes =
                    span.base ? span.base + span.offsets[bit] : locate_lane(block, &accessor, lane + bit, size, true);
                if (span.page)
                    page_mark(span.page, span.offsets[bit], size);
                if (bytes)
                    store_one(bytes, size, &low[bit], &high[bit]);
                else
                    step_some(block, instruction, lane + bit, 1);
            }
        }
    }
}

#define LOAD(name, size, is_signed, space) \
    static void name(struct block *block, const struct instruction *instruction) \
    { \
        load_lanes(block, instruction, size, is_signed, space); \
    }
#define STORE(name, size, space) \
    static void name(struct block *block, const struct instruction *instruction) \
    { \
        store_lanes(block, instruction, size, space); \
    }

// SPACE_GENERIC stands for "as the instruction says".
LOAD(load_u8, 1, false, SPACE_GENERIC)
LOAD(load_s8, 1, true, SPACE_GENERIC)
LOAD(load_u16, 2, false, SPACE_GENERIC)
LOAD(load_s16, 2, true, SPACE_GENERIC)
LOAD(load_32, 4, false, SPACE_GENERIC)
LOAD(load_global_32, 4, false, SPACE_GLOBAL)
LOAD(load_shared_32, 4, false, SPACE_SHARED)
LOAD(load_64, 8, false, SPACE_GENERIC)
STORE(store_8, 1, SPACE_GENERIC)
STORE(store_16, 2, SPACE_GENERIC)
STORE(store_32, 4, SPACE_GENERIC)
STORE(store_global_32, 4, SPACE_GLOBAL)
STORE(store_shared_32, 4, SPACE_SHARED)
STORE(store_64, 8, SPACE_GENERIC)

static void count_in_shared(struct block *block, const struct instruction *instruction)
{
    struct accessor accessor = accessor_of(block, instruction);
    accessor.space = SPACE_SHARED;
    struct cursor terms = cursor_of(block, instruction->sources[1].low);
    for (uint32_t lane = block->first_warp * WARP_SIZE, end = block->end_warp * WARP_SIZE; lane < end; lane += WIDTH) {
        uint32_t active = active_at(block, lane);
        if (!active)
            continue;
        struct span span = span_of(block, &accessor, lane, active, 4, true);
        const uint32_t *offsets = accessor.low.lanes + (lane & accessor.low.step),
                       *term = terms.lanes + (lane & terms.step);
        if (!span.base)
            step_some(block, instruction, lane, active);
        else if (active == EVERY_LANE && !terms.step)
            for (uint32_t i = 0, constant = *term, offset = (uint32_t)accessor.immediate; i < WIDTH; i++)
                *(uint32_t *)(span.base + (offsets[i] + offset)) += constant;
        else
            EACH_BIT(bit, active)
                *(uint32_t *)(span.base + (uint32_t)(offsets[bit] + accessor.immediate)) += term[bit];
    }
}

// See step_access(). An atomic whose result is read makes the blocks run in sequence.
static void defer_in_global(struct block *block, const struct instruction *instruction)
{
    struct accessor accessor = accessor_of(block, instruction);
    unsigned size = type_size(instruction->type);
    bool noted = false;
    EACH_LANE(lane, block) {
        uint64_t address = lane_address(&accessor, lane);
        if (!noted || block->plan->in_sequence || address & (size - 1))
            step_some(block, instruction, lane, 1);
        else
            defer_atomic(block, address, operand_read(block, instruction->sources[1], lane), lane);
        noted = true;
    }
}

static handler *for_32_bits(enum space space, handler *global, handler *shared, handler *other)
{
    return space == SPACE_GLOBAL ? global : space == SPACE_SHARED ? shared : other;
}

handler *SIMD_NAME(memory_shortcut)(const struct instruction *instruction)
{
    unsigned size = type_size(instruction->type);
    bool is_signed = type_facts[instruction->type].is_signed;
    if (instruction->op == OP_ATOMIC && instruction->mode == ATOMIC_ADD && instruction->space == SPACE_SHARED &&
        size == 4 && !type_is_float(instruction->type) && !instruction->results[0].low)
        return count_in_shared;
    if (instruction->op == OP_ATOMIC && instruction->space == SPACE_GLOBAL && !instruction->results[0].low)
        return defer_in_global;
    if (instruction->flags & FLAG_ORDERED)
        return NULL;
    if (instruction->op == OP_STORE)
        return size == 4   ? for_32_bits(instruction->space, store_global_32, store_shared_32, store_32)
               : size == 8 ? store_64
               : size == 2 ? store_16
                           : store_8;
    if (instruction->op != OP_LOAD || !has_plain_result(instruction))
        return NULL;
    if (size < 4)
        return size == 2 ? (is_signed ? load_s16 : load_u16) : is_signed ? load_s8 : load_u8;
    return size == 8 ? load_64 : for_32_bits(instruction->space, load_global_32, load_shared_32, load_32);
}
