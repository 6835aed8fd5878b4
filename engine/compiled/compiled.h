// Which of the user's lines and layers each kernel of torch.compile or XLA, and each of its parts, came from.
//
// Inductor's line information ends at the file that it generated. The rest of the way leads through three texts of each
// graph: that file, whose comments list each kernel's nodes; the graph of ATen nodes; and the graph that Dynamo traced,
// which has the stacks. Text that is not understood gives no name, and never a guess.
#pragma once
#include "base/table.h"
#include "event/wire.h"

// A zeroed struct is empty.
struct compiled {
    struct table graphs, calls, fusions;
    struct arena arena;
};

// The three texts follow the message, each with its NUL.
void compiled_take(struct compiled *compiled, enum message_type type, const struct wire_graph *message, size_t size);
// Refines the launch's names, and gives it its fused lines. They last as long as `compiled`.
void compiled_name(struct compiled *compiled, const struct wire_names *where, struct launch *launch);
// The tensors that a generated kernel stores to, without their events. Returns how many there are.
size_t compiled_outputs(struct compiled *compiled, const struct wire_names *where, const struct launch *launch,
                        struct tensor *tensors, size_t room);
void compiled_release(struct compiled *compiled);
