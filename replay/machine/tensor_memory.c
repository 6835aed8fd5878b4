// Tensor memory's allocation, its addresses, and copies into it.
#include "replay/machine/tensor_memory.h"

enum { WORD = sizeof(uint32_t), WORD_COST = 4 };

uint32_t *tensor_contents(struct block *block)
{
    if (!block->tensor)
        block->tensor = allocate((size_t)TENSOR_LANES * TENSOR_COLUMNS, WORD);
    return block->tensor;
}

bool tensor_refuse(struct block *block, uint32_t lane, const char *problem)
{
    block_stop(block, lane, ENDING_UNSUPPORTED, "%s", problem);
    return false;
}

static uint32_t units_of(uint32_t first, uint32_t count)
{
    return (2U << (first + count - 1) / TENSOR_COLUMN_UNIT) - (1U << first / TENSOR_COLUMN_UNIT);
}

bool tensor_holds(struct block *block, uint32_t lane, uint32_t first, uint32_t count)
{
    return ((uint64_t)first + count <= TENSOR_COLUMNS && !(units_of(first, count) & ~block->tensor_units)) ||
           tensor_refuse(block, lane, "the kernel touches tensor memory that its block has not allocated");
}

// PTX ISA, "CTA Pair".
bool tensor_blocks(struct block *block, uint32_t lane, bool in_pair, struct block *blocks[2])
{
    if (in_pair && block->plan->cluster_blocks % 2)
        return tensor_refuse(block, lane, "an instruction is for a pair of blocks, and the launch has no pairs");
    blocks[0] = in_pair ? block->cluster->blocks[block->rank & ~1U] : block;
    blocks[1] = in_pair ? block->cluster->blocks[block->rank | 1] : NULL;
    return true;
}

// A replayed block has the whole memory to itself, so it gets the lowest columns that it does not hold yet.
static uint32_t claim(struct block *block, uint32_t lane, uint32_t count, bool in_pair)
{
    struct block *blocks[2];
    if (!tensor_blocks(block, lane, in_pair, blocks))
        return 0;
    bool valid = count >= TENSOR_COLUMN_UNIT && count <= TENSOR_COLUMNS && !(count & (count - 1));
    for (uint32_t first = 0; valid && first < TENSOR_COLUMNS; first += count) {
        if (units_of(first, count) & block->tensor_units)
            continue;
        for (unsigned i = 0; i <= in_pair; i++)
            blocks[i]->tensor_units |= units_of(first, count);
        return first;
    }
    return tensor_refuse(block, lane, "the kernel asks for columns of tensor memory that it cannot have at once");
}

void step_columns(struct block *block, const struct instruction *instruction)
{
    for (uint32_t warp = block->first_warp; warp < block->end_warp; warp++) {
        if (!block->active[warp])
            continue;
        uint32_t leader = warp * WARP_SIZE + (uint32_t)__builtin_ctz(block->active[warp]);
        uint32_t value = cell_read(block, instruction->sources[0].low, leader);
        if (instruction->mode == COLUMNS_KEEP)
            block->tensor_units &= value;
        else
            value = claim(block, leader, value, instruction->mode == COLUMNS_CLAIM_IN_PAIR);
        EACH_BIT(bit, block->active[warp])
            operand_write(block, instruction->results[0], warp * WARP_SIZE + bit, value);
    }
}

// PTX ISA, "Access restrictions": a warp reaches one quarter of the lanes. DeepGEMM counts on a GPU taking that quarter
// from the warp, and leaves it out of the address.
uint8_t *tensor_locate(struct block *block, struct lane_step *step)
{
    uint32_t thread = step->where.thread, quarter = thread / WARP_SIZE % TILE_WARPS;
    uint32_t lane = (uint32_t)step->address >> TENSOR_LANE_SHIFT, column = (uint16_t)step->address;
    if (lane >= WARP_SIZE && lane / WARP_SIZE != quarter)
        tensor_refuse(block, thread, "a warp touches lanes of tensor memory that are not its own");
    if (block_stopped(block) || !tensor_holds(block, thread, column, 1))
        return NULL;
    step->address = (uint64_t)tensor_word(quarter * WARP_SIZE + lane % WARP_SIZE, column) * WORD;
    step->owner = block->observed;
    return (uint8_t *)tensor_contents(block) + step->address;
}

