// Finds accesses to shared and global memory that nothing orders.
#include "blame/doubts/doubts.h"

#include <stdlib.h>
#include <string.h>

enum { WORD_BYTES = 4, PAGE_WORDS = PAGE_BYTES / WORD_BYTES };

struct access {
    uint64_t block;
    uint32_t cluster; // the low bits of its first block
    uint32_t site, time, block_epoch, warp_epoch;
    uint16_t thread;
    uint8_t bytes; // a bit for each byte of the word; 0 when there was no access
    bool silent;   // a store that left the word as it was
};

struct history {
    struct access store, loads[2]; // the latest load, and an earlier one that is not ordered before it
};

// An epoch ends when the threads meet. A block's is the time at which it began.
struct block_state {
    uint32_t cluster, epoch, warp_epochs[MAX_WARPS];
    uint32_t acquired_in[MAX_THREADS]; // the latest epoch in which the thread read an atomic or a flag
    bool acquired;
    struct history *shared;
    size_t shared_words;
};

struct finder {
    struct observer observer;
    uint64_t most_pages;
    bool lacked_room;
    bool has_hidden_order; // machine code for the asynchronous units may count on an order that NVIDIA does not publish
    const struct kernel *kernel;
    const struct launch *launch;
    uint32_t time; // counts the meetings of all blocks
    const struct memory *written;
    struct table pages; // of PAGE_WORDS histories
    struct conflicts conflicts;
    tag *sources;
};

static bool is_ordered(const struct access *earlier, const struct access *later)
{
    if (!earlier->bytes)
        return true;
    if (earlier->cluster == later->cluster && earlier->time < later->block_epoch)
        return true;
    bool one_warp = earlier->thread / WARP_SIZE == later->thread / WARP_SIZE;
    return earlier->block == later->block &&
           (earlier->thread == later->thread || (one_warp && earlier->warp_epoch != later->warp_epoch));
}

// Volatile shared memory is how warp-synchronous code is written, so only a global flag counts as meant.
static bool is_deliberate(const struct instruction *instruction, enum space space)
{
    return instruction->op == OP_ATOMIC || (instruction->flags & FLAG_ORDERED && space == SPACE_GLOBAL);
}

static tag race_doubt(struct conflicts *conflicts, struct conflict conflict)
{
    unsigned index = 0;
    while (index < conflicts->count && (conflicts->items[index].first.site != conflict.first.site ||
                                        conflicts->items[index].second.site != conflict.second.site))
        index++;
    if (index == MAX_CONFLICTS)
        return DOUBT_ORDER;
    if (index == conflicts->count)
        conflicts->items[conflicts->count++] = conflict;
    return 1U << (FIRST_RACE_DOUBT + index);
}

static void meet(struct finder *finder, const struct block_state *block, const struct lane_step *step,
                 const struct access *earlier, const struct access *now)
{
    if (!(earlier->bytes & now->bytes) || is_ordered(earlier, now))
        return;
    const struct instruction *first = &finder->kernel->code.items[earlier->site], *second = step->instruction;
    if (first->op == OP_ATOMIC && second->op == OP_ATOMIC && first->mode == second->mode && first->type == second->type)
        return;
    bool acquired = earlier->block != now->block ? block->acquired : block->acquired_in[now->thread] == block->epoch;
    tag doubt = DOUBT_ORDER;
    // The assembler drops a __syncwarp() where it knows that the warp is in step.
    bool in_step = finder->kernel->machine_code && earlier->block == now->block &&
                   earlier->thread / WARP_SIZE == now->thread / WARP_SIZE;
    if (in_step)
        doubt = DOUBT_MODEL;
    else if (!acquired && !finder->has_hidden_order && !is_deliberate(first, step->space) &&
             !is_deliberate(second, step->space))
        doubt =
            race_doubt(&finder->conflicts,
                       (struct conflict){
                           {earlier->block, earlier->site, earlier->thread}, step->where, step->space, step->address});
    // What a load gets is in doubt; or, between two stores, what is left.
    if (second->op != OP_LOAD)
        finder->sources[earlier->site] |= doubt;
    if (first->op != OP_LOAD)
        finder->sources[now->site] |= doubt;
}

static void chain(struct finder *finder, const struct block_state *block, const struct lane_step *step,
                  struct history *history, struct access now)
{
    if (step->instruction->op == OP_LOAD) {
        if (!history->store.silent)
            meet(finder, block, step, &history->store, &now);
        struct access *loads = history->loads;
        if (!is_ordered(&loads[0], &now) &&
            (is_ordered(&loads[1], &now) || loads[0].block != now.block || loads[1].block == now.block))
            loads[1] = loads[0];
        loads[0] = now;
        return;
    }
    if (!now.silent) {
        meet(finder, block, step, &history->loads[0], &now);
        meet(finder, block, step, &history->loads[1], &now);
        meet(finder, block, step, &history->store, &now);
    }
    now.silent &= history->store.silent || is_ordered(&history->store, &now);
    history->store = now;
}

