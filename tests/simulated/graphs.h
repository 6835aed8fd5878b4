// Graphs, which stream capture and the program's own calls make. An executable graph is a clone with its own streams.
#pragma once
#include "base/memory.h"
#include "tests/simulated/handles.h"
#include "tests/simulated/streams.h"

struct node {
    CUgraphNode handle;
    CUgraphNode original; // that it is a clone of, or NULL
    struct graph *graph;
    LIST(struct node *) inputs;
    struct work work;
    LIST(struct graph *) bodies; // one for a child graph node, and those of a conditional node
    CUgraph *body_handles;
    bool disabled;
    void **arguments; // pointers into the work's bytes, once they have been asked for
    // During a launch.
    bool submitted;
    CUstream stream;
    struct point end;
};

struct handle_default {
    uint32_t value;
    bool assigned;
};

struct graph {
    void *handle;
    LIST(struct node *) nodes;
    struct graph *outer;                 // that it is a conditional node's body in, or NULL
    LIST(struct handle_default) handles; // of the outermost graph
    uint32_t *conditions;                // of an executable graph, by handle, in the GPU's memory; never freed
    unsigned long long flags;            // that it was instantiated with
    LIST(CUstream) branches;             // for what does not run in the stream of the launch
    struct point end;                    // of its latest launch
};

// graphs.c
struct graph *graph_create(enum handle_kind kind);
struct graph *graph_clone(enum handle_kind kind, const struct graph *original);
// Takes NULL.
void graph_free(struct graph *graph);
// Takes the work's bytes, also on failure.
CUresult graph_add(CUgraph graph, const CUgraphNode *inputs, size_t count, struct work work, CUgraphNode *added);
// Takes the work's bytes.
void node_set_work(struct node *node, struct work work);
// The graph's node that is a clone of this one, also inside its children. NULL when there is none.
struct node *graph_find_clone(const struct graph *graph, CUgraphNode original);

// Whether a node does such work, also inside bodies.
bool graph_has(const struct graph *graph, enum work_kind kind);

// graph_nodes.c
CUresult node_set_kernel(struct node *node, const CUDA_KERNEL_NODE_PARAMS *parameters);
