// Where the blocks of a cluster lie, in the grid and among shared addresses. In a launch without clusters, each block
// is one.
#include "ieee/format.h"
#include "replay/machine/block.h"

#include <stdlib.h>

static uint32_t size_along(const struct kernel *kernel, const struct launch *launch, unsigned axis)
{
    return MAX(kernel->cluster[axis] ? kernel->cluster[axis] : launch->cluster[axis], 1);
}

static uint64_t index_of(const uint32_t position[3], const uint32_t size[3])
{
    return ((uint64_t)position[2] * size[1] + position[1]) * size[0] + position[0];
}

uint64_t cluster_first_block(const struct kernel *kernel, const struct launch *launch, uint64_t block)
{
    uint32_t position[3];
    split_index(block, launch->grid, position);
    for (unsigned axis = 0; axis < 3; axis++)
        position[axis] -= position[axis] % size_along(kernel, launch, axis);
    return index_of(position, launch->grid);
}

static void list_clusters(struct plan *plan)
{
    const struct replay_request *request = plan->request;
    struct table firsts = {0};
    for (uint64_t i = 0; i < request->block_count; i++)
        *table_at(&firsts,
                  cluster_first_block(plan->kernel, request->launch, request->blocks ? request->blocks[i] : i)) = plan;
    plan->cluster_count = firsts.entries.count;
    plan->clusters = allocate(plan->cluster_count, sizeof *plan->clusters);
    for (uint64_t i = 0; i < plan->cluster_count; i++)
        plan->clusters[i] = firsts.entries.items[i].key;
    table_release(&firsts);
}

const char *plan_clusters(struct plan *plan)
{
    const struct launch *launch = plan->request->launch;
    plan->cluster_blocks = 1;
    plan->cluster_count = plan->request->block_count;
    for (unsigned axis = 0; axis < 3; axis++) {
        uint32_t size = plan->cluster_size[axis] = size_along(plan->kernel, launch, axis);
        if (size > MAX_CLUSTER_BLOCKS || (plan->cluster_blocks *= size) > MAX_CLUSTER_BLOCKS ||
            launch->grid[axis] % size)
            return "the launch has an invalid shape";
    }
    if (plan->cluster_blocks == 1)
        return launch->clustered ? "the capture does not hold the size of the launch's clusters" : NULL;
    if (plan->kernel->takes_rank_zero)
        return "the kernel runs in clusters, but its machine code shows no sign of that";
    list_clusters(plan);
    return NULL;
}

uint32_t cluster_special(const struct block *block, unsigned special)
{
    const struct plan *plan = block->plan;
    const struct launch *launch = plan->request->launch;
    unsigned axis = special_has_axes(special) ? (special - SPECIAL_CLUSTER) % 3 : 0;
    uint32_t size = plan->cluster_size[axis];
    switch (special - axis) {
    case SPECIAL_CLUSTER: return block->position[axis] / size;
    case SPECIAL_CLUSTER_COUNT: return launch->grid[axis] / size;
    case SPECIAL_IN_CLUSTER: return block->position[axis] % size;
    case SPECIAL_CLUSTER_SIZE: return size;
    case SPECIAL_CLUSTER_SHARE: return float_bits(1.0F / (float)size);
    case SPECIAL_RANK: return block->rank;
    case SPECIAL_CLUSTER_BLOCKS: return plan->cluster_blocks;
    default: return launch->cluster[0] || plan->kernel->cluster[0];
    }
}

uint64_t cluster_block(const struct plan *plan, uint64_t first_block, uint32_t rank)
{
    uint32_t place[3];
    split_index(rank, plan->cluster_size, place);
    return first_block + index_of(place, plan->request->launch->grid);
}

struct block *shared_owner(const struct block *block, uint64_t address)
{
    uint32_t rank = ((uint32_t)address ^ block->shared_origin) >> RANK_SHIFT ^ block->rank;
    return rank < block->plan->cluster_blocks ? block->cluster->blocks[rank] : NULL;
}
