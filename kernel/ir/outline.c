#include "kernel/ir/kernel.h"

#include <string.h>

const char *unknown_product_at(const struct kernel *kernel, size_t site)
{
    const char *reason = kernel->sites.items[site].text;
    return kernel->code.items[site].op == OP_STOP && strcasestr(reason, "mma") ? reason : NULL;
}

// A matrix product that replay does not know may be all the arithmetic there is. Machine code does not name f16 inputs.
static uint64_t types_of_product(const char *name)
{
    uint64_t types = 0;
    if (strcasestr(name, ".f32"))
        types |= UINT64_C(1) << TYPE_F32;
    if (strcasestr(name, ".bf16"))
        types |= UINT64_C(1) << TYPE_BF16;
    else if (strcasestr(name, ".f16") || (strstr(name, "HGMMA") && !strstr(name, ".TF32")))
        types |= UINT64_C(1) << TYPE_F16;
    return types;
}

void outline_add(struct outline *outline, const struct kernel *kernel, size_t site)
{
    const struct instruction *instruction = &kernel->code.items[site];
    enum op op = instruction->op;
    bool moves = op_has(op, IS_COPY) || op == OP_STORE;
    // A tensor's reduction has a part for each type that its map might name.
    bool is_guess = op == OP_ATOMIC && instruction->flags & FLAG_PART && instruction->type != TYPE_F32;
    if (!moves && op != OP_LOAD && !is_guess)
        outline->types |= UINT64_C(1) << instruction->type;
    const char *product = unknown_product_at(kernel, site);
    outline->types |= product ? types_of_product(product) : 0;
    bool passes = (moves || op == OP_ATOMIC || op_has(op, IS_EXTREME)) && !kernel->sites.items[site].routine;
    uint64_t bits;
    for (unsigned source = 0; passes && source < op_facts[op].source_count; source++)
        if (kernel_constant(kernel, instruction->sources[source], &bits))
            LIST_ADD(outline->constants, bits);
}
