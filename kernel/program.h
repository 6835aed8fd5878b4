// PTX units and cubins that were loaded or linked together. Opening only finds their declarations; a kernel's body is
// parsed when it is asked for.
#pragma once
#include "kernel/image/image.h"
#include "kernel/ir/kernel.h"

struct program;

// The units' bytes must outlive the program. Never NULL: a unit that cannot be read is the `problem` of the kernels
// asked for.
struct program *program_open(const struct code *units, size_t count);
void program_close(struct program *program);

// Why some unit could not be read, or NULL.
const char *program_problem(const struct program *program);
// The kernels that have PTX.
size_t program_kernel_count(const struct program *program);
const char *program_kernel_name(const struct program *program, size_t index);

// Never NULL; release it with kernel_free(), before the program.
struct kernel *program_kernel(struct program *program, const char *name);
// The same from machine code; NULL when no cubin has the kernel. `disassembly` is the one that the kernel had in an
// earlier run. With NULL, it comes from the cache on disk or from nvdisasm.
struct kernel *program_machine_kernel(struct program *program, const char *name, const char *disassembly);
// Disassembles every kernel of a cubin in one go, which is much quicker than asking for them one by one.
void program_disassemble(struct program *program);

struct named_kernel {
    struct program *program;
    const char *name;
};

// The same for some kernels of several programs, whose cubins are for one architecture.
void program_disassemble_some(const struct named_kernel *kernels, size_t count);
