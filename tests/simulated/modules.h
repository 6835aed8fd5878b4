// Loaded code. A module and a library are one thing with two handles, as are a function and a kernel.
#pragma once
#include "base/table.h"
#include "event/snapshot.h"
#include "kernel/ir/kernel.h"
#include "kernel/program.h"

#include <cuda.h>

struct variable {
    const char *name;
    uint64_t address, size;
};

struct parameter {
    uint32_t offset, size;
};

struct function {
    const char *name;
    struct loaded *owner;
    CUfunction as_function;
    CUkernel as_kernel;
    struct kernel *kernel;
    LIST(struct parameter) parameters;
    uint32_t parameters_size, static_shared_size;
    uint32_t most_threads;                // in a block
    _Atomic uint32_t most_dynamic_shared; // until the program asks for more
};

struct loaded {
    CUmodule as_module;
    CUlibrary as_library;
    code_list code;
    struct program *program;
    struct table functions; // by name, once they have been asked for
    LIST(struct variable) variables;
    struct snapshot *addresses; // of the variables, for replay
    struct arena arena;
};

// modules.c
// Takes either handle. NULL for a bad one.
struct function *function_of(CUfunction handle);
// Appends the code that this GPU would use from a fatbin, its wrapper, a cubin or PTX text. It lives in the arena.
CUresult find_code(struct arena *arena, const void *image, code_list *found);
// With a NUL after it, in the arena. NULL when it cannot be read.
const void *read_image_file(struct arena *arena, const char *path);

// functions.c
// Fills in a function that has its name and owner. False when the code has no such kernel.
bool function_prepare(struct function *function);
// How many of its blocks a multiprocessor holds at once.
uint32_t resident_blocks(const struct function *function, uint32_t threads, size_t dynamic_shared_size);

// variables.c
// Gives the variables their memory and first values. False when there is no room.
bool variables_create(struct loaded *loaded);
// NULL when there is none, or the driver would hide it.
const struct variable *variable_named(const struct loaded *loaded, const char *name);
