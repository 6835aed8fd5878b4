#include "blame/products.h"

#include "blame/ring.h"

#include <math.h>

// A thread has a few sums of one number under way at a time.
enum { RING_SUMS = 256 };

struct adder {
    struct shadow shadow;
    struct ring *ring;
    struct writer where;
    struct product_sum found;
};

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct adder *adder = (struct adder *)shadow;
    const struct lane_step *step = tracked->step;
    enum type type = step->instruction->type;
    if (step->skipped || !step->terms || step->where.block != adder->where.block ||
        step->where.thread != adder->where.thread)
        return;
    const struct product_sum *earlier =
        step->sources[2] ? ring_get(adder->ring, tag_of(tracked->sources[2], type)) : NULL;
    struct product_sum sum = earlier ? *earlier : (struct product_sum){.exact = wide_value(type, step->sources[2])};
    sum.exact = wide_add(sum.exact, wide_from(step->products));
    if (!adder->found.first && step->where.site == adder->where.site && step->events & EVENT_OVERFLOW) {
        sum.first = sum.terms + 1;
        sum.last = sum.terms + step->terms;
    }
    sum.terms += step->terms;
    adder->found = sum.first ? sum : adder->found;
    tracked->results[0] = tags_all(ring_add(adder->ring, &sum));
}

bool follow_product_sum(struct trial *trial, struct writer where, struct product_sum *sum)
{
    struct adder adder = {.ring = ring_create(RING_SUMS, sizeof *sum), .where = where};
    shadow_start(&adder.shadow, trial->kernel, track);
    for (uint32_t site = 0; site < trial->kernel->code.count; site++) {
        const struct instruction *part = instruction_at(trial, site);
        adder.shadow.watched[site] =
            part->op == OP_MATRIX_SUM && part->immediate == instruction_at(trial, where.site)->immediate;
    }
    trial_observe_block(trial, where.block, &adder.shadow.observer, NULL);
    bool whole = adder.shadow.observer.steps_left && !adder.ring->forgot;
    shadow_release(&adder.shadow);
    ring_free(adder.ring, trial, NULL);
    *sum = adder.found;
    return whole && sum->first && isfinite(sum->exact.high);
}

static bool stores_at(const struct replay *replay, uint64_t address)
{
    const struct page *page = table_get(&replay->written.pages, page_of(address));
    return page && page_is_written(page, offset_in_page(address));
}

struct tile_search {
    uint64_t address, left;
    uint64_t cost; // of the latest block
};

// Where a block stores does not depend on its sums, so they are left out.
static bool block_stores_there(struct trial *trial, uint64_t block, struct tile_search *search)
{
    struct replay replay;
    struct replay_request request = trial_request(trial, &(struct scope){.blocks = &block, .count = 1});
    request.budget = search->left;
    request.only_places = true;
    replay_run(&request, &replay);
    bool found = stores_at(&replay, search->address);
    uint64_t spent = replay.cost + trial->kernel->cell_count * launch_block_threads(trial->launch);
    search->left = replay.ending ? 0 : search->left - MIN(search->left, spent);
    search->cost = replay.cost;
    replay_release(&replay);
    return found;
}

// Returns `total` when none is found. Blocks may draw their later tiles from a counter. At first none gets any; then
// the first block is handed each ticket in turn, until one gives it no more work.
static uint64_t find_block(struct trial *trial, uint64_t address, uint64_t total)
{
    struct tile_search search = {address, trial->budgets.tile_search, 0};
    uint64_t without_ticket = 0;
    trial->first_ticket = LATE_TICKET + 1;
    for (uint64_t block = 0; block < total && search.left; block++) {
        if (cluster_first_block(trial->kernel, trial->launch, block) == block &&
            block_stores_there(trial, block, &search))
            return block;
        without_ticket = block ? without_ticket : search.cost;
    }
    for (trial->first_ticket = 1; search.left; trial->first_ticket++) {
        if (block_stores_there(trial, 0, &search))
            return 0;
        if (search.cost <= without_ticket)
            break;
    }
    trial->first_ticket = 0;
    return total;
}

bool replay_tile_of(struct trial *trial, uint64_t address, struct value value)
{
    uint64_t total = launch_block_count(trial->launch), block = find_block(trial, address, total), bits;
    if (block == total)
        return false;
    uint64_t *blocks = allocate(1, sizeof *blocks);
    *blocks = block;
    scope_release(&trial->all);
    trial->enough_products = 0;
    scope_replay(trial, &trial->all, blocks, 1, trial->budgets.tile_search);
    const struct replay *replay = &trial->all.replay;
    return !replay->ending && !replay->lacks_input && stores_at(replay, address) &&
           read_replayed(trial, replay, address, type_size(value.type), &bits) && bits == value.bits;
}
