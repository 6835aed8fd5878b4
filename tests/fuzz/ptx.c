// The front end for PTX.
#include "kernel/program.h"
#include "tests/fuzz/execute.h"

#include <stdlib.h>

enum { KERNELS_MAX = 4 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    size = strnlen((const char *)bytes, size);
    char *text = memcpy(allocate(size + 1, 1), bytes, size);
    struct program *program = program_open(&(struct code){CODE_PTX, 90, text, .size = size}, 1);
    for (size_t i = 0; i < MIN(program_kernel_count(program), KERNELS_MAX); i++) {
        struct kernel *kernel = program_kernel(program, program_kernel_name(program, i));
        if (!kernel->problem)
            execute(kernel);
        kernel_free(kernel);
    }
    program_close(program);
    free(text);
    return 0;
}
