// What the program was doing when it made a driver call, in its framework's terms.
#pragma once
#include "interpose/host.h"
#include "interpose/torch_modules.h"
#include "interpose/xla.h"

struct work {
    const char *op;
    struct model_place place;
    bool is_elsewhere; // the place is not where the thread is now
    uint64_t operation;
    uint64_t graph, forward_graph; // see struct wire_names
    uint32_t graph_line;
    struct xla_place xla;
    bool is_operators; // the operator made the call itself, and no Python that it has called
};

// torch.c
// For a call that the engine will see, or else one that is being captured. Its operator's results are then sent too.
struct work torch_work(bool captured);
// Inside an operator, the user's line that called it, where that is known without a walk of the frames.
bool torch_users_line(const char **file, uint32_t *line);
// The optimiser steps so far. False unless PyTorch is being followed.
bool torch_steps(uint64_t *count);

// Where a call is made that an operator makes itself. All zero for any other.
struct torch_place {
    int depth; // of that operator, among those that have called each other
    const char *op;
    uint64_t operation;
    uint64_t marks[7]; // equal for calls with equal names
};

struct torch_place torch_place(void);
// Of the operator that Python called, or the backward node; NULL outside them.
const char *torch_operator_name(void);

// torch_sites.c. 0 when there are too many.
uint32_t site_of(const char *op, unsigned result, const struct model_place *place);

// withheld.c
void tensors_send(struct tensor *tensor);

// captures.c
// Keeps the work of a launch that has become this node of a CUDA graph.
void captures_add(struct graph_key key, struct work work);
// A result of the operation of this thread's latest such launch.
void captures_add_output(const struct tensor *tensor);
bool captures_is_replaying(void);
// False unless the thread is running such a node. The node's tensors are sent when it ends.
bool captures_replayed_work(struct work *work);
