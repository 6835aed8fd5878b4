// Loads and stores whose address is a ramp (replay/machine/block.h), so that a whole row of lanes is located at once.
#include "replay/simd/vector_loop.h"

// How an instruction's lanes lie in memory.
struct layout {
    uint64_t first; // lane 0's address, within the space
    ramp address;
    enum space space;
};

// The bytes from an address to the end of its page, or of its space.
struct stretch {
    uint8_t *bytes; // NULL when the lane has to go alone
    uint32_t size;
    struct page *page; // to mark, for a store to global memory
};

// The lanes of the value that is loaded or stored.
struct registers {
    uint32_t *low, *high;
};

struct access {
    unsigned size;
    bool writes, is_signed;
};

INLINE bool lay_out(const struct block *block, const struct instruction *instruction, unsigned size, enum space space,
                    struct layout *layout)
{
    struct operand operand = instruction->sources[0];
    if (!(block->forms[operand.low] & FORM_RAMP) || !cell_is_uniform(block, operand.high))
        return false;
    ramp address = block->ramps[operand.low];
    uint64_t first = ((uint64_t)block->ramps[operand.high][RAMP_FIRST] << 32 | address[RAMP_FIRST]) +
                     (uint64_t)instruction->immediate;
    if (space <= SPACE_GLOBAL && (address[RAMP_FIRST] > ~address[RAMP_RISE] || (uint32_t)first > ~address[RAMP_RISE]))
        return false;
    if (space == SPACE_GENERIC)
        space = first >> 32 < WINDOW_SHARED ? SPACE_GLOBAL : first >> 32 == WINDOW_SHARED ? SPACE_SHARED : SPACE_LOCAL;
    *layout = (struct layout){first - (space == SPACE_SHARED ? block->shared_origin : 0), address, space};
    return space != SPACE_LOCAL && !((first | address[RAMP_PER_X] | address[RAMP_PER_Y]) & (size - 1));
}

INLINE struct stretch stretch_at(struct block *block, const struct layout *layout, uint32_t rise, uint32_t lane,
                                 struct access access)
{
    uint64_t address = layout->first + rise;
    if (layout->space == SPACE_GLOBAL) {
        const struct translation *page = translate(block, address, lane, access.writes);
        unsigned offset = offset_in_page(address);
        return page ? (struct stretch){(uint8_t *)page->bytes + offset, PAGE_BYTES - offset, page->own}
                    : (struct stretch){0};
    }
    const struct launch *launch = block->plan->request->launch;
    bool shared = layout->space == SPACE_SHARED;
    uint32_t offset = (uint32_t)address;
    uint32_t limit = shared ? block->plan->shared_size : access.writes ? 0 : (uint32_t)launch->parameters_size;
    if ((uint64_t)offset + access.size > limit)
        return (struct stretch){0};
    return (struct stretch){(shared ? block->shared : (uint8_t *)launch->parameters) + offset, limit - offset, NULL};
}

INLINE void move_one(struct access access, uint8_t *bytes, struct registers registers, size_t lane)
{
    if (access.writes) {
        memcpy(bytes, &registers.low[lane], MIN(access.size, 4));
        if (access.size == 8)
            memcpy(bytes + 4, &registers.high[lane], 4);
        return;
    }
    uint16_t half;
    if (access.size == 1)
        registers.low[lane] = access.is_signed ? (uint32_t)(int8_t)*bytes : *bytes;
    else if (access.size == 2)
        registers.low[lane] = (memcpy(&half, bytes, 2), access.is_signed ? (uint32_t)(int16_t)half : half);
    else
        memcpy(&registers.low[lane], bytes, 4);
    if (access.size == 8)
        memcpy(&registers.high[lane], bytes + 4, 4);
}

// Some of a vector's worth of lanes, from any lane on, which lie `step` bytes apart.
INLINE void move_vector(struct access access, uint8_t *bytes, uint32_t step, struct page *page,
                        struct registers registers, size_t lane, uint32_t mask)
{
    bool whole = mask == EVERY_LANE && step == access.size;
    if (access.size == 4 && step == 4)
        copy_masked(access.writes ? (void *)bytes : registers.low + lane,
                    access.writes ? (void *)(registers.low + lane) : bytes, mask);
    else if (access.size == 4 && step == 0 && mask == EVERY_LANE && !access.writes)
        *(loose_words *)(registers.low + lane) = broadcast(*(const uint32_t *)bytes);
    else if (whole)
        for (size_t i = 0; i < WIDTH; i++)
            move_one(access, bytes + i * access.size, registers, lane + i);
    else
        EACH_BIT(bit, mask)
            move_one(access, bytes + (size_t)bit * step, registers, lane + bit);
    if (!access.writes || !page)
        return;
    unsigned offset = (unsigned)(bytes - page->bytes);
    if (whole)
        page_mark_range(page, offset, WIDTH * access.size);
    EACH_BIT(bit, whole ? 0 : mask)
        page_mark(page, offset + bit * step, access.size);
}

