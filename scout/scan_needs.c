// Whether a scan sees all that a scout would, for a kernel that can have none; and what it need not read for that.
#include "scout/plan.h"
#include "scout/scan.h"

#include <stdlib.h>
#include <string.h>

// Machine code reaches a tensor map by a few sums of constants.
enum { FOLDED_SITES = 256 };

// The arguments that a kernel stores through.
struct outputs {
    bool are_arguments; // and it stores through nothing else
    bool are_known;     // which ones
    struct argument_set set;
};

static bool fold_source(const struct scout_plan *plan, uint32_t site, unsigned source, unsigned *room, uint64_t *bits);

// NOLINTNEXTLINE(misc-no-recursion): FOLDED_SITES
static bool fold_cell(const struct scout_plan *plan, uint32_t site, unsigned source, cell name, unsigned *room,
                      uint64_t *bits)
{
    const struct instruction *code = plan->kernel->code.items;
    if (kernel_constant(plan->kernel, (struct operand){name, CELL_ZERO}, bits))
        return true;
    uint32_t writer = NO_SITE;
    EACH_EDGE(edge, plan, site) {
        if (edge->source != source || !instruction_writes(&code[edge->writer], name))
            continue;
        if (writer != NO_SITE && writer != edge->writer)
            return false;
        writer = edge->writer;
    }
    uint64_t terms[2] = {0};
    if (writer == NO_SITE || !*room || (code[writer].op != OP_MOVE && code[writer].op != OP_ADD) ||
        type_is_float(code[writer].type) || type_bits(code[writer].type) < 32)
        return false;
    --*room;
    for (unsigned i = 0; i < op_facts[code[writer].op].source_count; i++)
        if (!fold_source(plan, writer, i, room, &terms[i]))
            return false;
    *bits = (uint32_t)((terms[0] + terms[1]) >> (code[writer].results[0].low == name ? 0 : 32));
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): FOLDED_SITES
static bool fold_source(const struct scout_plan *plan, uint32_t site, unsigned source, unsigned *room, uint64_t *bits)
{
    struct operand operand = plan->kernel->code.items[site].sources[source];
    uint64_t high;
    if (!fold_cell(plan, site, source, operand.low, room, bits) ||
        !fold_cell(plan, site, source, operand.high, room, &high))
        return false;
    *bits |= high << 32;
    return true;
}

// A tensor map among the parameters has its address there too, in its first word.
static void add_mapped_output(const struct scout_plan *plan, uint32_t site, struct outputs *outputs)
{
    uint64_t map;
    bool is_known = fold_source(plan, site, 0, &(unsigned){FOLDED_SITES}, &map) && map >> 32 == WINDOW_PARAMETER &&
                    (uint32_t)map < plan->request->parameters_size;
    outputs->are_arguments &= !plan->site_bases[site];
    outputs->are_known &= is_known;
    if (is_known)
        argument_set_add(&outputs->set, (uint32_t)map);
}

static struct outputs find_outputs(struct scout_plan *plan)
{
    struct outputs outputs = {true, .are_known = plan->base_count < MAX_BASES};
    const struct instruction *whole = NULL;
    for (uint32_t site = 0; site < plan->kernel->code.count; site++) {
        const struct instruction *access = &plan->kernel->code.items[site];
        whole = access->flags & FLAG_PART ? whole : access;
        // A pointer that is picked from a list among the parameters has no base.
        outputs.are_known &= op_facts[access->op].class != CLASS_MEMORY || access->space != SPACE_PARAMETER ||
                             type_bits(access->type) < 32 ||
                             kernel_constant(plan->kernel, access->sources[0], &(uint64_t){0});
        if (!may_be_global(access) || access->op == OP_LOAD)
            continue;
        if (whole && whole->op == OP_BULK && whole->immediate) {
            add_mapped_output(plan, site, &outputs);
            continue;
        }
        outputs.are_arguments &= plan->site_bases[site] && !has_only_variable_bases(plan, site);
        EACH_BASE(base, plan->site_bases[site])
            if (!plan->bases[base].is_variable)
                argument_set_add(&outputs.set, plan->bases[base].index);
    }
    return outputs;
}

// A pointer that is null in this launch has not been traced, so it is not among them.
static struct argument_set list_inputs(const struct scout_request *request, const struct outputs *outputs)
{
    struct argument_set inputs = {0};
    for (uint32_t at = 0; at + sizeof(uint64_t) <= request->parameters_size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, request->parameters + at, sizeof word);
        if (is_traced_pointer(word) && !argument_set_has(&outputs->set, at))
            argument_set_add(&inputs, at);
    }
    return inputs;
}

// What follows from constants needs a test no more than a constant does.
static bool tests_only_stores(struct scout_plan *plan, bool by_branches)
{
    const uint8_t *varying = NULL;
    LIST_EACH(test, plan->tests) {
        if (test->class == TEST_SPECIAL && may_be_global(&plan->kernel->code.items[test->site]))
            continue;
        varying = varying ? varying : find_varying_operands(plan, by_branches);
        if (varying[test->site] >> test->source & 1)
            return false;
    }
    return true;
}

struct scan_needs scan_needs_of(const struct scout_request *request)
{
    const struct kernel *kernel = request->kernel;
    struct scout_plan plan = {.request = request, .kernel = kernel};
    struct scan_needs needs = {0};
    bool shows_all = !kernel_obstacle(kernel) && !kernel->has_textures &&
                     !scan_leaves_out_patterns(kernel, request->parameters, request->parameters_size) &&
                     !find_edges(&plan);
    if (shows_all)
        choose_tests(&plan);
    shows_all = shows_all && tests_only_stores(&plan, false) && tests_only_stores(&plan, true);
    if (shows_all) {
        find_bases(&plan);
        struct outputs outputs = find_outputs(&plan);
        needs.suffices = outputs.are_arguments;
        if (needs.suffices && outputs.are_known)
            needs.inputs = list_inputs(request, &outputs);
    }
    free(plan.edges.items);
    free(plan.tests.items);
    arena_release(&plan.arena);
    return needs;
}
