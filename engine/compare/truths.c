#include "engine/compare/truths.h"
#include "blame/digits/tracker.h"
#include "ieee/format.h"

#include <math.h>
#include <stdlib.h>

// For one side. Each takes some seconds.
enum { PRECISE_STEPS = 1 << 24, EARLIER_BLOCKS_MAX = 256 };

struct follower {
    const struct launch_chain *chain;
    uint64_t steps_left;
    unsigned blocks_left;
};

// The tracker takes the sums of most warpgroup products as they come, and has no true value for them.
static bool has_unfollowed_products(const struct kernel *kernel)
{
    LIST_EACH(instruction, kernel->code)
        if (op_is_tile(instruction->op) && !is_followed_tile(instruction))
            return true;
    return false;
}

// The blocks of an earlier launch that stored what a block reads.
static struct table find_suppliers(const struct trial *earlier, const struct replay *reader)
{
    struct table blocks = {0};
    struct replay attributed;
    trial_attribute(earlier, &earlier->all, &reader->read, &attributed);
    TABLE_EACH(entry, reader->read) {
        for (unsigned at = 0; (at = byte_set_next(entry->value, at, true)) < PAGE_BYTES; at++) {
            struct writer writer = writer_at(&attributed, entry->key + at);
            if (writer.site != NO_SITE)
                *table_at(&blocks, writer.block) = &blocks;
        }
    }
    replay_release(&attributed);
    return blocks;
}

static bool are_never_alike(const void *first, const void *second)
{
    return first == second;
}

static bool follow_block(struct follower *follower, unsigned index, uint64_t block, struct ranges *truths);

// Gives the side's memory map the true values of what earlier launches have left for this block.
static bool follow_suppliers(struct follower *follower, unsigned index, uint64_t block) // NOLINT(misc-no-recursion)
{
    struct run_side *side = follower->chain->sides[index];
    struct replay reader;
    struct replay_request request = trial_request(&side->trial, &side->trial.all);
    request.blocks = &block;
    request.block_count = 1;
    request.lists_reads = true;
    replay_run(&request, &reader);
    bool is_known = !reader.ending;
    for (unsigned each = 0; each < index && is_known; each++) {
        const struct run_side *earlier = follower->chain->sides[each];
        is_known = !earlier->problem && earlier->trial.whole && !earlier->trial.all.replay.sums.entries.count;
        struct table blocks = is_known ? find_suppliers(&earlier->trial, &reader) : (struct table){0};
        TABLE_EACH(supplier, blocks)
            is_known = is_known && follow_block(follower, each, supplier->key, &side->map.residues);
        table_release(&blocks);
    }
    replay_release(&reader);
    return is_known;
}

// Adds a struct residue for each float that the block computes and stores. False when some true value was lost.
// NOLINTNEXTLINE(misc-no-recursion): each call is for an earlier launch
static bool follow_block(struct follower *follower, unsigned index, uint64_t block, struct ranges *truths)
{
    struct trial *trial = &follower->chain->sides[index]->trial;
    if (!follower->blocks_left || has_unfollowed_products(trial->kernel))
        return false;
    follower->blocks_left--;
    if ((index && !follow_suppliers(follower, index, block)) || !follower->steps_left)
        return false;
    struct tracker tracker;
    uint64_t *blocks = trial->all.blocks;
    tracker_start(&tracker, trial, follower->steps_left);
    trial->all.blocks = &block;
    tracker_run(&tracker, 1, NULL);
    trial->all.blocks = blocks;
    follower->steps_left = tracker.shadow.observer.steps_left;
    bool is_known = tracker.finished && !tracker.names.values->forgot;
    LIST_EACH(output, tracker.outputs) {
        struct residue truth = {{output->address, output->address + type_size(output->stored.type), NULL},
                                output->stored.bits,
                                .value = output->value};
        truth.value.origin = truth.value.made_at = truth.value.magnifier = NO_SITE;
        truth.value.source = SOURCE_NONE;
        if (is_known && type_is_float(output->stored.type) && (index || output->value.made_at != NO_SITE))
            ranges_put(truths, &truth, sizeof truth, are_never_alike);
    }
    tracker_release(&tracker, NULL);
    return is_known;
}

