// The code that the program has loaded, and the kernels in it.
#pragma once
#include "cupti/driver.h"

enum { KNOWN_PARAMETERS = 32 };

// A launch's function handle is a CUfunction of a module or a CUkernel of a library.
struct kernel_handle {
    CUfunction function;
    CUmodule module;
    CUlibrary library;
    const char *name; // the driver's; NULL for a handle that the driver does not know
    uint64_t module_id;
    unsigned known_parameters;
    struct parameter {
        uint16_t offset, length; // the length is 0 past the last one
    } parameters[KNOWN_PARAMETERS];
};

struct kernel_handle code_find_kernel(CUfunction function);
// Saves later launches from asking the driver for the layout of the first parameters.
void code_learn_parameters(struct kernel_handle *kernel);
// Tells the engine the kernel's module, unless it knows it.
void code_send(const struct kernel_handle *kernel);
// False only when the kernel's whole module is known to lack cudaGraphSetConditional(). For the thread whose turn it
// is.
bool code_may_set_conditions(const struct kernel_handle *kernel, uint32_t architecture);
// Lays out a launch's arguments, given in either of the driver's two ways. False when that cannot be done.
bool code_pack_parameters(const struct kernel_handle *kernel, void **arguments, void **extra, uint8_t *packed,
                          size_t room, uint32_t *size);
// Its size is 0 when there is no such variable.
struct allocation code_find_variable(const struct kernel_handle *kernel, const char *name);

uint64_t code_hash(const void *bytes, size_t size);