// A vector's worth of the active mask. What lies beyond the last warp is arbitrary.
INLINE uint32_t active_from(const struct block *block, uint32_t lane)
{
    uint32_t warp = lane / WARP_SIZE;
    uint64_t pair = (uint64_t)block->active[(warp + 1) % MAX_WARPS] << 32 | block->active[warp];
    return (uint32_t)(pair >> lane % WARP_SIZE) & EVERY_LANE;
}

INLINE uint32_t next_active(const struct block *block, uint32_t lane, uint32_t end)
{
    for (; !block->dense && lane < end; lane = (lane | (WARP_SIZE - 1)) + 1) {
        uint32_t rest = block->active[lane / WARP_SIZE] >> lane % WARP_SIZE;
        if (rest)
            return lane + (uint32_t)__builtin_ctz(rest);
    }
    return lane;
}

// Each run starts at an active lane, and ends with its row or its stretch.
INLINE void move_runs(struct block *block, const struct instruction *instruction, const struct layout *layout,
                      struct registers registers, struct access access, uint32_t lane)
{
    const struct plan *plan = block->plan;
    uint32_t step = layout->address[RAMP_PER_X], end = MIN(block->end_warp * WARP_SIZE, plan->threads);
    uint32_t width = is_one_row(plan, layout->address) ? 2 * MAX_THREADS : plan->block_size[0];
    bool dense = block->dense;
    while ((lane = next_active(block, lane, end)) < end) {
        struct stretch stretch = stretch_at(block, layout, ramp_rise_at(plan, layout->address, lane), lane, access);
        if (!stretch.bytes) {
            step_some(block, instruction, lane++, 1);
            continue;
        }
        uint32_t count = MIN(width - plan->thread_positions[0][lane], end - lane), done = 0;
        if ((uint64_t)(count - 1) * step + access.size > stretch.size)
            count = (stretch.size - access.size) / step + 1;
        for (; dense && step == access.size && done + WIDTH <= count; done += WIDTH)
            move_vector(access, stretch.bytes + (size_t)done * step, access.size, stretch.page, registers, lane + done,
                        EVERY_LANE);
        for (; done < count; done += WIDTH)
            move_vector(access, stretch.bytes + (size_t)done * step, step, stretch.page, registers, lane + done,
                        active_from(block, lane + done) & EVERY_LANE >> (WIDTH - MIN(count - done, WIDTH)));
        lane += count;
    }
}

INLINE struct registers registers_of(struct block *block, const struct instruction *instruction, struct access access)
{
    struct operand value = access.writes ? instruction->sources[1] : instruction->results[0];
    for (unsigned word = 0; word < (access.size + 3) / 4; word++) {
        if (access.writes)
            cell_fill(block, word ? value.high : value.low);
        else
            prepare_result(block, instruction, A64, word ? value.high : value.low);
    }
    return (struct registers){cell_lanes(block, value.low), cell_lanes(block, value.high)};
}

INLINE void move_lanes(struct block *block, const struct instruction *instruction, struct access access, uint32_t from)
{
    struct layout layout;
    if (lay_out(block, instruction, access.size, instruction->space, &layout))
        move_runs(block, instruction, &layout, registers_of(block, instruction, access), access, from);
    else
        block->plan->vectors[block->site](block, instruction);
}

// The common case has whole vectors of 32-bit words in each row. This is the length of those rows, or else 0.
INLINE uint32_t row_length(const struct block *block, ramp address)
{
    const struct plan *plan = block->plan;
    uint32_t lanes = (block->end_warp - block->first_warp) * WARP_SIZE, width = plan->block_size[0];
    if (is_one_row(plan, address))
        return lanes;
    return width % WIDTH == 0 && plan->block_size[2] == 1 && lanes == plan->threads ? width : 0;
}

struct rows {
    uint8_t *bytes;
    uint32_t *lanes;
    size_t first, end, length, pitch;
};

// `masking` is the block whose active lanes are the only ones to move, or NULL for all lanes.
INLINE void move_rows(struct rows rows, size_t step, bool writes, const struct block *masking)
{
#pragma GCC unroll 4
    for (size_t lane = rows.first; lane < rows.end; rows.bytes += rows.pitch) {
        size_t i = 0;
        do {
            uint8_t *bytes = rows.bytes + i * step;
            void *to = writes ? (void *)bytes : rows.lanes + lane;
            words value = writes ? *(words *)(rows.lanes + lane)
                          : step ? *(loose_words *)bytes
                                 : broadcast(*(uint32_t *)bytes);
            if (masking)
                store_masked(to, value, active_at(masking, (uint32_t)lane));
            else
                *(loose_words *)to = value;
            lane += WIDTH;
        } while ((i += WIDTH) < rows.length);
    }
}