static struct ranges find_truths(const struct both_sides *both, unsigned run, const struct launch_chain *chain)
{
    const struct trial *trial = &both->sides[run]->trial;
    struct ranges truths = {0};
    if (!chain->count)
        return truths;
    if (!table_get(&trial->all.replay.sums, both->first[run])) {
        struct follower follower = {chain, PRECISE_STEPS, EARLIER_BLOCKS_MAX};
        follow_block(&follower, chain->count - 1, both->writers[run].block, &truths);
        return truths;
    }
    TABLE_EACH(entry, trial->all.replay.sums) {
        const struct atomic_sum *sum = entry->value;
        struct residue truth = {{sum->address, sum->address + type_size(sum->type), NULL},
                                .value = {.exact = sum->exact, .type = sum->type}};
        if (trial->whole && chain->count == 1)
            ranges_put(&truths, &truth, sizeof truth, are_never_alike);
    }
    return truths;
}

static double squared_error(enum type type, uint64_t bits, struct wide exact)
{
    if (!format_is_finite(type, bits))
        return INFINITY;
    struct wide error = wide_subtract(wide_value(type, bits), exact);
    return wide_double(&error) * wide_double(&error);
}

// By one side's true values, over the elements of the array that both sides stored. False when there are none.
static bool judge_by(const struct both_sides *both, unsigned judge, const struct ranges truths[RUNS],
                     double errors[RUNS])
{
    enum type type = both->values[0].type;
    double squares[RUNS] = {0}, norm = 0;
    RANGES_EACH(const struct residue, truth, truths[judge]) {
        uint64_t at[RUNS], bits[RUNS];
        at[judge] = truth->range.start;
        at[!judge] = at[judge] - both->first[judge] + both->first[!judge];
        const struct page *page = table_get(&both->sides[!judge]->trial.all.replay.written.pages, page_of(at[!judge]));
        if (truth->value.type != type || translate(both, at[0]) != at[1] || !page ||
            !page_is_written(page, offset_in_page(at[!judge])) ||
            (truths[!judge].count && !ranges_at(&truths[!judge], at[!judge])) ||
            !read_actual(&both->sides[0]->trial, at[0], type_size(type), &bits[0]) ||
            !read_actual(&both->sides[1]->trial, at[1], type_size(type), &bits[1]))
            continue;
        norm += wide_double(&truth->value.exact) * wide_double(&truth->value.exact);
        for (unsigned run = 0; run < RUNS; run++)
            squares[run] += squared_error(type, bits[run], truth->value.exact);
    }
    for (unsigned run = 0; run < RUNS && norm > 0; run++)
        errors[run] = sqrt(squares[run] / norm);
    return norm > 0;
}

const char *measure_errors(const struct both_sides *both, const struct launch_chain chains[RUNS], double errors[RUNS])
{
    struct ranges truths[RUNS] = {find_truths(both, 0, &chains[0]), find_truths(both, 1, &chains[1])};
    double by[RUNS][RUNS] = {{0}};
    bool has[RUNS] = {judge_by(both, 0, truths, by[0]), judge_by(both, 1, truths, by[1])};
    for (unsigned run = 0; run < RUNS; run++) {
        ranges_release(&truths[run]);
        for (unsigned each = 0; each < chains[run].count; each++)
            ranges_release(&chains[run].sides[each]->map.residues);
    }
    if (!has[0] && !has[1])
        return "the kernels could not be followed in higher precision";
    if (has[0] && has[1] && (by[0][0] < by[0][1]) != (by[1][0] < by[1][1]))
        return "without rounding the two still differ, and so have no exact result in common";
    errors[0] = by[!has[0]][0];
    errors[1] = by[!has[0]][1];
    return NULL;
}
