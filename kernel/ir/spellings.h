// The names of modes and special registers, which the front ends read and scouts write.
#pragma once
#include "kernel/ir/instruction.h"

#include <stddef.h>

// By their enums' values, and ended by NULL.
static const char *const atomic_names[] = {"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas", NULL};
static const char *const shuffle_names[] = {"up", "down", "bfly", "idx", NULL};
static const char *const vote_names[] = {"all", "any", "uni", "ballot", NULL};

// Those with axes are followed by .x, .y or .z.
static const struct special_name {
    enum special special;
    const char *ptx, *sass; // "" where there is none
} special_names[] = {{SPECIAL_THREAD, "%tid", "SR_TID"},
                     {SPECIAL_BLOCK_SIZE, "%ntid", ""},
                     {SPECIAL_BLOCK, "%ctaid", "SR_CTAID"},
                     {SPECIAL_GRID_SIZE, "%nctaid", ""},
                     {SPECIAL_LANE, "%laneid", "SR_LANEID"},
                     {SPECIAL_LANES_EQUAL, "%lanemask_eq", "SR_EQMASK"},
                     {SPECIAL_LANES_BELOW, "%lanemask_lt", "SR_LTMASK"},
                     {SPECIAL_LANES_UP_TO, "%lanemask_le", "SR_LEMASK"},
                     {SPECIAL_LANES_ABOVE, "%lanemask_gt", "SR_GTMASK"},
                     {SPECIAL_LANES_FROM, "%lanemask_ge", "SR_GEMASK"},
                     {SPECIAL_DYNAMIC_SHARED_SIZE, "%dynamic_smem_size", ""},
                     {SPECIAL_GRID_WORKSPACE_HIGH, "%envreg1", ""},
                     {SPECIAL_GRID_WORKSPACE_LOW, "%envreg2", ""},
                     {SPECIAL_CLUSTER, "%clusterid", ""},
                     {SPECIAL_CLUSTER_COUNT, "%nclusterid", ""},
                     {SPECIAL_IN_CLUSTER, "%cluster_ctaid", ""},
                     {SPECIAL_CLUSTER_SIZE, "%cluster_nctaid", ""},
                     {SPECIAL_RANK, "%cluster_ctarank", ""},
                     {SPECIAL_CLUSTER_BLOCKS, "%cluster_nctarank", ""},
                     {SPECIAL_HAS_CLUSTERS, "%is_explicit_cluster", ""},
                     {SPECIAL_WARP, "%warpid", ""},
                     {SPECIAL_PLACEMENT, "%smid", "SR_VIRTUALSMID"},
                     {SPECIAL_PLACEMENT, "%gridid", "SR_VIRTID"},
                     {SPECIAL_CLOCK, "%clock", "SR_CLOCKLO"},
                     {SPECIAL_CLOCK, "%clock64", ""},
                     {SPECIAL_CLOCK, "%globaltimer", ""},
                     {SPECIAL_CLOCK, "%globaltimer_lo", "SR_GLOBALTIMERLO"}};
