// Runs the nodes of a graph that has memory nodes. Their addresses belong to the program's executable graph, so that is
// made to map them without doing its work: by an upload, or by a launch with all its work disabled. The graphs' memory
// stays claimed until the nodes have run.
#pragma once
#include "cupti/aids.h"
#include "cupti/graph_copy.h"

struct lease {
    size_t allocations;
    size_t kept;          // that it does not free
    size_t foreign_frees; // of other graphs' allocations
    bool needs_launch;    // an allocation is kept, or is a child graph's
};

// False without memory.
bool lease_survey(struct lease *lease, const struct graph_copy *copy);
// Marks the nodes that are `boxed`. False when the graph has to run as it is.
bool lease_prepare(const struct lease *lease, const struct graph_copy *copy, const struct aids *aids);
// These bracket the nodes. After a problem, none of the graph's work has been done. One that needs a launch uses the
// nodes' originals, which must be those of the executable graph.
enum problem lease_begin(const struct lease *lease, const struct graph_copy *copy, const struct aids *aids,
                         CUgraphExec executable, CUstream stream);
void lease_end(const struct lease *lease, const struct aids *aids, CUstream stream);
// Nodes that outlasted the deadline still use memory that the driver takes for free. This waits for them, for hundreds
// of deadlines, before a call that may unmap or share it. A call that is queued behind them in `stream` need not wait;
// one that has no stream gives NULL.
void lease_outwait(const CUstream *stream);
