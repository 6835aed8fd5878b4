// Bulk copies: of a run of bytes, or of a box in a tensor.
#include "ieee/format.h"
#include "replay/machine/block.h"
#include "replay/machine/tensor_map.h"

// In ordinary instructions: what a unit costs, and each element of it that is reduced.
enum { UNIT_COST = 16, REDUCTION_COST = 128 };
// What a map's NaN for places outside the tensor has in every 16 bits (tests/hopper: copies).
static const uint64_t OUTSIDE_NAN = 0x7ff77ff77ff77ff7;

struct copy {
    struct block *block;
    uint32_t lane, lanes[MAX_WARPS];
    const struct instruction *load, *store; // parts
    bool by_steps, is_blank;
    bool rounds;   // floats to tf32
    uint16_t mask; // of a run's bytes in each unit
    uint64_t fill;
};

static bool enter_part(const struct copy *copy, const struct instruction *part)
{
    copy->block->site = (uint32_t)(part - copy->block->plan->kernel->code.items);
    return observer_enters(copy->block, copy->lanes);
}

static uint64_t step_part(const struct copy *copy, const struct instruction *part, uint64_t address, unsigned size,
                          uint64_t value)
{
    struct block *block = copy->block;
    bool observed = enter_part(copy, part);
    struct lane_step step = {part, {block->index, block->site, copy->lane}, .sources = {address, value}, .size = size};
    block->worker->part.cost += part->op == OP_ATOMIC ? REDUCTION_COST : 0;
    step_access(block, &step, observed);
    return step.results[0];
}

static uint32_t as_tf32(uint32_t bits)
{
    uint32_t last = 1U << format_padding(TYPE_TF32);
    return format_is_nan(TYPE_F32, bits) ? INT32_MAX & -last : (bits + last / 2 - !(bits & last)) & -last;
}

// The most that a step can take of the bytes at an offset.
static unsigned step_size(const struct instruction *part, uint32_t offset, uint32_t end)
{
    unsigned size = type_size(part->type);
    while (offset % size || offset + size > end)
        size /= 2;
    return size;
}

static void move_by_steps(const struct copy *copy, uint64_t from, uint64_t to, uint32_t end)
{
    for (uint32_t offset = 0, size; offset < end && !block_stopped(copy->block); offset += size) {
        size = step_size(copy->store, offset, end);
        uint64_t value = step_part(copy, copy->load, from + offset, size, 0);
        if (copy->rounds)
            value = (uint64_t)as_tf32((uint32_t)(value >> 32)) << 32 | as_tf32((uint32_t)value);
        step_part(copy, copy->store, to + offset, size, value);
    }
}

// A shared address has been checked. NULL when a page is missing, which ends the replay.
static uint8_t *bytes_at(const struct copy *copy, const struct instruction *part, uint64_t address, uint32_t size)
{
    struct block *block = copy->block;
    bool writes = part != copy->load;
    if (part->space == SPACE_SHARED)
        return shared_owner(block, address)->shared + shared_offset(address);
    if (!writes && block->plan->notes_reads)
        reads_note(block->worker, address, size);
    const struct translation *page = translate(block, address, copy->lane, writes);
    if (page && writes)
        page_mark(page->own, offset_in_page(address), size);
    return page ? (uint8_t *)page->bytes + offset_in_page(address) : NULL;
}

// The first bytes of one unit.
static void move(const struct copy *copy, uint64_t from, uint64_t to, uint32_t size)
{
    if (copy->by_steps) {
        move_by_steps(copy, from, to, size);
        return;
    }
    const uint8_t *source = bytes_at(copy, copy->load, from, size);
    uint8_t *destination = source ? bytes_at(copy, copy->store, to, size) : NULL;
    if (!destination)
        return;
    uint32_t unit[BULK_UNIT / sizeof(uint32_t)] = {0};
    if (size == BULK_UNIT)
        memcpy(unit, source, BULK_UNIT);
    else
        memcpy(unit, source, size);
    for (size_t i = 0; i < COUNT_OF(unit) && copy->rounds; i++)
        unit[i] = as_tf32(unit[i]);
    if (size == BULK_UNIT)
        memcpy(destination, unit, BULK_UNIT);
    else
        memcpy(destination, unit, size);
}