// `length` is the rows' own. As a constant, it spares the short rows of the usual tiles a loop.
INLINE void move_whole_rows(struct rows rows, size_t length, size_t step, bool writes)
{
    rows.length = length;
    if (step)
        move_rows(rows, 4, writes, NULL);
    else
        move_rows(rows, 0, false, NULL);
}

INLINE uint32_t move_paged_rows(struct block *block, const struct layout *layout, uint32_t *lanes, uint32_t length,
                                bool dense, bool writes)
{
    uint32_t lane = block->first_warp * WARP_SIZE, end = block->end_warp * WARP_SIZE;
    uint64_t address = layout->first + 4 * (uint64_t)lane, pitch = layout->address[RAMP_PER_Y];
    // The blocks that follow usually go on from here, and the processor does not see that far ahead. A page that is
    // written gets copied whole, so it has to come before the block that first touches it.
    size_t ahead = writes ? page_of(layout->address[RAMP_RISE]) + PAGE_BYTES : 8 * length;
    for (; lane < end; lane += length, address += pitch) {
        // The page has to be one that an active lane touches.
        unsigned offset = offset_in_page(address);
        uint32_t leader = dense ? lane : next_active(block, lane, lane + length);
        const struct translation *page = offset + 4 * length <= PAGE_BYTES && leader < lane + length
                                             ? translate(block, address, leader, writes)
                                             : NULL;
        if (!page)
            break;
        loose_words *memory = (loose_words *)(page->bytes + offset);
        words *row = (words *)(lanes + lane);
        const uint8_t *later = page->origin + offset + ahead;
        if (writes)
            page_mark_range(page->own, offset, 4 * length);
        for (size_t i = 0; i < length / WIDTH; i++) {
            if (writes)
                memory[i] = row[i];
            else
                row[i] = memory[i];
            __builtin_prefetch(later + i * sizeof *row);
        }
    }
    return lane;
}

// These two return the first lane that they leave to move_lanes().
INLINE uint32_t move_shared_rows(struct block *block, const struct instruction *instruction, bool writes)
{
    uint32_t first = block->first_warp * WARP_SIZE, end = block->end_warp * WARP_SIZE, length;
    struct layout layout;
    if (!lay_out(block, instruction, 4, SPACE_SHARED, &layout) || !(length = row_length(block, layout.address)))
        return first;
    size_t step = layout.address[RAMP_PER_X], pitch = layout.address[RAMP_PER_Y], offset = (uint32_t)layout.first;
    size_t rise = length == end - first ? (end - 1) * step : layout.address[RAMP_RISE];
    bool whole = block->dense || (!writes && may_clobber(block, instruction));
    if (offset + rise + 4 > block->plan->shared_size || (step != 4 && (step || writes || !whole)))
        return first;
    uint32_t *lanes = registers_of(block, instruction, (struct access){4, writes, false}).low;
    uint8_t *bytes = block->shared + offset + first * step;
    // One long row is as good as many rows of one vector each, and those make the tightest loop.
    bool is_long = length == end - first;
    struct rows rows = {bytes, lanes, first, end, is_long ? WIDTH : length, is_long ? WIDTH * step : pitch};
    if (!whole)
        move_rows(rows, 4, writes, block);
    else if (rows.length == WIDTH)
        move_whole_rows(rows, WIDTH, step, writes);
    else if (rows.length == WARP_SIZE / 2)
        move_whole_rows(rows, WARP_SIZE / 2, step, writes);
    else if (rows.length == WARP_SIZE)
        move_whole_rows(rows, WARP_SIZE, step, writes);
    else
        move_rows(rows, step, writes, NULL);
    return end;
}

INLINE uint32_t move_global_rows(struct block *block, const struct instruction *instruction, bool writes)
{
    uint32_t lane = block->first_warp * WARP_SIZE, length;
    struct layout layout;
    bool dense = block->dense, whole = dense || (!writes && may_clobber(block, instruction));
    if (!whole || !lay_out(block, instruction, 4, SPACE_GLOBAL, &layout) || layout.address[RAMP_PER_X] != 4 ||
        !(length = row_length(block, layout.address)) || instruction->results[0].low == instruction->sources[0].low ||
        (!writes && instruction->results[0].low == instruction->sources[0].high))
        return lane;
    uint32_t *lanes = registers_of(block, instruction, (struct access){4, writes, false}).low;
    // Rows of one warp are the usual tile, and too short to pay for a loop.
    if (dense && length == WARP_SIZE)
        return move_paged_rows(block, &layout, lanes, WARP_SIZE, true, writes);
    return move_paged_rows(block, &layout, lanes, length, dense, writes);
}

