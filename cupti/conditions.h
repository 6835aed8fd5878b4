// What the program has said of its conditional nodes and their handles, which the driver does not tell afterwards.
#pragma once
#include "cupti/driver.h"

enum { HANDLES_MAX = 64, CONDITIONAL_SWITCH = 2 }; // older headers lack the last

// The driver numbers the handles of a graph and its bodies from 1, in the order in which they were made.
struct conditions {
    unsigned count;
    struct condition {
        uint32_t initial;
        bool assigned;    // at the start of each launch
        unsigned choices; // the bodies of its switch node; 0 for any other handle
    } handles[HANDLES_MAX];
};

// False when the graph has too many handles, or they are numbered in some other way.
bool conditions_of_graph(CUgraph graph, struct conditions *conditions);
// The bodies last as long as the node. False for a node whose making was not seen.
bool conditions_of_node(CUgraphNode node, CUDA_CONDITIONAL_NODE_PARAMS *parameters);
// The program is destroying the graph.
void conditions_forget(CUgraph graph);
