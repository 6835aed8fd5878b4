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

void note_vector_element(struct kernel *kernel, size_t index, size_t count)
{
    size_t last = kernel->code.count - 1;
    if (count < 2 || !kernel->code.count || kernel->code.items[last].op != OP_LOAD)
        return;
    kernel->sites.items[last].vector_size = (uint8_t)(count * type_size(kernel->code.items[last].type));
    kernel->sites.items[last].vector_offset = (uint8_t)(index * type_size(kernel->code.items[last].type));
}

struct operand build_value(const struct builder *builder, struct instruction instruction)
{
    instruction.results[0] = kernel_new_cells(builder->kernel, instruction.type);
    build_instruction(builder, instruction);
    return instruction.results[0];
}

struct operand build_address(const struct builder *builder, const struct instruction *access)
{
    enum type type = access->space <= SPACE_GLOBAL ? TYPE_U64 : TYPE_U32;
    struct operand offset = build_constant(builder, type_truncate(type, (uint64_t)access->immediate));
    return access->immediate ? build_value(builder, OPERATION(ADD, type, access->sources[0], offset))
                             : access->sources[0];
}

// PTX ISA, "prmt": each mode is a table of four ordinary selectors, chosen by the last two bits of c.
struct operand build_selector(const struct builder *builder, unsigned mode, struct operand c)
{
    static const uint64_t selectors[] = {0x6543543243213210, 0x0123701267015670, 0x3333222211110000,
                                         0x3333322232113210, 0x3210221011100000, 0x3232101032321010};
    c = build_value(builder, OPERATION(AND, TYPE_U32, c, build_constant(builder, 3)));
    c = build_value(builder, OPERATION(SHIFT_LEFT, TYPE_U32, c, build_constant(builder, 4)));
    c = build_value(builder, OPERATION(SHIFT_RIGHT, TYPE_U64, build_constant(builder, selectors[mode]), c));
    return (struct operand){c.low, CELL_ZERO};
}

struct operand build_with_number(const struct builder *builder, enum op op, struct operand value, uint32_t number)
{
    return build_value(
        builder, (struct instruction){.op = op, .type = TYPE_U32, .sources = {value, build_constant(builder, number)}});
}

struct operand build_lane(const struct builder *builder)
{
    return build_value(builder, (struct instruction){.op = OP_SPECIAL, .type = TYPE_U32, .mode = SPECIAL_LANE});
}

struct operand build_from_lane(const struct builder *builder, struct operand value, struct operand first_lane,
                               unsigned ahead)
{
    return build_value(builder, (struct instruction){.op = OP_SHUFFLE,
                                                     .type = TYPE_U32,
                                                     .mode = SHUFFLE_INDEX,
                                                     .sources = {build_constant(builder, UINT32_MAX),
                                                                 {value.low, CELL_ZERO},
                                                                 build_with_number(builder, OP_ADD, first_lane, ahead),
                                                                 build_constant(builder, 31)}});
}
