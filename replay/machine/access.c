// Loads, stores and atomics in every space.
#include "event/texture.h"
#include "ieee/number.h"
#include "replay/machine/block.h"

#include <stdlib.h>

// A loop of atomics would otherwise fill the host's memory with them.
enum { MAX_DEFERRED = 1 << 23 };

const uint8_t *plan_page(const struct plan *plan, uint64_t page)
{
    const struct memory *first = is_invented_address(page) ? &plan->variables : plan->request->inputs;
    const struct page *found = first ? table_get(&first->pages, page) : NULL;
    if (found || is_invented_address(page))
        return found ? found->bytes : NULL;
    return plan->request->live ? plan->request->live->page(page) : snapshot_before(plan->request->snapshot, page);
}

static void stop_at_missing_page(struct block *block, uint64_t address, uint32_t lane)
{
    if (is_description_address(address))
        block_stop(block, lane, ENDING_UNSUPPORTED,
                   "the kernel uses a kind of texture or surface that is not replayed");
    else
        block_stop(block, lane, ENDING_NO_MEMORY, "%s",
                   is_invented_address(address) ? "the kernel uses a variable that the driver does not locate"
                                                : "the kernel touches memory outside every allocation");
}

static void ask_for_sequence(struct block *block, uint32_t lane)
{
    block->worker->needs_sequence = true;
    block_stop(block, lane, ENDING_UNSUPPORTED, "atomics have to be applied at once");
}

struct translation *translate_miss(struct block *block, uint64_t address, uint32_t lane, bool writes)
{
    struct worker *worker = block->worker;
    uint64_t page = page_of(address);
    if (table_get(&worker->deferred_pages, page)) {
        ask_for_sequence(block, lane);
        return NULL;
    }
    struct page *own = table_get(&worker->part.written.pages, page);
    struct translation *slot = slot_for(worker, address);
    if (!own && writes && block->plan->request->only_places)
        own = memory_add(&worker->part.written, page, slot->address == page + 1 ? slot->bytes : NULL);
    const uint8_t *bytes = own ? own->bytes : slot->address == page + 1 ? slot->bytes : plan_page(block->plan, page);
    if (!bytes) {
        stop_at_missing_page(block, address, lane);
        return NULL;
    }
    if (writes && !own)
        own = memory_add(&worker->part.written, page, bytes);
    *slot = (struct translation){page + 1, own ? own->bytes : bytes, own, bytes};
    return slot;
}

bool local_reserve(struct block *block, uint64_t end, uint32_t lane)
{
    if (end <= 4 * (uint64_t)block->local_words)
        return true;
    if (end > MAX_LOCAL_BYTES) {
        block_stop(block, lane, ENDING_FAULT, "the kernel touches local memory beyond %d bytes", MAX_LOCAL_BYTES);
        return false;
    }
    uint32_t words = MIN((uint32_t)end / 2 + 4, MAX_LOCAL_BYTES / 4);
    size_t row = block->stride * sizeof *block->local;
    uint32_t *grown = allocate_aligned(words * row);
    if (block->local)
        memcpy(grown, block->local, block->local_words * row);
    free(block->local);
    block->local = grown;
    block->local_words = words;
    return true;
}

static void resolve(struct lane_step *step, enum space space, uint64_t address)
{
    if (space == SPACE_GENERIC)
        space = space_of(address);
    step->space = space;
    step->address = space == SPACE_GLOBAL ? address : (uint32_t)address;
}

// Where the bytes are. Only local memory splits a value: its second word is `*gap` bytes further on.
static const uint8_t *locate(struct block *block, struct lane_step *step, bool writes, size_t *gap)
{
    uint32_t lane = step->where.thread;
    const struct block *owner = step->space == SPACE_SHARED ? shared_owner(block, step->address) : NULL;
    step->address = owner ? shared_offset(step->address) : step->address;
    uint64_t end = step->address + step->size;
    *gap = 4;
    if (step->space == SPACE_TENSOR)
        return tensor_locate(block, step);
    if (step->address % step->size) {
        block_stop(block, lane, ENDING_FAULT, "the kernel makes a misaligned access");
    } else if (step->space == SPACE_GLOBAL) {
        if (block->plan->notes_reads && (!writes || step->instruction->op == OP_ATOMIC))
            reads_note(block->worker, step->address, step->size);
        const struct translation *page = translate(block, step->address, lane, writes);
        return page ? page->bytes + offset_in_page(step->address) : NULL;
    } else if (step->space == SPACE_LOCAL) {
        *gap = 4 * (size_t)block->stride;
        return local_reserve(block, end, lane)
                   ? (uint8_t *)&block->local[step->address / 4 * block->stride + lane] + step->address % 4
                   : NULL;
    } else if (owner && end <= block->plan->shared_size + SHARED_PADDING / 2) {
        step->owner = owner->observed;
        return owner->shared + step->address;
    } else if (step->space == SPACE_PARAMETER && !writes && end <= block->plan->request->launch->parameters_size) {
        return block->plan->request->launch->parameters + step->address;
    } else {
        block_stop(block, lane, ENDING_FAULT, "the kernel touches %s out of bounds",
                   step->space == SPACE_SHARED ? "shared memory" : "its arguments");
    }
    return NULL;
}

