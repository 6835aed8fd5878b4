// The front end for machine code.
#pragma once
#include "kernel/image/cubin.h"

// Never NULL. The passes have yet to run. The cubin must have a function by this name. For `disassembly`, see
// program_machine_kernel().
struct kernel *sass_kernel(const struct cubin *cubin, const char *name, const char *disassembly);
void sass_disassemble_all(struct cubin *cubin);

struct named_function {
    struct cubin *cubin;
    const char *name;
};

// Of one architecture. If this fails, sass_kernel() tries each by itself.
void sass_disassemble_some(const struct named_function *functions, size_t count);
