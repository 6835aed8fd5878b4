// CPython's frames, read from memory. Frameworks launch without the interpreter's lock, and taking it inside a driver
// call could deadlock.
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum code_role {
    CODE_OTHER,       // the interpreter's, or the standard library's
    CODE_USERS,       // outside the installed packages
    CODE_NAMELESS,    // the user's, or a library's, from a string
    CODE_PACKAGE,     // in an installed package
    CODE_TORCH,       // PyTorch's own, as the rest are
    CODE_TRACING,     // its first local is the OutputGraph into which Dynamo traces
    CODE_AUTOGRAD,    // where a thread waits for the backward pass
    CODE_MODULE_CALL, // its first local is a torch.nn.Module that is being called
    CODE_GRAPH_CALL,  // its first local is a graph that torch.compile has made
    CODE_GENERATED    // that graph's own Python
};

struct python_code {
    uint64_t address, file_object, name_object, line_table;
    uint64_t serial; // tells it from other code at that address
    uint32_t first_line;
    enum code_role role;
    const char *file; // lasting; NULL when unknown
};

struct python_frame {
    uint64_t address, previous, position;
    struct python_code code;
    unsigned depth;
    bool is_own; // this thread's, so it cannot change or go while it is read
};

// The user's innermost line among frames that are shown from the inside out. A zeroed struct has seen none.
struct users_line {
    const char *file;
    uint32_t line;
    bool is_final;
};

// The innermost frame of a thread state, or with 0 of this thread. False when there is none, as in any other program
// and in a CPython whose layout is not known.
bool frame_first(uint64_t thread, struct python_frame *frame);
// Moves to its caller.
bool frame_next(struct python_frame *frame);
// Whether a frame that was read earlier is still at the same instruction.
bool frame_stands_still(const struct python_frame *frame);
uint32_t frame_line(const struct python_frame *frame);
void users_line_see(struct users_line *found, const struct python_frame *frame);
// Only for a frame of this thread.
void *frame_first_local(const struct python_frame *frame);

// The thread state after this one; with 0, the first. 0 after the last.
uint64_t python_next_thread(uint64_t thread);
// These are for objects that are known to be alive, once frame_first() has succeeded.
void *python_type_of(const void *object);
const void *python_referent(const void *weak_reference);
bool python_is_free_threaded(void);
