#include "engine/code.h"
#include "engine/children.h"

#include <stdlib.h>
#include <string.h>

// A module, as one architecture sees it.
struct module_code {
    uint64_t module_id;
    struct arena arena;
    const char *problem;
    struct program *program;
    unsigned cubin_architecture; // 0 when the driver compiles the PTX itself
    bool has_ptx, from_cubin;
    bool other_source; // the cubin was not assembled from the PTX
};

static uint64_t module_key(const struct launch *launch)
{
    return hash_pair(launch->module ? launch->module->id : 0, launch->device ? launch->device->architecture : 0);
}

struct known_code *code_of(struct codes *codes, const struct launch *launch)
{
    struct known_code **known =
        (struct known_code **)table_at(&codes->kernels, hash_pair(module_key(launch), hash_text(launch->kernel)));
    if (!*known) {
        *known = allocate(1, sizeof **known);
        (*known)->module_id = launch->module ? launch->module->id : 0;
    }
    return *known;
}

static struct module_code *open_module(const struct launch *launch)
{
    struct module_code *code = allocate(1, sizeof *code);
    code->module_id = launch->module->id;
    code_list found = {0};
    for (size_t i = 0; i < launch->module->image_count && !code->problem; i++) {
        const struct image *image = &launch->module->images[i];
        code->problem = image_find_code(&code->arena, image->bytes, image->size, launch->device->architecture, &found);
    }
    LIST_EACH(unit, found) {
        code->has_ptx |= unit->kind == CODE_PTX;
        code->from_cubin |= unit->from_cubin;
        if (unit->kind != CODE_SASS)
            continue;
        code->cubin_architecture = unit->architecture;
        LIST_EACH(ptx, found)
            code->other_source |= ptx->kind == CODE_PTX && !code_is_source_of(ptx, unit);
    }
    if (!code->problem && !found.count)
        code->problem = "the program has no code for this GPU that fpwatch can read";
    if (!code->problem)
        code->program = program_open(found.items, found.count);
    free(found.items);
    return code;
}

// PTX comes first, since replaying it also checks the assembler. A cubin's copy of it has lost its source lines.
static void load_kernel(const struct codes *codes, const struct launch *launch, struct snapshot *snapshot,
                        const struct module_code *code, struct known_code *known)
{
    struct subject *subject = &known->subject;
    struct kernel *ptx = known->kernel = program_kernel(subject->program = code->program, launch->kernel);
    subject->other_code = code->other_source || (code->cubin_architecture &&
                                                 code->cubin_architecture != ptx->architecture && !code->from_cubin);
    if (!kernel_obstacle(ptx) && !subject->other_code && !code->from_cubin && !codes->machine_code)
        return;
    struct kernel *machine =
        program_machine_kernel(code->program, launch->kernel, snapshot ? snapshot_disassembly(snapshot) : NULL);
    if (!machine || (code->has_ptx && !ptx->problem && kernel_obstacle(machine))) {
        kernel_free(machine);
        return;
    }
    kernel_free(ptx);
    known->kernel = machine;
    subject->other_code = false;
}

const char *code_load(struct codes *codes, const struct launch *launch, struct snapshot *snapshot)
{
    if (!launch->module || !launch->device)
        return "the kernel's code was loaded in a way that fpwatch does not follow";
    struct known_code *known = code_of(codes, launch);
    struct module_code **code = (struct module_code **)table_at(&codes->modules, module_key(launch));
    *code = *code ? *code : open_module(launch);
    if ((*code)->problem)
        return (*code)->problem;
    if (!known->kernel) {
        load_kernel(codes, launch, snapshot, *code, known);
        outline_children((*code)->program, known->kernel);
    }
    if (snapshot && known->kernel->disassembly)
        snapshot_put_disassembly(snapshot, known->kernel->disassembly);
    return known->kernel->problem;
}

struct launch code_shape(const struct known_code *known, const struct launch *launch)
{
    struct launch shaped = *launch;
    if (known->kernel && !known->kernel->problem && known->kernel->block[0] && launch_block_threads(launch) == 1)
        memcpy(shaped.block, known->kernel->block, sizeof shaped.block);
    return shaped;
}

void code_unload(struct codes *codes, uint64_t module_id)
{
    for (size_t i = codes->kernels.entries.count; i--;) {
        struct known_code *known = codes->kernels.entries.items[i].value;
        if (module_id != UINT64_MAX && known->module_id != module_id)
            continue;
        kernel_free(known->kernel);
        footprint_release(&known->subject.habit.footprint);
        table_release(&known->shapes);
        free(known);
        table_remove(&codes->kernels, codes->kernels.entries.items[i].key);
    }
    for (size_t i = codes->modules.entries.count; i--;) {
        struct module_code *code = codes->modules.entries.items[i].value;
        if (module_id != UINT64_MAX && code->module_id != module_id)
            continue;
        if (code->program)
            program_close(code->program);
        arena_release(&code->arena);
        free(code);
        table_remove(&codes->modules, codes->modules.entries.items[i].key);
    }
    if (module_id == UINT64_MAX) {
        table_release(&codes->kernels);
        table_release(&codes->modules);
    }
}
