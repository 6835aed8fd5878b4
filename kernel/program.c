// From a program's code to a kernel: one of two front ends, then the passes.
#include "kernel/program.h"

#include "kernel/ir/passes.h"
#include "kernel/ptx/unit.h"
#include "kernel/sass/sass.h"

#include <stdlib.h>

static struct kernel *finish(struct kernel *kernel)
{
    if (kernel->problem)
        return kernel;
    mark_blocks(kernel);
    find_routines(kernel);
    mark_explicit_tests(kernel);
    infer_tensor_types(kernel);
    infer_formats(kernel);
    infer_bulk_formats(kernel);
    mark_folded_approximations(kernel);
    find_fusions(kernel);
    lay_out_blocks(kernel);
    find_rejoins(kernel);
    pack_cells(kernel);
    return kernel;
}

struct kernel *program_kernel(struct program *program, const char *name)
{
    return finish(ptx_kernel(program, name));
}

struct kernel *program_machine_kernel(struct program *program, const char *name, const char *disassembly)
{
    LIST_EACH(cubin, program->cubins)
        if (cubin_function(*cubin, name))
            return finish(sass_kernel(*cubin, name, disassembly));
    return NULL;
}

struct program *program_open(const struct code *units, size_t count)
{
    struct program *program = allocate(1, sizeof *program);
    for (size_t i = 0; i < count; i++)
        if (units[i].kind == CODE_PTX)
            ptx_read_unit(program, units[i].bytes);
        else
            LIST_ADD(program->cubins, cubin_open(&units[i]));
    return program;
}

void program_close(struct program *program)
{
    if (!program)
        return;
    LIST_EACH(unit, program->units) {
        table_release(&(*unit)->definitions);
        table_release(&(*unit)->files);
    }
    LIST_EACH(cubin, program->cubins)
        cubin_close(*cubin);
    free(program->cubins.items);
    table_release(&program->exported);
    free(program->kernels.items);
    free(program->initialized.items);
    free(program->units.items);
    arena_release(&program->arena);
    free(program);
}

const char *program_problem(const struct program *program)
{
    return program->problem;
}

size_t program_kernel_count(const struct program *program)
{
    return program->kernels.count;
}

const char *program_kernel_name(const struct program *program, size_t index)
{
    return program->kernels.items[index]->name;
}

void program_disassemble(struct program *program)
{
    LIST_EACH(cubin, program->cubins)
        sass_disassemble_all(*cubin);
}

void program_disassemble_some(const struct named_kernel *kernels, size_t count)
{
    LIST(struct named_function) functions = {0};
    for (size_t i = 0; i < count; i++)
        LIST_EACH(cubin, kernels[i].program->cubins)
            if (cubin_function(*cubin, kernels[i].name))
                LIST_ADD(functions, (struct named_function){*cubin, kernels[i].name});
    sass_disassemble_some(functions.items, functions.count);
    free(functions.items);
}
