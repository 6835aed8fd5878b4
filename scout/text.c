// Moves values between cells and scratch registers. The assembler removes these moves.
#include "scout/plan.h"

void put(struct scout_plan *plan, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(plan->out, format, arguments);
    va_end(arguments);
    fputs(";\n", plan->out);
}

unsigned scratch_bits(enum type type)
{
    return type_bits(type) == 64 ? 64 : type_bits(type) == 16 && type_is_float(type) ? 16 : 32;
}

void put_operands(struct scout_plan *plan, const struct instruction *instruction, unsigned source_count)
{
    fprintf(plan->out, " %%r%u", scratch_bits(instruction->type));
    for (unsigned i = 0; i < source_count; i++)
        fprintf(plan->out, ", %%%c%u", 'a' + i, scratch_bits(instruction_source_type(instruction, i)));
    fputs(";\n", plan->out);
}

// Gives a narrow integer's upper bits their meaning.
static void extend(struct scout_plan *plan, char scratch, enum type type)
{
    if (type == TYPE_PRED)
        put(plan, "and.b32 %%%c32, %%%c32, 1", scratch, scratch);
    else if (type_bits(type) < 32 && type)
        put(plan, "cvt.%c32.%s %%%c32, %%%c32", type_facts[type].is_signed ? 's' : 'u', type_facts[type].ptx_name,
            scratch, scratch);
}

void read_operand(struct scout_plan *plan, char scratch, struct operand operand, enum type type)
{
    if (scratch_bits(type) == 64) {
        put(plan, "mov.b64 %%%c64, {%%v%u, %%v%u}", scratch, operand.low, operand.high);
    } else if (scratch_bits(type) == 16) {
        put(plan, "cvt.u16.u32 %%%c16, %%v%u", scratch, operand.low);
    } else {
        put(plan, "mov.b32 %%%c32, %%v%u", scratch, operand.low);
        extend(plan, scratch, type);
    }
}

void read_predicate(struct scout_plan *plan, const char *predicate, cell name)
{
    put(plan, "and.b32 %%t32, %%v%u, 1", name);
    put(plan, "setp.ne.u32 %s, %%t32, 0", predicate);
}

void write_operand(struct scout_plan *plan, struct operand operand, enum type type)
{
    if (scratch_bits(type) == 64) {
        put(plan, "mov.b64 {%%r32, %%t32}, %%r64");
    } else if (scratch_bits(type) == 16) {
        put(plan, "cvt.u32.u16 %%r32, %%r16");
    } else {
        extend(plan, 'r', type);
    }
    if (operand.high && scratch_bits(type) != 64)
        put(plan, type_facts[type].is_signed ? "shr.s32 %%t32, %%r32, 31" : "mov.b32 %%t32, 0");
    if (operand.low)
        put(plan, "mov.b32 %%v%u, %%r32", operand.low);
    if (operand.high)
        put(plan, "mov.b32 %%v%u, %%t32", operand.high);
}

void write_predicate(struct scout_plan *plan, struct operand operand, const char *predicate)
{
    if (operand.low)
        put(plan, "selp.u32 %%v%u, 1, 0, %s", operand.low, predicate);
}
