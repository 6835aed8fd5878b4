// Takes out what lowering a line at a time leaves behind.
#include "kernel/ir/passes.h"
#include "kernel/sass/lowering.h"

#include <stdlib.h>

void sass_propagate_constants(struct kernel *kernel)
{
    struct usage *usage = count_usage(kernel);
    LIST_EACH(instruction, kernel->code)
        for (unsigned i = 1; i < READ_CELLS; i++) {
            cell *read = cell_at(instruction, i);
            const struct instruction *writer = &kernel->code.items[usage[*read].writer];
            uint64_t bits;
            if (usage[*read].writes == 1 && writer->op == OP_MOVE && !writer->flags &&
                kernel_constant(kernel, writer->sources[0], &bits))
                *read = writer->sources[0].low;
        }
    free(usage);
}

static void mark_reachable(const struct kernel *kernel, bool *reachable)
{
    LIST(uint32_t) starts = {0};
    LIST_ADD(starts, kernel->entry);
    while (starts.count)
        for (uint32_t site = starts.items[--starts.count]; site < kernel->code.count && !reachable[site]; site++) {
            const struct instruction *instruction = &kernel->code.items[site];
            reachable[site] = true;
            if (instruction->op == OP_BRANCH)
                LIST_ADD(starts, (uint32_t)instruction->immediate);
            if (!falls_through(instruction))
                break;
        }
    free(starts.items);
}

void sass_outline_hidden_code(struct kernel *kernel)
{
    bool *reachable = allocate(kernel->code.count, sizeof *reachable);
    mark_reachable(kernel, reachable);
    for (size_t site = 0; site < kernel->code.count; site++)
        if (!reachable[site])
            outline_add(&kernel->hidden, kernel, site);
    free(reachable);
}

static bool only_computes(const struct instruction *instruction)
{
    enum op_class class = op_facts[instruction->op].class;
    return (class == CLASS_PURE && instruction->space != SPACE_TENSOR) || class == CLASS_STATE ||
           instruction->op == OP_REDUCE || (instruction->op == OP_LOAD && instruction->space == SPACE_PARAMETER);
}

// Keeps the reachable sites that have an effect, and all that they read from.
static void mark_needed(const struct kernel *kernel, const bool *reachable, bool *needed)
{
    bool *read = allocate(kernel->cell_count, sizeof *read);
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t site = kernel->code.count; site--;) {
            const struct instruction *instruction = &kernel->code.items[site];
            bool wanted = !only_computes(instruction);
            for (unsigned i = 0; i < MAX_RESULTS; i++)
                wanted |= read[instruction->results[i].low] || read[instruction->results[i].high];
            if (!wanted || !reachable[site] || needed[site])
                continue;
            needed[site] = grew = read[instruction->guard] = true;
            for (unsigned i = 0; i < MAX_SOURCES; i++)
                read[instruction->sources[i].low] = read[instruction->sources[i].high] = true;
            read[CELL_ZERO] = false;
        }
    }
    free(read);
}

void sass_drop_dead_code(struct kernel *kernel)
{
    uint32_t count = (uint32_t)kernel->code.count, kept = 0;
    bool *reachable = allocate(count, sizeof *reachable), *needed = allocate(count, sizeof *needed);
    uint32_t *next_kept = allocate(count + 1, sizeof *next_kept), *order = allocate(count, sizeof *order);
    mark_reachable(kernel, reachable);
    mark_needed(kernel, reachable, needed);
    next_kept[count] = NO_SITE;
    for (uint32_t site = count; site--;) {
        const struct instruction *branch = &kernel->code.items[site];
        if (branch->op == OP_BRANCH && branch->immediate > site && next_kept[branch->immediate] == next_kept[site + 1])
            needed[site] = false;
        next_kept[site] = needed[site] ? site : next_kept[site + 1];
    }
    for (uint32_t site = 0; site < count; site++)
        if (needed[site])
            order[kept++] = site;
    redirect_sites(kernel, next_kept);
    reorder_sites(kernel, order, kept);
    free(order);
    free(next_kept);
    free(needed);
    free(reachable);
}
