// Runs the nodes of a graph that has conditional ones. A kernel that sets a condition faults outside a graph that has
// the handle. So each whose module could do that runs in a private graph with handles of the same numbers, whose own
// conditional nodes read their values out afterwards. A conditional node gets such a graph too, bodies and all, for
// when the host cannot wait for its turns.
#pragma once
#include "cupti/aids.h"
#include "cupti/conditions.h"
#include "cupti/graph_copy.h"

// Zero it, and read the conditions.
struct wrapping {
    struct conditions conditions;
    // From wrapping_prepare() on.
    const struct aids *aids;
    CUcontext context;
    CUdeviceptr values;     // a word for each handle, and then two for each handle of each private graph
    size_t size, bodies;    // of those words; and of the private graphs' conditional nodes
    bool launched, refused; // the second: its private graphs could not be made
};

// Gives each node that needs one its private graph, as `alone`. False when the graph has to run as it is.
bool wrapping_prepare(struct wrapping *wrapping, const struct graph_copy *copy, const struct aids *aids,
                      CUcontext context);
// Queues what the start of a launch does to the handles.
bool wrapping_assign(struct wrapping *wrapping, CUstream stream);
// Where the handle's value is: 0 or 1, or for a switch any number.
CUdeviceptr wrapping_value(const struct wrapping *wrapping, CUgraphConditionalHandle handle);
// Without `idle`, some of its work may still be queued, and its words are never used again.
void wrapping_release(struct wrapping *wrapping, bool idle);