static uint64_t load(const uint8_t *bytes, unsigned size, size_t gap)
{
    uint16_t half;
    uint32_t words[2] = {0};
    if (size == 1)
        return *bytes;
    if (size == 2)
        return memcpy(&half, bytes, 2), half;
    memcpy(&words[0], bytes, 4);
    if (size == 8)
        memcpy(&words[1], bytes + gap, 4);
    return (uint64_t)words[1] << 32 | words[0];
}

static void store(uint8_t *bytes, unsigned size, size_t gap, uint64_t value)
{
    uint32_t words[2] = {(uint32_t)value, (uint32_t)(value >> 32)};
    if (size < 4)
        memcpy(bytes, words, size);
    else
        memcpy(bytes, words, 4);
    if (size == 8)
        memcpy(bytes + gap, &words[1], 4);
}

bool access_read(struct block *block, uint32_t lane, uint64_t address, unsigned size, uint64_t *value)
{
    struct lane_step step = {.where.thread = lane, .size = size};
    size_t gap;
    resolve(&step, SPACE_GENERIC, address);
    const uint8_t *bytes = locate(block, &step, false, &gap);
    *value = bytes ? load(bytes, size, gap) : 0;
    return bytes;
}

static void add_to_sum(struct replay *replay, const struct lane_step *step)
{
    enum type type = step->instruction->type;
    struct atomic_sum **place = (struct atomic_sum **)table_at(&replay->sums, step->address), *sum = *place;
    if (!sum || sum->latest != step->old) {
        double start = number_value(type, step->old);
        sum = *place = sum ? sum : allocate(1, sizeof *sum);
        *sum = (struct atomic_sum){step->address, type, step->where, 1, wide_from(start), fabs(start), 0};
    }
    double term = number_value(type, step->sources[1]);
    sum->terms++;
    wide_accumulate(&sum->exact, term, 0, 0);
    sum->magnitude += fabs(term);
    sum->latest = step->stored;
}

static void evaluate_access(const struct plan *plan, struct lane_step *step)
{
    const struct instruction *instruction = step->instruction;
    const uint16_t *meanings = plan->request->meanings;
    step->stored = instruction->op == OP_STORE ? step->sources[1] : step->old;
    if (instruction->op == OP_ATOMIC)
        step->stored = evaluate_atomic(instruction, step->space, meanings ? meanings[step->where.site] : 0, step->old,
                                       step->sources[1], step->sources[2], &step->events);
    step->stored = type_truncate(instruction->type, step->stored);
    step->results[0] = type_extend(instruction->type, step->old);
}

static bool draws_ticket(const struct instruction *instruction)
{
    return instruction->op == OP_ATOMIC && instruction->results[0].low && !type_is_float(instruction->type) &&
           (instruction->mode == ATOMIC_ADD || instruction->mode == ATOMIC_INCREMENT);
}

static void note_global_store(const struct plan *plan, struct replay *replay, struct page *page,
                              const struct lane_step *step)
{
    const struct instruction *instruction = step->instruction;
    if (plan->hides_tickets && draws_ticket(instruction))
        return;
    page_mark(page, offset_in_page(step->address), step->size);
    if (plan->request->attribute && table_get(plan->request->attribute, page_of(step->address)))
        page_attribute(page, offset_in_page(step->address), step->size, step->where);
    if (instruction->op == OP_ATOMIC && instruction->mode == ATOMIC_ADD && type_is_float(instruction->type))
        add_to_sum(replay, step);
}

void defer_atomic(struct block *block, uint64_t address, uint64_t value, uint32_t lane)
{
    struct worker *worker = block->worker;
    uint64_t page = page_of(address);
    if (worker->deferred.count == MAX_DEFERRED) {
        ask_for_sequence(block, lane);
        return;
    }
    if (page != worker->latest_deferred_page && !table_get(&worker->deferred_pages, page)) {
        if (!plan_page(block->plan, page)) {
            stop_at_missing_page(block, address, lane);
            return;
        }
        *table_at(&worker->deferred_pages, page) = worker;
        *slot_for(worker, page) = (struct translation){0};
    }
    worker->latest_deferred_page = page;
    if (block->plan->notes_reads)
        reads_note(worker, address, type_size(block->plan->kernel->code.items[block->site].type));
    LIST_ADD(worker->deferred, (struct deferred_atomic){address, value, {block->index, block->site, lane}});
}

