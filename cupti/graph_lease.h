// Runs the nodes of a graph that has memory nodes. Their addresses belong to the program's executable graph, so that is
// made to map them without doing its work: by an upload, or, where an allocation outlives the graph, by a launch with
// all its work disabled. The graphs' memory stays claimed until the nodes have run.
#pragma once
#include "cupti/aids.h"
#include "cupti/graph_copy.h"

struct lease {
    size_t allocations;
    size_t kept;          // that it does not free
    size_t foreign_frees; // of other graphs' allocations
};

// False without memory.
bool lease_survey(struct lease *lease, const struct graph_copy *copy);
// Marks the nodes that are `boxed`. False when the graph has to run as it is. The nodes' originals are used only if
// some allocation is kept, and must then be those of the executable graph.
bool lease_prepare(const struct lease *lease, const struct graph_copy *copy, const struct aids *aids);
// These bracket the nodes. After a false, none of the graph's work has been done.
bool lease_begin(const struct lease *lease, const struct graph_copy *copy, const struct aids *aids,
                 CUgraphExec executable, CUstream stream);
void lease_end(const struct lease *lease, const struct aids *aids, CUgraphExec executable, CUstream stream);