// The bytes of one unit that have a bit in the mask. They go in aligned pieces of a word at most, since padded small
// floats start at any word of a tensor, and may straddle a page.
static void move_some(const struct copy *copy, uint64_t from, uint64_t to, uint32_t mask)
{
    while (mask) {
        unsigned offset = (unsigned)__builtin_ctz(mask), size = sizeof(uint32_t);
        while (offset & (size - 1) || ~mask >> offset & ((1U << size) - 1))
            size /= 2;
        move(copy, from + offset, to + offset, size);
        mask &= ~(((1U << size) - 1) << offset);
    }
}

// The last bytes of one unit.
static void fill(const struct copy *copy, uint64_t to, uint32_t offset)
{
    const struct instruction *part = copy->store + 1;
    for (uint32_t size; offset < BULK_UNIT; offset += size) {
        size = step_size(part, offset, BULK_UNIT);
        if (copy->by_steps)
            step_part(copy, part, to + offset, size, copy->fill);
        else
            memcpy(bytes_at(copy, part, to + offset, size), &copy->fill, size);
    }
}

static bool refuse(const struct copy *copy, const char *subject, const char *problem)
{
    if (problem)
        block_stop(copy->block, copy->lane, ENDING_UNSUPPORTED, "%s %s", subject, problem);
    return problem;
}

static bool is_misplaced(const struct copy *copy, const struct instruction *part, uint64_t address, uint64_t size,
                         uint32_t alignment)
{
    bool outside = part->space == SPACE_SHARED && (!shared_owner(copy->block, address) ||
                                                   shared_offset(address) + size > copy->block->plan->shared_size);
    return refuse(copy, "a bulk copy",
                  outside                                   ? "leaves shared memory"
                  : address % alignment || size % BULK_UNIT ? "is misaligned"
                                                            : NULL);
}

static bool is_left_out(const struct copy *copy)
{
    return block_stopped(copy->block) || (copy->block->plan->request->only_places && copy->load->space == SPACE_GLOBAL);
}

// These two return the bytes that an mbarrier is told of.
static uint32_t copy_run(const struct copy *copy, uint64_t from, uint64_t to, uint32_t size)
{
    if (is_misplaced(copy, copy->load, from, size, BULK_UNIT) || is_misplaced(copy, copy->store, to, size, BULK_UNIT))
        return 0;
    for (uint32_t offset = 0; offset < size && !is_left_out(copy); offset += BULK_UNIT)
        if (copy->is_blank)
            fill(copy, to + offset, 0);
        else if (copy->mask != UINT16_MAX)
            move_some(copy, from + offset, to + offset, copy->mask);
        else
            move(copy, from + offset, to + offset, BULK_UNIT);
    return size;
}

static uint32_t copy_box(const struct copy *copy, const struct tensor_map *map, const uint32_t *cells, uint32_t shared)
{
    enum { BOX_ALIGNMENT = 128 };
    struct tensor_walk walk;
    bool loads = copy->store->space == SPACE_SHARED;
    uint32_t length = map->box[0] * type_size(map->type), pitch = MAX(length, map->swizzle);
    if (refuse(copy, "a tensor", tensor_walk_start(&walk, map, cells, loads)) ||
        is_misplaced(copy, loads ? copy->store : copy->load, shared, (uint64_t)map->rows * pitch, BOX_ALIGNMENT))
        return 0;
    for (uint32_t i = 0; i < map->rows && !is_left_out(copy); i++) {
        struct tensor_row row = tensor_walk_next(&walk);
        for (uint32_t offset = 0; offset < length; offset += BULK_UNIT) {
            uint32_t place = swizzled(shared + i * pitch + offset, map->swizzle, 0, map->has_wide_atoms);
            uint32_t size = offset < row.first || offset >= row.end ? 0 : MIN(row.end - offset, BULK_UNIT);
            // A store writes the whole unit in which a row of the tensor ends (tests/hopper: copies).
            size = size && !loads ? BULK_UNIT : size;
            // PTX ISA, "Sub-byte Types": padding is not written.
            if (size && map->filled < BULK_UNIT)
                move_some(copy, row.address + (uint64_t)offset / BULK_UNIT * map->filled, place,
                          (1U << map->filled) - 1);
            else if (size)
                move(copy, loads ? row.address + offset : place, loads ? place : row.address + offset, size);
            if (loads)
                fill(copy, place, size);
        }
    }
    return map->rows * length / BULK_UNIT * map->filled;
}

static bool can_store(const struct instruction *part, const struct tensor_map *map)
{
    return part->op != OP_ATOMIC || (part->type == (map->type == TYPE_TF32 ? TYPE_F32 : map->type) &&
                                     !(part->flags & FLAG_FLUSH) == !map->flushes);
}