INLINE bool load_uniform(struct block *block, const struct instruction *instruction, struct access access,
                         enum space space)
{
    struct layout layout;
    if (!cell_is_uniform(block, instruction->sources[0].low) || !may_clobber(block, instruction) ||
        !lay_out(block, instruction, access.size, space, &layout))
        return false;
    uint32_t leader = block->first_warp * WARP_SIZE + (uint32_t)__builtin_ctz(block->active[block->first_warp]);
    uint32_t low, high;
    uint8_t *bytes = stretch_at(block, &layout, 0, leader, access).bytes;
    if (!bytes)
        return false;
    move_one(access, bytes, (struct registers){&low, &high}, 0);
    cell_set_uniform(block, instruction->results[0].low, low);
    if (access.size == 8)
        cell_set_uniform(block, instruction->results[0].high, high);
    return true;
}

#define LOAD(name, size, is_signed) \
    APART void name##_from(struct block *block, const struct instruction *instruction, uint32_t lane) \
    { \
        move_lanes(block, instruction, (struct access){size, false, is_signed}, lane); \
    } \
    static void name(struct block *block, const struct instruction *instruction) \
    { \
        if (!load_uniform(block, instruction, (struct access){size, false, is_signed}, instruction->space)) \
            name##_from(block, instruction, block->first_warp *WARP_SIZE); \
    }
#define STORE(name, size) \
    APART void name##_from(struct block *block, const struct instruction *instruction, uint32_t lane) \
    { \
        move_lanes(block, instruction, (struct access){size, true, false}, lane); \
    } \
    static void name(struct block *block, const struct instruction *instruction) \
    { \
        name##_from(block, instruction, block->first_warp *WARP_SIZE); \
    }
#define ROWS(name, move, writes, general) \
    static void name(struct block *block, const struct instruction *instruction) \
    { \
        if (cell_is_uniform(block, instruction->sources[0].low)) { \
            general(block, instruction); \
            return; \
        } \
        uint32_t lane = move(block, instruction, writes); \
        if (lane < block->end_warp * WARP_SIZE) \
            general##_from(block, instruction, lane); \
    }
#define ARGUMENT(name, size, general) \
    static void name(struct block *block, const struct instruction *instruction) \
    { \
        if (!load_uniform(block, instruction, (struct access){size, false, false}, SPACE_PARAMETER)) \
            general(block, instruction); \
    }

LOAD(load_u8, 1, false)
LOAD(load_s8, 1, true)
LOAD(load_u16, 2, false)
LOAD(load_s16, 2, true)
LOAD(load_32, 4, false)
LOAD(load_64, 8, false)
STORE(store_8, 1)
STORE(store_16, 2)
STORE(store_32, 4)
STORE(store_64, 8)
ROWS(load_shared_32, move_shared_rows, false, load_32)
ROWS(load_global_32, move_global_rows, false, load_32)
ROWS(store_shared_32, move_shared_rows, true, store_32)
ROWS(store_global_32, move_global_rows, true, store_32)
ARGUMENT(load_argument_32, 4, load_32)
ARGUMENT(load_argument_64, 8, load_64)

handler *SIMD_NAME(ramp_memory_shortcut)(const struct instruction *instruction)
{
    unsigned size = type_size(instruction->type);
    bool is_signed = type_facts[instruction->type].is_signed;
    if (instruction->space == SPACE_LOCAL || (instruction->op != OP_LOAD && instruction->op != OP_STORE))
        return NULL;
    if (size == 4 && instruction->space == SPACE_SHARED)
        return instruction->op == OP_LOAD ? load_shared_32 : store_shared_32;
    if (size == 4 && instruction->space == SPACE_GLOBAL)
        return instruction->op == OP_LOAD ? load_global_32 : store_global_32;
    if (size >= 4 && instruction->space == SPACE_PARAMETER && instruction->op == OP_LOAD)
        return size == 4 ? load_argument_32 : load_argument_64;
    if (instruction->op == OP_STORE)
        return size == 8 ? store_64 : size == 4 ? store_32 : size == 2 ? store_16 : store_8;
    if (size < 4)
        return size == 2 ? (is_signed ? load_s16 : load_u16) : is_signed ? load_s8 : load_u8;
    return size == 8 ? load_64 : load_32;
}
