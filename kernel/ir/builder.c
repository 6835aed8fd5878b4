#include "kernel/ir/builder.h"

static cell constant_cell(const struct builder *builder, uint32_t bits)
{
    if (!bits)
        return CELL_ZERO;
    void **known = table_at(builder->constants, bits);
    if (!*known) {
        *known = (void *)(uintptr_t)builder->kernel->cell_count++;
        LIST_ADD(builder->kernel->constants, (struct constant){(cell)(uintptr_t)*known, bits});
    }
    return (cell)(uintptr_t)*known;
}

struct operand build_constant(const struct builder *builder, uint64_t bits)
{
    cell low = constant_cell(builder, (uint32_t)bits);
    return (struct operand){low, constant_cell(builder, (uint32_t)(bits >> 32))};
}

uint32_t build_instruction(const struct builder *builder, struct instruction instruction)
{
    instruction.source_type = instruction.source_type ? instruction.source_type : instruction.type;
    instruction.guard = builder->guard;
    instruction.guard_negated = builder->guard_negated;
    LIST_ADD(builder->kernel->code, instruction);
    LIST_ADD(builder->kernel->sites, builder->site);
    return (uint32_t)builder->kernel->code.count - 1;
}

struct operand build_value(const struct builder *builder, struct instruction instruction)
{
    instruction.results[0] = kernel_new_cells(builder->kernel, instruction.type);
    build_instruction(builder, instruction);
    return instruction.results[0];
}