// PTX ISA, "Shared memory descriptor".
bool tensor_read_layout(struct block *block, uint32_t lane, uint64_t descriptor, struct tile_layout *layout)
{
    static const uint64_t known = 0xe00e3fff3fff3fff, fixed = UINT64_C(1) << 46;
    static const uint32_t swizzles[8] = {BULK_UNIT, 128, 128, [4] = 64, [6] = 32};
    tile_layout_read(descriptor, layout);
    layout->swizzle = swizzles[descriptor >> 61];
    layout->has_wide_atoms = descriptor >> 61 == 1;
    if ((descriptor & ~known) == fixed && layout->swizzle &&
        (!layout->has_wide_atoms || (layout->transposed && !layout->phase)))
        return true;
    return tensor_refuse(block, lane, "a matrix descriptor has a field that replay does not know");
}

// PTX ISA, "tcgen05.cp": the warps of a multicast get the same rows.
static uint32_t row_for(enum tensor_copy shape, uint32_t lane)
{
    switch (shape) {
    case COPY_64_FOR_ALTERNATE_WARPS: return lane % (2 * WARP_SIZE);
    case COPY_64_FOR_NEIGHBOURING_WARPS: return lane / (2 * WARP_SIZE) * WARP_SIZE + lane % WARP_SIZE;
    case COPY_32_FOR_ALL_WARPS: return lane % WARP_SIZE;
    default: return lane;
    }
}

struct tensor_copier {
    struct block *block, *holder;
    const struct instruction *part;
    uint32_t thread, lanes[MAX_WARPS];
};

static void copy_word(const struct tensor_copier *copier, uint32_t from, uint32_t to)
{
    struct block *block = copier->block, *holder = copier->holder;
    uint32_t *word = &tensor_contents(holder)[to];
    memcpy(word, holder->shared + from, WORD);
    if (!observer_enters(block, copier->lanes))
        return;
    struct lane_step step = {copier->part,
                             {block->index, block->site, copier->thread},
                             .sources = {*word},
                             .results = {*word},
                             .space = SPACE_TENSOR,
                             .address = (uint64_t)to * WORD,
                             .size = WORD,
                             .owner = holder->observed,
                             .factor_places = {{.offset = from, SPACE_SHARED, holder->observed}}};
    step_end(block, &step, true);
    *word = (uint32_t)step.results[0];
}

static void copy_for_thread(struct block *block, const struct instruction *head, uint32_t thread)
{
    struct tensor_copier copier = {block, NULL, head + 1, thread, {0}};
    struct tile_layout layout = {0};
    struct block *blocks[2];
    uint32_t first = cell_read(block, head->sources[1].low, thread), count = head->mode == COPY_128_BY_256 ? 8 : 4;
    if (!tensor_blocks(block, thread, head->immediate, blocks) || !tensor_holds(block, thread, first, count) ||
        !tensor_read_layout(block, thread, operand_read(block, head->sources[0], thread), &layout))
        return;
    copier.lanes[thread / WARP_SIZE] = 1U << thread % WARP_SIZE;
    for (unsigned i = 0; i < 2 && (copier.holder = blocks[i]); i++)
        for (uint32_t at = 0; at < count * TENSOR_LANES && !block_stopped(block); at++) {
            uint32_t lane = at % TENSOR_LANES, column = at / TENSOR_LANES;
            uint32_t from = tile_address_in(&layout, row_for(head->mode, lane), column * WORD);
            if (from + WORD <= block->plan->shared_size)
                copy_word(&copier, from, tensor_word(lane, first + column));
            else
                tensor_refuse(block, thread, "a matrix descriptor leads outside shared memory");
            block->worker->part.cost += WORD_COST;
        }
}

void step_tensor_copies(struct block *block, const struct instruction *instruction)
{
    if (block->plan->request->only_places)
        return;
    block->site++;
    EACH_LANE(thread, block)
        if (!block_stopped(block))
            copy_for_thread(block, instruction, thread);
    block->site--;
}
