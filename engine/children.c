#include "engine/children.h"
#include "base/table.h"
#include "ieee/format.h"

#include <string.h>

enum { DESCENDANTS_MAX = 64 };

struct family {
    struct program *program;
    struct outline *outline;
    struct table asked; // by name
    unsigned members;
    bool has_strangers; // kernels whose code was not found
};

// The device runtime's entry points, before and after they have been linked.
static bool launches_others(const struct kernel *kernel)
{
    static const char *const marks[] = {"cudaLaunchDevice", "cudaCDP", "cudaGetParameterBuffer", "cuda_syscall_cnp"};
    for (size_t site = 0; !kernel->problem && site < kernel->code.count; site++)
        for (size_t i = 0; i < COUNT_OF(marks) && kernel->code.items[site].op == OP_STOP; i++)
            if (strstr(kernel->sites.items[site].text, marks[i]))
                return true;
    return false;
}

// NULL for a variable's name, or a function's.
static struct kernel *kernel_named(struct program *program, const char *name)
{
    for (size_t i = 0; i < program_kernel_count(program); i++)
        if (strcmp(program_kernel_name(program, i), name) == 0)
            return program_kernel(program, name);
    return NULL;
}

static void add_children(struct family *family, const struct kernel *parent)
{
    bool found = false;
    LIST_EACH(symbol, parent->symbols) {
        bool is_known = table_get(&family->asked, hash_text(symbol->name));
        struct kernel *child = is_known ? NULL : kernel_named(family->program, symbol->name);
        found |= is_known;
        if (!child)
            continue;
        found = true;
        *table_at(&family->asked, hash_text(symbol->name)) = family;
        family->has_strangers |= child->problem != NULL;
        for (size_t site = 0; site < child->code.count; site++)
            outline_add(family->outline, child, site);
        family->outline->types |= child->hidden.types;
        LIST_EACH(bits, child->hidden.constants)
            LIST_ADD(family->outline->constants, *bits);
        if (launches_others(child) && ++family->members < DESCENDANTS_MAX)
            add_children(family, child);
        kernel_free(child);
    }
    family->has_strangers |= !found;
}

void outline_children(struct program *program, struct kernel *kernel)
{
    struct family family = {program, &kernel->hidden, .members = 0};
    if (!launches_others(kernel))
        return;
    add_children(&family, kernel);
    table_release(&family.asked);
    if (!family.has_strangers && family.members < DESCENDANTS_MAX)
        return;
    // Code that was not read may compute in either wide type, and may mean any infinity that it stores.
    kernel->hidden.types |= UINT64_C(1) << TYPE_F32 | UINT64_C(1) << TYPE_F64;
    LIST_ADD(kernel->hidden.constants, format_beyond(TYPE_F32));
    LIST_ADD(kernel->hidden.constants, format_beyond(TYPE_F32) | UINT64_C(1) << (type_bits(TYPE_F32) - 1));
}
