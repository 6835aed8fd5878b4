// Where in a PyTorch model a thread is.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// Its texts last, and are NULL when unknown.
struct model_place {
    const char *module;       // the innermost, by its qualified name; a whole model, by its class
    const char *file;         // the user's innermost line
    const char *package_file; // the innermost line of an installed model's code, inside that one
    uint32_t line, package_line;
    bool in_layer; // the module is part of a model
};

struct surroundings {
    uint64_t graph;      // of torch.compile, which is being called; or 0
    uint32_t graph_line; // in its generated file; or 0
    bool is_unnamed;     // some module or graph
};

// Looks at this thread's frames, out to the one at `outer` and not at that. Modules and graphs get their names only
// from a call that `may_enter` the interpreter (see python_enter()).
struct model_place model_place_now(uint64_t outer, bool may_enter, struct surroundings *around);
