// From a launch to its kernel's code. A module is opened, and a kernel parsed, when a launch first needs it.
#include "check/state.h"

#include <stdlib.h>

// A module, as one architecture sees it.
struct module_code {
    uint64_t module_id;
    struct arena arena;
    const char *problem;
    struct program *program;
    unsigned cubin_architecture; // 0 when the driver compiles the PTX itself
    bool has_ptx, from_cubin;
};

static uint64_t module_key(const struct launch *launch)
{
    return hash_pair(launch->module ? launch->module->id : 0, launch->device ? launch->device->architecture : 0);
}

struct subject *subject_of(struct session *session, const struct launch *launch)
{
    struct subject **subject =
        (struct subject **)table_at(&session->subjects, hash_pair(module_key(launch), hash_text(launch->kernel)));
    if (!*subject) {
        *subject = allocate(1, sizeof **subject);
        (*subject)->module_id = launch->module ? launch->module->id : 0;
    }
    return *subject;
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
        if (unit->kind == CODE_SASS)
            code->cubin_architecture = unit->architecture;
    }
    if (!code->problem && !found.count)
        code->problem = "the program has no code for this GPU that fpwatch can read";
    if (!code->problem)
        code->program = program_open(found.items, found.count);
    free(found.items);
    return code;
}

struct kernel *machine_kernel(struct session *session, const struct launch *launch, struct snapshot *snapshot)
{
    const struct module_code *code = table_get(&session->codes, module_key(launch));
    return program_machine_kernel(code->program, launch->kernel, snapshot ? snapshot_disassembly(snapshot) : NULL);
}

// PTX comes first, since replaying it also checks the assembler. A cubin's copy of it has lost its source lines.
static void load_kernel(struct session *session, const struct launch *launch, struct snapshot *snapshot,
                        const struct module_code *code, struct subject *subject)
{
    struct kernel *ptx = subject->kernel = program_kernel(code->program, launch->kernel);
    subject->other_code =
        code->cubin_architecture && code->cubin_architecture != ptx->architecture && !code->from_cubin;
    if (!kernel_obstacle(ptx) && !subject->other_code && !code->from_cubin && !session->options.machine_code)
        return;
    struct kernel *machine = machine_kernel(session, launch, snapshot);
    if (!machine || (code->has_ptx && !ptx->problem && (kernel_obstacle(machine) || machine->unproved))) {
        kernel_free(machine);
        return;
    }
    kernel_free(ptx);
    subject->kernel = machine;
    subject->other_code = false;
}

const char *subject_load(struct session *session, const struct launch *launch, struct snapshot *snapshot,
                         struct subject *subject)
{
    if (!launch->module || !launch->device)
        return "the kernel's code was loaded in a way that fpwatch does not follow";

    struct module_code **code = (struct module_code **)table_at(&session->codes, module_key(launch));
    *code = *code ? *code : open_module(launch);
    if ((*code)->problem)
        return (*code)->problem;
    if (!subject->kernel)
        load_kernel(session, launch, snapshot, *code, subject);
    if (snapshot && subject->kernel->disassembly)
        snapshot_put_disassembly(snapshot, subject->kernel->disassembly);
    return launch->clustered ? "thread block clusters are not replayed" : subject->kernel->problem;
}

void code_unload(struct session *session, uint64_t module_id)
{
    struct table subjects = {0}, codes = {0};
    TABLE_EACH(entry, session->subjects) {
        struct subject *subject = entry->value;
        if (module_id != UINT64_MAX && subject->module_id != module_id) {
            *table_at(&subjects, entry->key) = subject;
            continue;
        }
        kernel_free(subject->kernel);
        table_release(&subject->shapes);
        free(subject);
    }
    TABLE_EACH(entry, session->codes) {
        struct module_code *code = entry->value;
        if (module_id != UINT64_MAX && code->module_id != module_id) {
            *table_at(&codes, entry->key) = code;
            continue;
        }
        if (code->program)
            program_close(code->program);
        arena_release(&code->arena);
        free(code);
    }
    table_release(&session->subjects);
    table_release(&session->codes);
    session->subjects = subjects;
    session->codes = codes;
}
