// Two kernels need share no instruction, so they are compared by their values. Those that lead to one output are listed
// on each side. The way back from the output, through values that the other side never has, ends where they part.
#include "blame/digits/tracker.h"
#include "engine/compare/stores.h"
#include "ieee/format.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Each takes some seconds, and the first some 300 MB.
enum { RESULTS_MAX = 1 << 22, FOLLOWED_STEPS = 1 << 25, PRECISE_STEPS = 1 << 23 };

// Its tag is its position, from 1.
struct result_node {
    uint64_t bits, sources[MAX_SOURCES];
    tag operands[MAX_SOURCES];
    uint32_t site;
    uint16_t thread;
    bool leads_there, is_astray;
};

struct slice {
    struct shadow shadow;
    LIST(struct result_node) nodes;
    struct table values; // of the nodes that lead to the output
    tag root;
};

static bool computes(const struct instruction *instruction)
{
    return op_facts[instruction->op].class == CLASS_PURE && !op_facts[instruction->op].hands_on &&
           type_is_float(instruction->type);
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct slice *slice = (struct slice *)shadow;
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    if (step->skipped || !computes(instruction))
        return;
    if (slice->nodes.count == RESULTS_MAX) {
        shadow->observer.steps_left = 1;
        return;
    }
    struct result_node node = {type_truncate(instruction->type, step->results[0]), .site = step->where.site,
                               .thread = (uint16_t)step->where.thread};
    memcpy(node.sources, step->sources, sizeof node.sources);
    for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++)
        node.operands[i] = tag_of(tracked->sources[i], instruction_source_type(instruction, i));
    LIST_ADD(slice->nodes, node);
    tracked->results[0] = tags_all((tag)slice->nodes.count);
}

// The same in every type that holds the number.
static uint64_t value_key(const struct slice *slice, const struct result_node *node)
{
    return double_bits(number_value(slice->shadow.kernel->code.items[node->site].type, node->bits));
}

static void follow(struct slice *slice, const struct both_sides *both, unsigned run)
{
    const struct trial *trial = &both->sides[run]->trial;
    struct replay replay;
    struct replay_request request = trial_request(trial, &trial->all);
    shadow_start(&slice->shadow, trial->kernel, track);
    for (size_t site = 0; site < trial->kernel->code.count; site++)
        slice->shadow.watched[site] = computes(&trial->kernel->code.items[site]);
    slice->shadow.observer.steps_left = FOLLOWED_STEPS;
    request.blocks = &both->writers[run].block;
    request.block_count = 1;
    request.observer = &slice->shadow.observer;
    replay_run(&request, &replay);
    uint64_t top = both->first[run] + type_size(both->values[run].type) - 1;
    slice->root = replay.ending ? 0 : shadow_global(&slice->shadow, top - top % UNIT_BYTES);
    replay_release(&replay);
    for (tag at = slice->root; at; at--) {
        const struct result_node *node = &slice->nodes.items[at - 1];
        if (at != slice->root && !node->leads_there)
            continue;
        *table_at(&slice->values, value_key(slice, node)) = slice;
        for (unsigned i = 0; i < MAX_SOURCES; i++)
            if (node->operands[i])
                slice->nodes.items[node->operands[i] - 1].leads_there = true;
    }
}

static struct parting first_astray(struct slice *slice, const struct slice *other, uint64_t block, bool skips_products)
{
    struct parting parting = {.where.site = NO_SITE};
    LIST_EACH(node, slice->nodes)
        node->is_astray = false;
    for (tag at = slice->root; at; at--) {
        const struct result_node *node = &slice->nodes.items[at - 1];
        if ((at != slice->root && !node->is_astray) || table_get(&other->values, value_key(slice, node)))
            continue;
        if (skips_products && at != slice->root && slice->shadow.kernel->code.items[node->site].op == OP_MULTIPLY)
            continue;
        parting = (struct parting){
            {block, node->site, node->thread}, {slice->shadow.kernel->code.items[node->site].type, node->bits}, {0}};
        memcpy(parting.sources, node->sources, sizeof parting.sources);
        for (unsigned i = 0; i < MAX_SOURCES; i++)
            if (node->operands[i])
                slice->nodes.items[node->operands[i] - 1].is_astray = true;
    }
    return parting;
}

