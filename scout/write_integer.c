// Integer and bit operations as PTX. Narrow integers have been extended, so they are computed in 32 bits.
#include "scout/plan.h"

#include <string.h>

static char sign_of(enum type type)
{
    return type_facts[type].is_signed ? 's' : 'u';
}

static void write_conversion(struct scout_plan *plan, const struct instruction *instruction)
{
    enum type to = instruction->type, from = instruction->source_type;
    bool to_signed = type_facts[to].is_signed, from_signed = type_facts[from].is_signed;
    bool fits =
        to_signed == from_signed ? type_bits(to) >= type_bits(from) : to_signed && type_bits(to) > type_bits(from);
    if (instruction->flags & FLAG_SATURATE && !fits)
        put(plan, "cvt.sat.%s.%s %%r%u, %%a%u", type_facts[to].ptx_name, type_facts[from].ptx_name, scratch_bits(to),
            scratch_bits(from));
    else
        put(plan, "cvt.%c%u.%c%u %%r%u, %%a%u", sign_of(from), scratch_bits(to), sign_of(from), scratch_bits(from),
            scratch_bits(to), scratch_bits(from));
}

static void write_carrying_add(struct scout_plan *plan, const struct instruction *instruction)
{
    unsigned bits = scratch_bits(instruction->type);
    put(plan, "and.b%u %%c%u, %%c%u, 1", bits, bits, bits);
    put(plan, "add.u%u %%t%u, %%a%u, %%b%u", bits, bits, bits, bits);
    put(plan, "add.u%u %%r%u, %%t%u, %%c%u", bits, bits, bits, bits);
    put(plan, "setp.lt.u%u %%p, %%t%u, %%a%u", bits, bits, bits);
    put(plan, "setp.lt.or.u%u %%p, %%r%u, %%t%u, %%p", bits, bits, bits);
    write_predicate(plan, instruction->results[1], "%p");
}

static void write_dot_product(struct scout_plan *plan, unsigned mode)
{
    const char *opcode = !(mode & DOT_HALVES) ? "dp4a" : mode & DOT_HIGH_BYTES ? "dp2a.hi" : "dp2a.lo";
    put(plan, "%s.%c32.%c32 %%r32, %%a32, %%b32, %%c32", opcode, mode & DOT_SIGNED_A ? 's' : 'u',
        mode & DOT_SIGNED_B ? 's' : 'u');
}

// As its row spells it.
static bool write_regular(struct scout_plan *plan, const struct instruction *instruction)
{
    const char *const *twins = op_facts[instruction->op].twin, *twin = twins[instruction->mode && twins[1]];
    enum type type = instruction->source_type;
    if (!twin || (instruction->flags & FLAG_SATURATE && type != TYPE_S32))
        return false;
    const char *kind = strrchr(twin, '.');
    fprintf(plan->out, "%.*s%s.%c%u", (int)(kind - twin), twin, instruction->flags & FLAG_SATURATE ? ".sat" : "",
            kind[1] == '?' ? sign_of(type) : kind[1], scratch_bits(type));
    put_operands(plan, instruction, op_facts[instruction->op].source_count);
    if (instruction->flags & FLAG_RELU)
        put(plan, "max.s32 %%r32, %%r32, 0");
    return true;
}

bool write_integer(struct scout_plan *plan, const struct instruction *instruction)
{
    enum op op = instruction->op;
    enum type type = instruction->source_type;
    if (op == OP_CONVERT)
        write_conversion(plan, instruction);
    else if (op == OP_ADD_CARRY)
        write_carrying_add(plan, instruction);
    else if (op == OP_DOT_PRODUCT)
        write_dot_product(plan, instruction->mode);
    else if (op == OP_LOGIC)
        put(plan, "lop3.b32 %%r32, %%a32, %%b32, %%c32, %u", instruction->mode);
    else if (op == OP_MULTIPLY_WIDE && type_bits(type) < 32)
        put(plan, "mad.lo.%c32 %%r32, %%a32, %%b32, %%c32", sign_of(type));
    else if (op == OP_MULTIPLY_HIGH && type_bits(type) < 32)
        put(plan, "mul.lo.s32 %%r32, %%a32, %%b32;\nshr.u32 %%r32, %%r32, %u", type_bits(type));
    else
        return write_regular(plan, instruction);
    return true;
}
