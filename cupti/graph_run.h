// Runs a copied graph as ordinary launches and copies, which are then watched like the program's own.
#pragma once
#include "cupti/calls.h"
#include "cupti/graph_lease.h"
#include "cupti/graph_wrap.h"

// All that an executable graph would do.
struct graph_plan {
    struct graph_copy *copy; // NULL when that is not known
    struct wrapping wrapping;
    struct lease lease;
    bool has_originals; // its nodes' originals exist, and are the ones that the driver knows the executable graph by
    bool outlasted;     // a loop of it has been left to the GPU
};

// Leaves the plan without a copy when the graph's nodes cannot run outside it.
void graph_plan_make(struct graph_plan *plan, CUgraph graph);
// Without `in_driver`, its context is gone. Without `idle`, some of its work may still be queued.
void graph_plan_release(struct graph_plan *plan, bool in_driver, bool idle);
// In the current context. Returns PROBLEM_NONE, with the first error that the driver gave as the call's failure; or
// why the graph has to run as it is.
enum problem graph_run(struct graph_plan *plan, CUgraphExec executable, struct call *call, CUcontext context);
// Counts the kernels of a graph that ran as it is. Each in a conditional node counts once.
void graph_count(const struct graph_copy *copy, const struct call *call, enum problem reason);