// A 32-bit integer sum, which raises no event.
static bool count_in_page(struct page *page, const struct instruction *instruction,
                          const struct deferred_atomic *atomic)
{
    if (instruction->mode != ATOMIC_ADD || (instruction->type != TYPE_U32 && instruction->type != TYPE_S32))
        return false;
    unsigned offset = offset_in_page(atomic->address);
    store(page->bytes + offset, 4, 4, load(page->bytes + offset, 4, 4) + atomic->value);
    page_mark(page, offset, 4);
    return true;
}

void commit_atomics(const struct worker *worker, struct replay *replay)
{
    struct page *page = NULL;
    uint64_t page_address = 1;
    struct lane_step step = {.space = SPACE_GLOBAL};
    LIST_EACH(atomic, worker->deferred) {
        if (page_of(atomic->address) != page_address || !page) {
            page_address = page_of(atomic->address);
            page = table_get(&replay->written.pages, page_address);
            page = page ? page : memory_add(&replay->written, page_address, plan_page(worker->plan, page_address));
        }
        step.instruction = &worker->plan->kernel->code.items[atomic->where.site];
        if (!worker->plan->request->attribute && count_in_page(page, step.instruction, atomic))
            continue;
        step.where = atomic->where;
        step.address = atomic->address;
        step.size = type_size(step.instruction->type);
        step.sources[1] = atomic->value;
        step.events = 0;
        step.old = load(page->bytes + offset_in_page(step.address), step.size, 4);
        evaluate_access(worker->plan, &step);
        store(page->bytes + offset_in_page(step.address), step.size, 4, step.stored);
        note_global_store(worker->plan, replay, page, &step);
        if (step.events) {
            replay_note_events(replay,
                               &(struct occurrence){step.where, step.events, {step.old, atomic->value}, step.stored});
            if (!replay->flagged.count || replay->flagged.items[replay->flagged.count - 1].block != step.where.block)
                LIST_ADD(replay->flagged, (struct flagged_block){step.where.block, step.events});
        }
    }
}

// A lane that reads the same value at the same place twice running is probably waiting for it to change.
static void note_poll(struct block *block, const struct lane_step *step)
{
    uint32_t warp = block->first_warp;
    if (step->where.thread != warp * WARP_SIZE + (uint32_t)__builtin_ctz(block->active[warp]))
        return;
    uint64_t poll = hash_pair(step->address + block->site, step->old),
             *latest = &block->polls[block->site % POLL_SLOTS];
    block->spins |= poll == *latest;
    *latest = poll;
}

static bool is_order_dependent(const struct instruction *instruction, enum space space)
{
    if (instruction->op == OP_LOAD)
        return space == SPACE_GLOBAL && instruction->flags & FLAG_ORDERED;
    return instruction->op == OP_ATOMIC && (instruction->results[0].low || instruction->mode >= ATOMIC_EXCHANGE ||
                                            (instruction->mode == ATOMIC_ADD && type_is_float(instruction->type)));
}

static bool may_reduce_floats(const struct instruction *atomic)
{
    return type_is_float(atomic->type) || atomic->mode == ATOMIC_MINIMUM || atomic->mode == ATOMIC_MAXIMUM ||
           atomic->mode == ATOMIC_COMPARE_SWAP;
}

void step_access(struct block *block, struct lane_step *step, bool observed)
{
    const struct instruction *instruction = step->instruction;
    struct replay *part = &block->worker->part;
    bool atomic = instruction->op == OP_ATOMIC, writes = instruction->op != OP_LOAD;
    resolve(step, instruction->space, step->sources[0] + (uint64_t)instruction->immediate);
    step->size = step->size ? step->size : type_size(instruction->type);
    part->depends_on_order |= is_order_dependent(instruction, step->space);
    part->used_atomics |= atomic && step->space == SPACE_GLOBAL;
    part->reduced_by_atomics |= atomic && step->space == SPACE_GLOBAL && may_reduce_floats(instruction);
    if (atomic && step->space == SPACE_GLOBAL && !block->plan->in_sequence && step->address % step->size == 0) {
        defer_atomic(block, step->address, step->sources[1], step->where.thread);
        return;
    }
    size_t gap;
    uint8_t *bytes = (uint8_t *)locate(block, step, writes, &gap);
    if (!bytes)
        return;
    step->old = load(bytes, step->size, gap);
    if (block->plan->request->first_ticket && step->space == SPACE_GLOBAL && draws_ticket(instruction)) {
        step->old = block->worker->has_drawn ? LATE_TICKET : block->plan->request->first_ticket - 1;
        block->worker->has_drawn = true;
        writes = false;
    }
    evaluate_access(block->plan, step);
    if (instruction->results[0].low && (atomic || instruction->flags & FLAG_ORDERED) && step->space != SPACE_LOCAL)
        note_poll(block, step);
    step_end(block, step, observed);
    if (!writes)
        return;
    block->worker->progress += (atomic || instruction->flags & FLAG_ORDERED) && step->stored != step->old;
    store(bytes, step->size, gap, step->stored);
    if (step->space == SPACE_GLOBAL)
        note_global_store(block->plan, part, slot_for(block->worker, step->address)->own, step);
}
