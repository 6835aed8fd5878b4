// An optimising assembler works out an approximate function of a constant, and the reciprocal of a constant divisor,
// itself. It rounds them correctly, which the GPU would not have (conformance: the forms with immediates).
#include "kernel/ir/passes.h"

#include <stdlib.h>

static bool is_known(struct kernel *kernel, const struct usage *usage, const bool *known, uint32_t site,
                     struct operand operand)
{
    uint64_t bits;
    if (kernel_constant(kernel, operand, &bits))
        return true;
    uint32_t writer = reaching_writer(kernel, usage, site, operand.low);
    return writer != NO_SITE && known[writer];
}

void mark_folded_approximations(struct kernel *kernel)
{
    if (kernel->unoptimised || kernel->machine_code)
        return;
    struct usage *usage = count_usage(kernel);
    bool *known = allocate(kernel->code.count, sizeof *known);
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        struct instruction *instruction = &kernel->code.items[site];
        if (op_facts[instruction->op].class != CLASS_PURE || instruction->flags & FLAG_LAYOUT)
            continue;
        bool all = true, last = false;
        for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++) {
            last = is_known(kernel, usage, known, site, instruction->sources[i]);
            all &= last;
        }
        bool approximate = instruction->flags & FLAG_APPROXIMATE;
        bool foldable = instruction->type == TYPE_F32 && instruction->op != OP_TANH;
        if (approximate && foldable && last)
            instruction->mode = APPROXIMATION_FOLDED;
        known[site] = all && (!approximate || foldable);
    }
    free(known);
    free(usage);
}
