#include "replay/shadow/shadow.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_UNITS = PAGE_BYTES / UNIT_BYTES };

struct shadow_cell {
    uint32_t tagged[MAX_WARPS]; // the lanes whose tags count
    tag (*tags)[2];
};

typedef LIST(tag) tag_list;

struct shadow_block {
    struct shadow_cell *cells;
    tag_list shared, tensor, local; // local memory holds MAX_THREADS tags for each unit
    uint8_t *thread_states;
    struct tags warp_tags[MAX_THREADS];
};

static bool lane_in(const uint32_t *lanes, uint32_t lane)
{
    return lanes[lane / WARP_SIZE] >> lane % WARP_SIZE & 1;
}

static struct tags operand_tags(const struct shadow_block *block, struct operand operand, uint32_t lane)
{
    struct tags tags = {0};
    if (lane_in(block->cells[operand.low].tagged, lane))
        memcpy(tags.of, block->cells[operand.low].tags[lane], 2 * sizeof(tag));
    if (lane_in(block->cells[operand.high].tagged, lane))
        memcpy(tags.of + 2, block->cells[operand.high].tags[lane], 2 * sizeof(tag));
    return tags;
}

static void set_cell(struct shadow_cell *shadow_cell, uint32_t lane, const tag *tags)
{
    shadow_cell->tagged[lane / WARP_SIZE] &= ~(1U << lane % WARP_SIZE);
    if (!tags[0] && !tags[1])
        return;
    if (!shadow_cell->tags)
        shadow_cell->tags = allocate(MAX_THREADS, sizeof *shadow_cell->tags);
    shadow_cell->tagged[lane / WARP_SIZE] |= 1U << lane % WARP_SIZE;
    memcpy(shadow_cell->tags[lane], tags, 2 * sizeof(tag));
}

void shadow_set_operand(struct tracked *tracked, struct operand operand, struct tags tags)
{
    if (operand.low)
        set_cell(&tracked->block->cells[operand.low], tracked->step->where.thread, tags.of);
    if (operand.high)
        set_cell(&tracked->block->cells[operand.high], tracked->step->where.thread, tags.of + 2);
}

tag shadow_global(const struct shadow *shadow, uint64_t address)
{
    const tag *page = table_get(&shadow->global, page_of(address));
    return page ? page[offset_in_page(address) / UNIT_BYTES] : 0;
}

static tag_list *memory_of(struct shadow_block *block, enum space space)
{
    return space == SPACE_TENSOR ? &block->tensor : &block->shared;
}

static tag_list *private_memory(const struct tracked *tracked, uint64_t address, size_t *index)
{
    bool local = tracked->step->space == SPACE_LOCAL;
    *index = local ? address / UNIT_BYTES * MAX_THREADS + tracked->step->where.thread : address / UNIT_BYTES;
    return local ? &tracked->block->local
                 : memory_of(tracked->step->owner ? tracked->step->owner : tracked->block, tracked->step->space);
}

struct tags shadow_memory(const struct shadow *shadow, const struct tracked *tracked, uint64_t address, unsigned size)
{
    struct tags tags = {0};
    const tag *page = tracked->step->space == SPACE_GLOBAL ? table_get(&shadow->global, page_of(address)) : NULL;
    for (unsigned unit = 0; unit * UNIT_BYTES < size && tracked->step->space != SPACE_PARAMETER; unit++) {
        size_t index;
        const tag_list *list = private_memory(tracked, address + (uint64_t)unit * UNIT_BYTES, &index);
        if (tracked->step->space != SPACE_GLOBAL)
            tags.of[unit] = index < list->count ? list->items[index] : shadow->unwritten;
        else if (page)
            tags.of[unit] = page[(offset_in_page(address) / UNIT_BYTES + unit) % PAGE_UNITS];
    }
    return tags;
}

