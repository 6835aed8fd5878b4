// One block's state, from its start to its end.
#include "replay/machine/block.h"

#include "kernel/ir/tensor_memory.h"

#include <stdio.h>
#include <stdlib.h>

void split_index(uint64_t index, const uint32_t size[3], uint32_t position[3])
{
    for (unsigned axis = 0; axis < 3; axis++) {
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): launch_shape_problem() has refused an empty axis
        uint64_t above = index < size[axis] ? 0 : index / size[axis];
        position[axis] = (uint32_t)(index - above * size[axis]);
        index = above;
    }
}

void block_stop(struct block *block, uint32_t lane, enum ending ending, const char *format, ...)
{
    struct replay *part = &block->worker->part;
    if (block_stopped(block))
        return;
    part->ending = ending;
    part->stopped_at = (struct writer){block->index, block->site, lane};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(part->problem, sizeof part->problem, format, arguments);
    va_end(arguments);
}

static struct block *block_create(struct worker *worker)
{
    const struct plan *plan = worker->plan;
    struct block *block = allocate_aligned(sizeof *block);
    *block = (struct block){.worker = worker, .plan = plan, .stride = plan->stride};
    size_t cell_count = plan->kernel->cell_count + 1;
    block->cells = allocate_aligned(cell_count * plan->stride * sizeof *block->cells);
    block->ramps = allocate_aligned(cell_count * sizeof *block->ramps);
    block->forms = allocate(cell_count, 1);
    block->shared = allocate_aligned(plan->shared_size + SHARED_PADDING);
    memset(block->forms, FORM_RAMP | FORM_UNIFORM, cell_count);
    LIST_EACH(constant, plan->kernel->constants)
        cell_set_uniform(block, constant->cell, constant->bits);
    return block;
}

void block_rewind(struct block *block)
{
    const struct plan *plan = block->plan;
    // Nothing of the previous block may show, since which block that was depends on the number of cores.
    for (cell name = (cell)plan->kernel->constants.count + 1; name < plan->kernel->first_temporary; name++)
        cell_set_uniform(block, name, 0);
    if (plan->shared_size)
        memset(block->shared, 0, plan->shared_size);
    if (block->local_words)
        memset(block->local, 0, (size_t)block->local_words * block->stride * sizeof *block->local);
    if (block->tensor)
        memset(block->tensor, 0, sizeof *block->tensor * TENSOR_LANES * TENSOR_COLUMNS);
    block->tensor_units = 0;
    memset(block->polls, 0, sizeof block->polls);
    memcpy(block->active, plan->all_lanes, sizeof block->active);
    memcpy(block->live, plan->all_lanes, sizeof block->live);
    block->first_warp = 0;
    block->end_warp = plan->warps;
    block->all_active = true;
    block->dense = plan->threads == plan->stride;
    block->waiting.count = block->events = block->barriers_in_use = 0;
    block->spins = block->recorded = block->over = false;
    block->site = plan->kernel->entry;
    block->fresh = plan->request->schedule == SCHEDULE_TOGETHER;
    if (!block->fresh)
        lanes_park(block, block->live, block->site, WAIT_NONE, 0);
}

struct block *block_start(struct worker *worker, uint64_t index)
{
    const struct plan *plan = worker->plan;
    struct block *block = worker->spare ? worker->spare : block_create(worker);
    worker->spare = block->next_spare;
    block->next_spare = NULL;
    block->worker = worker;
    block->index = index;
    split_index(index, plan->request->launch->grid, block->position);
    block_rewind(block);
    struct observer *observer = plan->request->observer;
    block->observed = observer && observer->begin_block ? observer->begin_block(observer, index) : observer;
    return block;
}

void block_free(struct block *block)
{
    for (struct block *next; block; block = next) {
        next = block->next_spare;
        free(block->cells);
        free(block->ramps);
        free(block->forms);
        free(block->shared);
        free(block->local);
        free(block->waiting.items);
        free(block->tile);
        free(block->tensor);
        free(block);
    }
}
