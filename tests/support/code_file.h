// The kernels of a PTX file or a cubin, for test programs. A file that cannot be read ends the program with one line.
#pragma once
#include "kernel/image/containers.h"
#include "kernel/ir/kernel.h"
#include "kernel/program.h"

struct code_file {
    struct arena arena;
    const void *bytes; // followed by a NUL
    code_list code;
    struct program *program;
    name_list names;
    bool machine_code; // it is a cubin, and any PTX inside is not used
};

void code_file_open(struct code_file *file, const char *path);
struct kernel *code_file_kernel(struct code_file *file, const char *name);
void code_file_close(struct code_file *file);