static struct history *shared_history(struct block_state *block, uint64_t address)
{
    size_t words = address / WORD_BYTES + 1;
    if (words > block->shared_words) {
        block->shared = reallocate(block->shared, 2 * words, sizeof *block->shared);
        memset(block->shared + block->shared_words, 0, (2 * words - block->shared_words) * sizeof *block->shared);
        block->shared_words = 2 * words;
    }
    return &block->shared[words - 1];
}

// NULL for a page that the launch does not store to, or that is one too many.
static struct history *global_history(struct finder *finder, uint64_t address)
{
    struct history *page = table_get(&finder->pages, page_of(address));
    bool wanted = !page && table_get(&finder->written->pages, page_of(address));
    finder->lacked_room |= wanted && finder->pages.entries.count >= finder->most_pages;
    if (wanted && finder->pages.entries.count < finder->most_pages)
        page = *table_at(&finder->pages, page_of(address)) = allocate(PAGE_WORDS, sizeof *page);
    return page ? &page[offset_in_page(address) / WORD_BYTES] : NULL;
}

static void watch(struct observer *observer, void *state, struct lane_step *step)
{
    struct block_state *block = state;
    uint32_t thread = step->where.thread;
    if (step->skipped || (step->space != SPACE_SHARED && step->space != SPACE_GLOBAL))
        return;
    struct access now = {step->where.block,
                         block->cluster,
                         step->where.site,
                         ((struct finder *)observer)->time,
                         block->epoch,
                         block->warp_epochs[thread / WARP_SIZE],
                         (uint16_t)thread,
                         (uint8_t)(((1U << step->size) - 1) << step->address % WORD_BYTES & 0xf),
                         step->stored == step->old};
    // Shared memory starts with anything, so a first store is never silent.
    for (unsigned offset = 0; offset < step->size; offset += WORD_BYTES) {
        struct history *history = step->space == SPACE_SHARED
                                      ? shared_history(step->owner, step->address + offset)
                                      : global_history((struct finder *)observer, step->address + offset);
        if (!history)
            continue;
        now.silent &= step->space == SPACE_GLOBAL || history->store.bytes;
        chain((struct finder *)observer, block, step, history, now);
    }
    if (step->instruction->results[0].low && is_deliberate(step->instruction, step->space)) {
        block->acquired |= step->space == SPACE_GLOBAL;
        block->acquired_in[thread] = block->epoch;
    }
}

static bool enter(struct observer *observer, void *state, uint32_t site, const uint32_t running[MAX_WARPS])
{
    (void)state;
    (void)running;
    const struct instruction *instruction = &((struct finder *)observer)->kernel->code.items[site];
    return op_facts[instruction->op].class == CLASS_MEMORY && instruction->space != SPACE_LOCAL &&
           instruction->space != SPACE_PARAMETER;
}

static void synchronize(struct observer *observer, void *state, const uint32_t threads[MAX_WARPS], bool within_warps)
{
    struct block_state *block = state;
    block->epoch = within_warps ? block->epoch : ++((struct finder *)observer)->time;
    for (unsigned warp = 0; warp < MAX_WARPS; warp++)
        block->warp_epochs[warp] += threads[warp] != 0;
}

static void *begin_block(struct observer *observer, uint64_t index)
{
    struct finder *finder = (struct finder *)observer;
    struct block_state *block = allocate(1, sizeof *block);
    block->cluster = (uint32_t)cluster_first_block(finder->kernel, finder->launch, index);
    block->epoch = ++finder->time;
    return block;
}

static void end_block(struct observer *observer, void *state)
{
    (void)observer;
    free(((struct block_state *)state)->shared);
    free(state);
}

struct conflicts find_conflicts(struct trial *trial, const struct scope *scope, const struct comparison *comparison,
                                tag *sources)
{
    struct finder finder = {{begin_block, end_block, enter, watch, synchronize,
                             .steps_left = comparison_disagrees(comparison) ? UINT64_MAX : trial->budgets.race_steps},
                            trial->budgets.race_pages,
                            false,
                            trial->kernel->machine_code && kernel_is_asynchronous(trial->kernel),
                            trial->kernel,
                            trial->launch,
                            .written = &scope->replay.written,
                            .sources = sources};
    // The pages that differ get their histories first.
    LIST_EACH(address, comparison->addresses)
        if (finder.pages.entries.count < finder.most_pages / 2)
            global_history(&finder, *address);
    finder.conflicts.complete = !(comparison_disagrees(comparison) ? trial_observe : trial_look)(
                                     trial, scope, &finder.observer, "the search for races")
                                     .ending;
    if (finder.lacked_room || finder.conflicts.count == MAX_CONFLICTS)
        trial_leave_blocks(trial, "the search for races", "had no room for every address and pair of lines");
    TABLE_EACH(entry, finder.pages)
        free(entry->value);
    table_release(&finder.pages);
    return finder.conflicts;
}