void find_parting(const struct both_sides *both, struct parting partings[RUNS])
{
    struct slice slices[RUNS] = {0};
    for (unsigned run = 0; run < RUNS; run++)
        follow(&slices[run], both, run);
    for (unsigned run = 0; run < RUNS; run++)
        partings[run] = slices[!run].root ? first_astray(&slices[run], &slices[!run], both->writers[run].block, false)
                                          : (struct parting){.where.site = NO_SITE};
    // A product that the other side fuses away is not where the values part. The sum is.
    for (unsigned run = 0; run < RUNS && partings[0].where.site != NO_SITE && partings[1].where.site != NO_SITE; run++)
        if (instruction_at(&both->sides[run]->trial, partings[run].where.site)->op == OP_MULTIPLY &&
            instruction_at(&both->sides[!run]->trial, partings[!run].where.site)->op == OP_MULTIPLY_ADD &&
            !in_routine(slices[!run].shadow.kernel, partings[!run].where.site))
            partings[run] = first_astray(&slices[run], &slices[!run], both->writers[run].block, true);
    for (unsigned run = 0; run < RUNS; run++) {
        shadow_release(&slices[run].shadow);
        table_release(&slices[run].values);
        free(slices[run].nodes.items);
    }
}

// The true values of one side's outputs, by address.
struct truths {
    struct table at;
    struct arena arena;
};

static void add_truth(struct truths *truths, uint64_t address, struct wide exact)
{
    *table_at(&truths->at, address) = arena_copy(&truths->arena, &exact, sizeof exact);
}

// The tracker takes the sums of most warpgroup products as they come, and has no true value for them.
static bool has_unfollowed_products(const struct kernel *kernel)
{
    LIST_EACH(instruction, kernel->code)
        if (instruction->op == OP_TILE && !is_followed_tile(instruction))
            return true;
    return false;
}

static void find_truths(struct truths *truths, const struct both_sides *both, unsigned run)
{
    struct trial *trial = &both->sides[run]->trial;
    enum type type = both->values[run].type;
    if (table_get(&trial->all.replay.sums, both->first[run])) {
        TABLE_EACH(entry, trial->all.replay.sums)
            if (trial->whole && ((const struct atomic_sum *)entry->value)->type == type)
                add_truth(truths, entry->key, ((const struct atomic_sum *)entry->value)->exact);
        return;
    }
    if (has_unfollowed_products(trial->kernel))
        return;
    struct tracker tracker;
    uint64_t *blocks = trial->all.blocks, block = both->writers[run].block;
    tracker_start(&tracker, trial, PRECISE_STEPS);
    trial->all.blocks = &block;
    tracker_run(&tracker, 1, NULL);
    trial->all.blocks = blocks;
    LIST_EACH(output, tracker.outputs)
        if (tracker.finished && !tracker.names.values->forgot && output->stored.type == type &&
            output->value.made_at != NO_SITE)
            add_truth(truths, output->address, output->value.exact);
    tracker_release(&tracker, NULL);
}

// Over the outputs of the first differing element's array and blocks that have true values.
void measure_errors(const struct both_sides *both, unsigned judge, double errors[RUNS])
{
    struct truths truths[RUNS] = {0};
    enum type type = both->values[0].type;
    double squares[RUNS] = {0}, norm = 0;
    for (unsigned run = 0; run < RUNS && type_is_float(type); run++)
        if (judge == run || judge == RUNS)
            find_truths(&truths[run], both, run);
    unsigned lead = !truths[0].at.entries.count;
    uint64_t shift = both->first[!lead] - both->first[lead];
    TABLE_EACH(entry, truths[lead].at) {
        uint64_t at[RUNS], bits[RUNS];
        at[lead] = entry->key;
        at[!lead] = entry->key + shift;
        const struct wide *exact[RUNS] = {entry->value, entry->value};
        if (truths[!lead].at.entries.count)
            exact[!lead] = table_get(&truths[!lead].at, at[!lead]);
        const struct page *page = table_get(&both->sides[!lead]->trial.all.replay.written.pages, page_of(at[!lead]));
        if (!exact[!lead] || translate(both, at[0]) != at[1] || !page ||
            !page_is_written(page, offset_in_page(at[!lead])) ||
            !read_actual(&both->sides[0]->trial, at[0], type_size(type), &bits[0]) ||
            !read_actual(&both->sides[1]->trial, at[1], type_size(type), &bits[1]))
            continue;
        norm += wide_double(exact[lead]) * wide_double(exact[lead]);
        for (unsigned run = 0; run < RUNS; run++) {
            struct wide error = format_is_finite(type, bits[run])
                                    ? wide_subtract(wide_value(type, bits[run]), *exact[run])
                                    : *exact[run];
            squares[run] += format_is_finite(type, bits[run]) ? wide_double(&error) * wide_double(&error) : INFINITY;
        }
    }
    for (unsigned run = 0; run < RUNS; run++) {
        errors[run] = norm > 0 ? sqrt(squares[run] / norm) : NAN;
        table_release(&truths[run].at);
        arena_release(&truths[run].arena);
    }
}
