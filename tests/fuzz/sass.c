// The front end for machine code. An input is a disassembly, as a capture may hold one.
#include "cli/commands.h"
#include "kernel/image/containers.h"
#include "kernel/image/cubin.h"
#include "kernel/program.h"
#include "kernel/ptx/unit.h"
#include "tests/fuzz/execute.h"

#include <stdlib.h>

enum { PARAMETER_BANK_BYTES = 0x300 };

static struct program *program;
static struct cubin *cubin;
static name_list names;

static void open_cubin(void)
{
    static struct arena arena;
    static code_list codes;
    struct image file;
    const char *problem = map_file("tests/images/bare.cubin", &file);
    problem = problem ? problem : image_find_code(&arena, file.bytes, file.size, 0, &codes);
    problem = problem ? problem : cubin_kernel_names(&arena, codes.items, &names);
    assert(!problem);
    program = program_open(codes.items, 1);
    cubin = program->cubins.items[0];
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!cubin)
        open_cubin();
    size = strnlen((const char *)bytes, size);
    char *listing = memcpy(allocate(size + 1, 1), bytes, size);
    size_t lines = 0;
    for (size_t i = 0; i < size; i++)
        lines += listing[i] == '\n';

    // The cubin's kernel is given as many instructions as the listing has.
    const struct cubin_function *function = cubin_function(cubin, names.items[0]);
    struct section *text = (struct section *)cubin_section(cubin, function->text);
    text->size = (MAX(lines, 1) - 1) * SASS_BYTES;
    text->bytes = allocate(text->size, 1);
    ((struct section *)cubin_section(cubin, function->banks[0]))->header.sh_size = PARAMETER_BANK_BYTES;

    struct kernel *kernel = program_machine_kernel(program, names.items[0], listing);
    if (!kernel->problem)
        execute(kernel);
    kernel_free(kernel);
    free((void *)text->bytes);
    free(listing);
    return 0;
}
