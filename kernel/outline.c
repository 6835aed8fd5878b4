#include "kernel/kernel.h"

#include <string.h>

void outline_add(struct outline *outline, const struct kernel *kernel, size_t site)
{
    const struct instruction *instruction = &kernel->code.items[site];
    enum op op = instruction->op;
    bool moves = op == OP_MOVE || op == OP_SELECT || op == OP_STORE;
    if (!moves && op != OP_LOAD)
        outline->types |= UINT64_C(1) << instruction->type;
    // A matrix product that replay does not know may be all the arithmetic there is. Its name has the type of its sums.
    const char *product = op == OP_STOP ? strcasestr(kernel->sites.items[site].text, "mma") : NULL;
    if (product && (strcasestr(product, ".f32") || strcasestr(product, ".f16")))
        outline->types |= UINT64_C(1) << (strcasestr(product, ".f32") ? TYPE_F32 : TYPE_F16);
    bool passes =
        (moves || op == OP_ATOMIC || op == OP_MINIMUM || op == OP_MAXIMUM) && !kernel->sites.items[site].routine;
    uint64_t bits;
    for (unsigned source = 0; passes && source < op_facts[op].source_count; source++)
        if (kernel_constant(kernel, instruction->sources[source], &bits))
            LIST_ADD(outline->constants, bits);
}