// Reads the map, and chooses the part that reduces its type.
static bool take_map(struct copy *copy, const struct instruction *head, uint64_t address, struct tensor_map *map)
{
    uint32_t words[TENSOR_MAP_WORDS];
    for (size_t i = 0; i < TENSOR_MAP_WORDS; i += 2) {
        uint64_t pair;
        if (!access_read(copy->block, copy->lane, address + i * sizeof *words, sizeof pair, &pair))
            return false;
        memcpy(&words[i], &pair, sizeof pair);
    }
    if (refuse(copy, "a tensor map", tensor_map_read(words, map)))
        return false;
    while (!can_store(copy->store, map) && copy->store[1].flags & FLAG_PART)
        copy->store++;
    copy->rounds = map->type == TYPE_TF32 && copy->load->space == SPACE_GLOBAL;
    copy->fill = map->fills_nan ? OUTSIDE_NAN : 0;
    bool fits =
        map->rank == head->immediate && map->im2col == (head->mode & BULK_IM2COL) && can_store(copy->store, map);
    return !refuse(copy, "a tensor map", fits ? NULL : "does not fit the instruction that copies by it");
}

// PTX ISA, "cp.async.bulk.tensor": with .cta_group::2, it is the block of the destination's pair that is even or odd as
// the mbarrier's block is. NULL when there is none.
static struct block *block_to_tell(const struct block *block, const struct instruction *head, uint64_t to,
                                   uint32_t barrier)
{
    struct block *destination = shared_owner(block, to), *named = shared_owner(block, barrier);
    if (!(head->mode & BULK_IN_PAIR))
        return destination;
    if (!destination || !named || (!(head->mode & BULK_MULTICAST) && destination->rank / 2 != named->rank / 2))
        return NULL;
    return shared_owner(block, shared_address(block, (destination->rank & ~1U) | named->rank % 2, 0));
}

static void copy_for_lane(struct block *block, const struct instruction *head, uint32_t lane)
{
    struct copy copy = {block, lane, .load = head + 1, .store = head + 2, .is_blank = head->mode & BULK_BLANK};
    uint32_t cells[BULK_CELLS], site = block->site;
    EACH_CELL(name, head->sources, MAX_SOURCES)
        cells[name_index] = cell_read(block, name, lane);
    uint64_t from = operand_read(block, copy.load->sources[0], lane),
             to = operand_read(block, copy.store->sources[0], lane);
    bool loads = copy.store->space == SPACE_SHARED, multicast = head->mode & BULK_MULTICAST;
    struct tensor_map map;
    if (head->immediate && !take_map(&copy, head, loads ? from : to, &map))
        return;
    copy.mask = head->mode & BULK_MASKED ? (uint16_t)cells[BULK_TARGETS] : UINT16_MAX;
    copy.lanes[lane / WARP_SIZE] = 1U << lane % WARP_SIZE;
    copy.by_steps = copy.store->op == OP_ATOMIC || (!loads && block->plan->request->attribute) ||
                    enter_part(&copy, copy.load) || enter_part(&copy, copy.store + copy.is_blank);
    // A multicast goes to the same offsets in each block of a set.
    EACH_BIT(rank, multicast ? (uint16_t)cells[BULK_TARGETS] : 1) {
        to = multicast ? shared_address(block, rank, shared_offset(to)) : to;
        uint32_t bytes = head->immediate ? copy_box(&copy, &map, cells, (uint32_t)(loads ? to : from))
                                         : copy_run(&copy, from, to, cells[0]);
        block->worker->part.cost += is_left_out(&copy) ? 0 : bytes / BULK_UNIT * UNIT_COST;
        block->site = site;
        if (loads)
            signal_bytes(block, lane, block_to_tell(block, head, to, cells[BULK_BARRIER]),
                         shared_offset(cells[BULK_BARRIER]), bytes);
    }
    block->site = site;
}

void step_bulk(struct block *block, const struct instruction *instruction)
{
    for (uint32_t warp = block->first_warp; warp < block->end_warp; warp++)
        EACH_BIT(bit, block->active[warp] & (instruction->mode & BULK_UNIFORM ? -block->active[warp] : UINT32_MAX))
            if (!block_stopped(block))
                copy_for_lane(block, instruction, warp * WARP_SIZE + bit);
}
