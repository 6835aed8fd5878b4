// Two kernels need share no instruction, so they are compared by their values. Those that lead to one output are listed
// on each side. The way back from the output, through values that the other side never has, ends where they part.
#include "engine/compare/stores.h"
#include "ieee/format.h"
#include "replay/shadow/shadow.h"

#include <stdlib.h>
#include <string.h>

// These take some 300 MB, and some seconds.
enum { RESULTS_MAX = 1 << 22, FOLLOWED_STEPS = 1 << 25 };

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