void shadow_set_memory(struct shadow *shadow, struct tracked *tracked, struct tags tags)
{
    const struct lane_step *step = tracked->step;
    for (unsigned unit = 0; unit * UNIT_BYTES < step->size && step->space != SPACE_PARAMETER; unit++) {
        if (tags.of[unit] == tracked->old.of[unit])
            continue;
        if (step->space == SPACE_GLOBAL) {
            tag **page = (tag **)table_at(&shadow->global, page_of(step->address));
            *page = *page ? *page : allocate(PAGE_UNITS, sizeof(tag));
            (*page)[offset_in_page(step->address) / UNIT_BYTES + unit] = tags.of[unit];
            continue;
        }
        size_t index;
        tag_list *list = private_memory(tracked, step->address + (uint64_t)unit * UNIT_BYTES, &index);
        shadow->tags_shared |= step->space == SPACE_SHARED;
        shadow->tags_tensor |= step->space == SPACE_TENSOR;
        while (list->count <= index)
            LIST_ADD(*list, shadow->unwritten);
        list->items[index] = tags.of[unit];
    }
}

static struct tags permuted(const struct tracked *tracked)
{
    struct tags tags = {0};
    for (unsigned half = 0; half < 2 && !tracked->step->instruction->mode; half++) {
        unsigned selector = tracked->step->sources[2] >> 8 * half & 0xff, unit = selector % 16 / 2;
        if (unit < 4 && selector == (2 * unit + 1) * 16 + 2 * unit)
            tags.of[half] = tracked->sources[unit / 2].of[unit % 2];
    }
    return tags;
}

// Masks put halves together, and set, clear or flip signs.
static struct tags masked(const struct tracked *tracked)
{
    struct tags tags = {0};
    for (unsigned unit = 0; unit < UNITS; unit++)
        for (unsigned source = 0; source < 2; source++)
            if (!tags.of[unit] && !((tracked->step->results[0] ^ tracked->step->sources[source]) >> 16 * unit & 0x7fff))
                tags.of[unit] = tracked->sources[source].of[unit];
    return tags;
}

static struct tags shifted(struct tags from, unsigned width, int distance)
{
    struct tags tags = {0};
    for (int unit = 0; unit < UNITS && distance % 16 == 0; unit++)
        if ((unsigned)(unit + distance / 16) < width)
            tags.of[unit] = from.of[unit + distance / 16];
    return tags;
}

static struct tags chosen_in_warp(const struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    bool chooses = step->instruction->mode == ATOMIC_MINIMUM || step->instruction->mode == ATOMIC_MAXIMUM;
    for (unsigned lane = 0; lane < WARP_SIZE && chooses; lane++)
        if (step->members >> lane & 1 &&
            step->warp_values[lane] == type_truncate(step->instruction->type, step->results[0]))
            return tracked->warp_tags[lane];
    return (struct tags){0};
}

static struct tags transported(const struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    unsigned width = unit_count(instruction->source_type);
    int distance = (int)MIN((uint32_t)step->sources[1], 64);
    bool integers = !type_is_float(instruction->type) && !type_is_float(instruction->source_type);
    switch (instruction->op) {
    case OP_MOVE: return tracked->sources[0];
    case OP_SELECT: return tracked->sources[!(step->sources[2] & 1)];
    case OP_PERMUTE: return permuted(tracked);
    case OP_AND:
    case OP_OR:
    case OP_XOR: return instruction->type == TYPE_PRED ? (struct tags){0} : masked(tracked);
    case OP_SHIFT_LEFT: return shifted(tracked->sources[0], width, -distance);
    case OP_SHIFT_RIGHT: return shifted(tracked->sources[0], width, distance);
    case OP_CONVERT: return shifted(tracked->sources[0], integers ? width : 0, 0);
    case OP_LOAD:
    case OP_ATOMIC: return tracked->old;
    case OP_SHUFFLE: return tracked->warp_tags[step->peer % WARP_SIZE];
    case OP_REDUCE: return chosen_in_warp(tracked);
    default: return (struct tags){0};
    }
}

static struct tags stored_by_atomic(const struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    enum type type = step->instruction->type;
    switch (step->instruction->mode) {
    case ATOMIC_COMPARE_SWAP:
        return step->old == type_truncate(type, step->sources[1]) ? tracked->sources[2] : tracked->old;
    case ATOMIC_EXCHANGE: return tracked->sources[1];
    case ATOMIC_MINIMUM:
    case ATOMIC_MAXIMUM: return step->stored == step->old ? tracked->old : tracked->sources[1];
    default: return (struct tags){0};
    }
}

tag shadow_factor(const struct shadow *shadow, const struct tracked *tracked, struct factor_place place)
{
    size_t unit = place.offset / UNIT_BYTES;
    if (place.name)
        return operand_tags(tracked->block, (struct operand){place.name, CELL_ZERO}, place.thread).of[unit];
    const tag_list *list = memory_of(place.owner ? place.owner : tracked->block, place.space);
    return unit < list->count ? list->items[unit] : shadow->unwritten;
}

