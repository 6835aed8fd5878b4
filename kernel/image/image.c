#include "kernel/image/containers.h"

#include <stdlib.h>
#include <string.h>

struct code ptx_code(struct arena *arena, const char *text, size_t size)
{
    size = strnlen(text, size);
    struct code code = {.kind = CODE_PTX, .bytes = arena_copy(arena, text, size), .size = size};
    const char *target = strstr(code.bytes, ".target");
    const char *name = target ? strstr(target, "sm_") : NULL;
    char *suffix;
    if (name) {
        code.architecture = code.source_architecture = (unsigned)strtoul(name + strlen("sm_"), &suffix, 10);
        code.specific = *suffix == 'a' || *suffix == 'f';
    }
    return code;
}

bool code_is_source_of(const struct code *ptx, const struct code *cubin)
{
    bool same_target = !cubin->source_architecture ||
                       (ptx->architecture == cubin->source_architecture && ptx->specific == cubin->specific);
    return ptx->from_cubin || (!ptx->beside_ir && same_target);
}

void code_merge(code_list *into, const code_list *more)
{
    bool had_ptx = false, brings_original = false;
    LIST_EACH(code, *more)
        brings_original |= code->kind == CODE_PTX && !code->from_cubin;
    size_t kept = 0;
    LIST_EACH(code, *into) {
        had_ptx |= code->kind == CODE_PTX;
        if (!(code->from_cubin && brings_original))
            into->items[kept++] = *code;
    }
    into->count = kept;
    LIST_EACH(code, *more)
        if (!(code->from_cubin && had_ptx))
            LIST_ADD(*into, *code);
}

void code_groups_release(code_groups *groups)
{
    LIST_EACH(group, *groups)
        free(group->items);
    free(groups->items);
    *groups = (code_groups){0};
}

const char *image_find_groups(struct arena *arena, const void *image, size_t size, unsigned architecture,
                              code_groups *groups)
{
    if (!size)
        return "it is empty";
    if (is_fatbin(image, size))
        return fatbin_find_code(arena, image, size, architecture, groups);
    if (is_elf(image, size) && !is_cubin(image, size))
        return host_binary_find_code(arena, image, size, architecture, groups);
    code_list group = {0};
    const char *problem = NULL;
    if (is_cubin(image, size))
        problem = cubin_find_code(arena, image, size, &group);
    else if (memmem(image, strnlen(image, size), ".version", strlen(".version")))
        LIST_ADD(group, ptx_code(arena, image, size));
    else
        problem = "it is not a fatbin, a cubin, PTX text or an ELF binary";
    LIST_ADD(*groups, group);
    return problem;
}

const char *image_find_code(struct arena *arena, const void *image, size_t size, unsigned architecture,
                            code_list *found)
{
    code_groups groups = {0};
    const char *problem = image_find_groups(arena, image, size, architecture, &groups);
    if (!problem)
        LIST_EACH(group, groups)
            code_merge(found, group);
    code_groups_release(&groups);
    return problem;
}
