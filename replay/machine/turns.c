// A cluster's blocks take turns, from their start to their end.
#include "replay/machine/block.h"

struct cluster *cluster_start(struct worker *worker, uint64_t first_block)
{
    const struct plan *plan = worker->plan;
    struct cluster *cluster = NULL;
    for (uint32_t rank = 0; rank < plan->cluster_blocks; rank++) {
        struct block *block = block_start(worker, rank ? cluster_block(plan, first_block, rank) : first_block);
        block->cluster = cluster = rank ? cluster : &block->own_cluster;
        block->rank = rank;
        block->shared_origin = plan->kernel->machine_code || plan->kernel->works_in_pairs ? rank << RANK_SHIFT : 0;
        cluster->blocks[rank] = block;
        cluster->stalls = 0;
        cluster->has_met = false;
    }
    return cluster;
}

// True when all its blocks are over.
static bool take_turns(struct cluster *cluster)
{
    bool over = true;
    const struct plan *plan = cluster->blocks[0]->plan;
    for (uint32_t turn = 0; turn < plan->cluster_blocks; turn++) {
        struct block *block =
            cluster->blocks[plan->request->schedule == SCHEDULE_BACKWARD ? plan->cluster_blocks - 1 - turn : turn];
        if (!block->over && block_run(block)) {
            block->over = true;
            cluster_recheck(cluster);
        }
        over &= block->over;
    }
    return over;
}

bool cluster_run(struct cluster *cluster)
{
    const struct worker *worker = cluster->blocks[0]->worker;
    for (uint64_t progress = worker->progress; !take_turns(cluster); progress = worker->progress) {
        if (worker->progress == progress) {
            cluster->stalls++;
            EACH_MEMBER(member, cluster)
                phases_give_up(*member);
            return false;
        }
        cluster->stalls = 0;
    }
    return true;
}

void cluster_finish(struct cluster *cluster)
{
    EACH_MEMBER(member, cluster)
        block_finish(*member);
}