// The sources of a part that no cell holds.
static void read_places(const struct shadow *shadow, struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    for (unsigned i = 0; step->instruction->op == OP_MATRIX_SUM && i < 2; i++)
        tracked->sources[i] = tags_all(shadow_factor(shadow, tracked, step->factor_places[i]));
    if (step->space != SPACE_TENSOR)
        return;
    tracked->old = shadow_memory(shadow, tracked, step->address, step->size);
    if (step->adds_to_old)
        tracked->sources[2] = tracked->old;
    struct factor_place source = step->factor_places[0];
    for (unsigned unit = 0; step->instruction->op == OP_MOVE && unit < 2; unit++, source.offset += UNIT_BYTES)
        tracked->sources[0].of[unit] = shadow_factor(shadow, tracked, source);
}

static void step_lane(struct observer *observer, void *state, struct lane_step *step)
{
    struct shadow *shadow = (struct shadow *)observer;
    struct shadow_block *block = state;
    const struct instruction *instruction = step->instruction;
    uint32_t lane = step->where.thread;
    bool accesses = op_facts[instruction->op].class == CLASS_MEMORY && !step->skipped;
    struct tracked tracked = {step, block, block->thread_states + lane * shadow->thread_state_size,
                              .warp_tags = block->warp_tags + (lane - lane % WARP_SIZE)};
    if (instruction->guard)
        tracked.guard = operand_tags(block, (struct operand){instruction->guard, CELL_ZERO}, lane).of[0];
    for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++)
        tracked.sources[i] = operand_tags(block, instruction->sources[i], lane);
    if (instruction->flags & FLAG_PART && !accesses)
        read_places(shadow, &tracked);
    if (accesses) {
        tracked.old = shadow_memory(shadow, &tracked, step->address, step->size);
        tracked.stored = instruction->op == OP_ATOMIC ? stored_by_atomic(&tracked) : tracked.sources[1];
    }
    for (unsigned i = 0; step->skipped && i < MAX_RESULTS; i++)
        tracked.results[i] = operand_tags(block, instruction->results[i], lane);
    if (!step->skipped)
        tracked.results[0] = transported(&tracked);
    // The two factors of a matrix product come from other lanes, and each fills a word.
    for (unsigned unit = 0; instruction->op == OP_MATRIX && !step->skipped && unit < UNITS; unit++)
        tracked.results[1].of[unit] =
            operand_tags(block, instruction->sources[1 + unit / 2], step->factor_threads[unit / 2])
                .of[step->factor_unit];
    shadow->track(shadow, &tracked);
    for (unsigned i = 0; i < MAX_RESULTS; i++)
        shadow_set_operand(&tracked, instruction->results[i], tracked.results[i]);
    if (accesses && instruction->op != OP_LOAD)
        shadow_set_memory(shadow, &tracked, tracked.stored);
    else if (!accesses && step->space == SPACE_TENSOR)
        shadow_set_memory(shadow, &tracked, tracked.results[0]);
}

static bool cell_is_tagged(const struct shadow_block *block, cell name, const uint32_t *running)
{
    if (!block->cells[name].tags)
        return false;
    uint32_t any = 0;
    for (unsigned warp = 0; warp < MAX_WARPS; warp++)
        any |= block->cells[name].tagged[warp] & running[warp];
    return any;
}

static bool operand_is_tagged(const struct shadow_block *block, struct operand operand, const uint32_t *running)
{
    return cell_is_tagged(block, operand.low, running) || cell_is_tagged(block, operand.high, running);
}

static bool space_is_tagged(const struct shadow *shadow, const struct shadow_block *block, enum space space)
{
    bool generic = space == SPACE_GENERIC;
    return ((generic || space == SPACE_GLOBAL) && shadow->global.entries.count) ||
           ((generic || space == SPACE_SHARED) && (shadow->tags_shared || shadow->unwritten)) ||
           (space == SPACE_TENSOR && (shadow->tags_tensor || shadow->unwritten)) ||
           ((generic || space == SPACE_LOCAL) && (block->local.count || shadow->unwritten));
}

