// A private copy of a graph that the program has instantiated. Its nodes can be run one at a time.
#pragma once
#include "cupti/driver.h"

enum { GRAPH_LANES = 16 };

struct graph_node {
    CUgraphNode original; // the program may have destroyed it, so it is only compared
    CUgraphNode own;      // NULL in a graph that cannot be cloned, for a node that cannot be made elsewhere
    CUgraphNodeType type;
    bool disabled, awaited; // by a node in another lane
    unsigned lane;
    struct graph_node **inputs;
    size_t input_count;
    struct graph_node *parent;  // whose body it is in, or NULL
    struct graph_copy **bodies; // of a child graph node or a conditional one
    unsigned body_count;
    union {
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        CUDA_CONDITIONAL_NODE_PARAMS conditional; // without its bodies
        struct {
            struct allocation allocation; // a free node has only the base
            int device;
        };
    };
    CUlaunchAttribute attributes[3];
    unsigned attribute_count;
    uint64_t names; // see names_of_node()
    // Made when they are first needed.
    enum { SETTER_UNKNOWN, SETTER_NO, SETTER_MAYBE } setter; // whether a kernel may set a condition
    bool boxed; // a copy or a memset that touches the graph's own memory, and so has to run as a kernel
    CUgraphExec alone;
    CUevent done;
};

// Nodes that may overlap lie in different lanes, each of which gets a stream, since they may wait for each other.
struct graph_copy {
    CUgraph own;
    bool cloned;              // otherwise its own nodes have no edges, and no attributes
    struct graph_node *nodes; // sorted by original
    struct graph_node **order;
    size_t count;
    unsigned lane_count;
    CUstream streams[GRAPH_LANES]; // lane 0 is the launch's own stream
    CUevent meeting;
};

// NULL for a graph whose nodes cannot run outside it, or without memory.
struct graph_copy *graph_copy_make(CUgraph graph, struct graph_node *parent);
// Calls `visit` for each node, in an order in which they could run, and each before its bodies. Stops at a false.
bool graph_copy_walk(const struct graph_copy *copy, bool (*visit)(struct graph_node *node, void *state), void *state);
// Adds a kernel node like another to a graph, without its attributes. NULL when the driver refuses.
CUgraphNode graph_copy_kernel(CUgraphNode like, CUgraph graph, const CUgraphNode *inputs, size_t count);
// After a change to the node: drops the private graphs that hold it.
void graph_node_changed(struct graph_node *node);
// Without `in_driver`, the copy's context is gone and its handles are left alone.
void graph_copy_free(struct graph_copy *copy, bool in_driver);
// Looks in child graphs too. NULL when there is no such node.
struct graph_node *graph_copy_find(struct graph_copy *copy, CUgraphNode original);
// False when the driver does not tell for every node whether it is enabled.
bool graph_copy_ask_enabled(struct graph_copy *copy, CUgraphExec executable);
// For a kernel's node that the program has just added to a graph of its own.
void graph_name_added_kernel(CUgraphNode node);
