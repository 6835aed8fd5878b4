// Notes which bytes of the snapshot a replay reads: for a capture to keep, to tell that one lacks them, or for its
// footprint. A replay that is not asked to has other handlers, and pays nothing.
#include "replay/machine/block.h"

#include <stdlib.h>

// What the group has stored itself is no input.
static void note_page(struct worker *worker, uint64_t page, unsigned offset, unsigned size)
{
    struct reads *reads = &worker->reads;
    if (!reads->latest || reads->latest_page != page) {
        void **slot = table_at(&reads->pages, page);
        reads->latest = *slot = *slot ? *slot : arena_allocate(&reads->arena, 1, sizeof(byte_set));
        reads->latest_page = page;
    }
    const struct translation *slot = slot_for(worker, page);
    const struct page *own = slot->address == page + 1 ? slot->own : table_get(&worker->part.written.pages, page);
    if (!own)
        byte_set_add(reads->latest, offset, size);
    for (unsigned end = offset + size, count; own && offset < end; offset += count) {
        count = MIN(end - offset, 64 - offset % 64);
        reads->latest[offset / 64] |= UINT64_MAX >> (64 - count) << offset % 64 & ~own->written[offset / 64];
    }
}

void reads_note(struct worker *worker, uint64_t address, uint64_t size)
{
    for (unsigned count; size; address += count, size -= count) {
        count = (unsigned)MIN(size, PAGE_BYTES - offset_in_page(address));
        note_page(worker, page_of(address), offset_in_page(address), count);
    }
}

// Whether the active lanes are one row whose addresses have no gaps between them.
static bool is_one_run(const struct block *block, struct operand address, unsigned size, uint32_t end)
{
    ramp low = block->ramps[address.low];
    return block->dense && end <= block->plan->threads && block->forms[address.low] & FORM_RAMP &&
           cell_is_uniform(block, address.high) && low[RAMP_FIRST] <= ~low[RAMP_RISE] && low[RAMP_PER_X] == size &&
           (end <= block->plan->block_size[0] ||
            (block->plan->block_size[2] == 1 && low[RAMP_PER_Y] == size * block->plan->block_size[0]));
}

void reads_note_and_load(struct block *block, const struct instruction *instruction)
{
    struct operand operand = instruction->sources[0];
    unsigned size = type_size(instruction->type);
    uint32_t first = block->first_warp * WARP_SIZE, end = block->end_warp * WARP_SIZE;
    bool uniform = cell_is_uniform(block, operand.low) && cell_is_uniform(block, operand.high);
    bool one_run = is_one_run(block, operand, size, end);
    uint64_t start = 0, length = 0;
    EACH_LANE(lane, block) {
        uint64_t address = operand_read(block, operand, lane) + (uint64_t)instruction->immediate;
        if (address - start > length) {
            reads_note(block->worker, start, length);
            start = address;
            length = 0;
        }
        if (instruction->space == SPACE_GLOBAL || space_of(address) == SPACE_GLOBAL)
            length = MAX(length, address - start + (uint64_t)size * (one_run ? end - first : 1));
        if (uniform || one_run)
            break;
    }
    reads_note(block->worker, start, length);
    block->plan->loads[block->site](block, instruction);
}

bool reads_commit(const struct worker *worker, struct replay *replay)
{
    const struct replay_request *request = worker->plan->request;
    bool known = true,
         keeps = request->keeps_reads || (worker->plan->notes_reads && snapshot_is_trimmed(request->snapshot));
    TABLE_EACH(entry, worker->reads.pages) {
        if (keeps && !is_invented_address(entry->key))
            known &= snapshot_keep(request->snapshot, MOMENT_BEFORE, entry->key, entry->value);
        if (!request->lists_reads)
            continue;
        void **slot = table_at(&replay->read, entry->key);
        uint64_t *all = *slot = *slot ? *slot : allocate(1, sizeof(byte_set));
        for (unsigned word = 0; word < BYTE_SET_WORDS; word++)
            all[word] |= ((const uint64_t *)entry->value)[word];
    }
    return known;
}

void reads_release(struct reads *reads)
{
    table_release(&reads->pages);
    arena_release(&reads->arena);
    *reads = (struct reads){0};
}