static void clear_cell(struct shadow_block *block, cell name, const uint32_t *running)
{
    for (unsigned warp = 0; block->cells[name].tags && warp < MAX_WARPS; warp++)
        block->cells[name].tagged[warp] &= ~running[warp];
}

static bool enter(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    struct shadow *shadow = (struct shadow *)observer;
    struct shadow_block *block = state;
    const struct instruction *instruction = &shadow->kernel->code.items[site];
    enum op_class class = op_facts[instruction->op].class;
    bool in_tensor = instruction->space == SPACE_TENSOR;
    bool shown = shadow->watched[site] || cell_is_tagged(block, instruction->guard, running) ||
                 ((class == CLASS_MEMORY || in_tensor) && space_is_tagged(shadow, block, instruction->space)) ||
                 (in_tensor && instruction->op == OP_MOVE && shadow->tags_shared) || instruction->op == OP_PRINT;
    for (unsigned i = 0; i < op_facts[instruction->op].source_count && !shown; i++)
        shown = operand_is_tagged(block, instruction->sources[i], running);
    for (unsigned i = 0; i < MAX_RESULTS && !shown && instruction->guard; i++)
        shown = operand_is_tagged(block, instruction->results[i], running);
    for (unsigned i = 0; i < MAX_RESULTS && !shown; i++) {
        clear_cell(block, instruction->results[i].low, running);
        clear_cell(block, instruction->results[i].high, running);
    }
    for (uint32_t warp = 0; shown && class == CLASS_WARP && warp < MAX_WARPS; warp++)
        for (uint32_t lane = warp * WARP_SIZE; running[warp] && lane < (warp + 1) * WARP_SIZE; lane++) {
            block->warp_tags[lane] = operand_tags(block, instruction->sources[1], lane);
            for (unsigned unit = 0; instruction->op == OP_MATRIX && unit < UNITS; unit++)
                block->warp_tags[lane].of[unit] |= operand_tags(block, instruction->sources[2], lane).of[unit];
        }
    return shown;
}

static void *begin_block(struct observer *observer, uint64_t index)
{
    (void)index;
    struct shadow *shadow = (struct shadow *)observer;
    struct shadow_block *block = shadow->spare;
    shadow->spare = NULL;
    shadow->tags_tensor &= shadow->open_blocks != 0;
    shadow->tags_shared &= shadow->open_blocks++ != 0;
    if (!block) {
        block = allocate(1, sizeof *block);
        block->cells = allocate(shadow->kernel->cell_count, sizeof *block->cells);
        block->thread_states = allocate(MAX_THREADS, shadow->thread_state_size);
    }
    for (cell name = 0; name < shadow->kernel->cell_count; name++)
        if (block->cells[name].tags)
            memset(block->cells[name].tagged, 0, sizeof block->cells[name].tagged);
    for (cell name = (cell)shadow->kernel->constants.count + 1;
         shadow->unwritten && name < shadow->kernel->first_temporary; name++)
        for (uint32_t lane = 0; lane < shadow->threads; lane++)
            set_cell(&block->cells[name], lane, tags_all(shadow->unwritten).of);
    memset(block->thread_states, 0, MAX_THREADS * shadow->thread_state_size);
    block->shared.count = block->tensor.count = block->local.count = 0;
    return block;
}

static void end_block(struct observer *observer, void *state)
{
    struct shadow *shadow = (struct shadow *)observer;
    struct shadow_block *block = shadow->spare;
    shadow->spare = state;
    shadow->open_blocks--;
    if (!block)
        return;
    for (cell name = 0; name < shadow->kernel->cell_count; name++)
        free(block->cells[name].tags);
    free(block->cells);
    free(block->shared.items);
    free(block->tensor.items);
    free(block->local.items);
    free(block->thread_states);
    free(block);
}

void shadow_start(struct shadow *shadow, const struct kernel *kernel, void (*track)(struct shadow *, struct tracked *))
{
    *shadow = (struct shadow){{begin_block, end_block, enter, step_lane, NULL, .steps_left = UINT64_MAX},
                              kernel,
                              track,
                              .watched = allocate(kernel->code.count, sizeof(bool))};
}

void shadow_release(struct shadow *shadow)
{
    end_block(&shadow->observer, NULL);
    TABLE_EACH(entry, shadow->global)
        free(entry->value);
    table_release(&shadow->global);
    free(shadow->watched);
}
