// Float operations as PTX.
#include "ieee/format.h"
#include "scout/plan.h"

#include <inttypes.h>

static const char *const roundings[] = {".rn", ".rz", ".rm", ".rp", ".rna"};

static const char *modifier(const struct instruction *instruction, unsigned flag, const char *text)
{
    return instruction->flags & flag ? text : "";
}

static bool write_conversion(struct scout_plan *plan, const struct instruction *instruction)
{
    enum type to = instruction->type, from = instruction->source_type;
    bool whole = type_is_float(from) && (!type_is_float(to) || instruction->flags & FLAG_INTEGRAL);
    bool rounds = whole || !type_is_float(from) || (to != from && type_bits(to) <= type_bits(from));
    bool flushes = instruction->flags & FLAG_FLUSH && (to == TYPE_F32 || from == TYPE_F32);
    if (from == TYPE_TF32)
        return false;
    // Beside a bfloat16, the assembler wants a 16-bit integer in a register of just that size.
    bool short_source = to == TYPE_BF16 && type_bits(from) == 16 && !type_is_float(from);
    bool short_result = from == TYPE_BF16 && type_bits(to) == 16 && !type_is_float(to);
    if (short_source)
        put(plan, "cvt.u16.u32 %%a16, %%a32");
    put(plan, "cvt%s%s%s%s%s%s.%s.%s %%r%u, %%a%u", rounds ? roundings[instruction->rounding] : "", whole ? "i" : "",
        flushes ? ".ftz" : "", type_is_float(to) ? modifier(instruction, FLAG_SATURATE, ".sat") : "",
        modifier(instruction, FLAG_RELU, ".relu"), modifier(instruction, FLAG_FINITE, ".satfinite"),
        type_facts[to].ptx_name, type_facts[from].ptx_name, short_result ? 16 : scratch_bits(to),
        short_source ? 16 : scratch_bits(from));
    if (short_result)
        put(plan, "cvt.u32.u16 %%r32, %%r16");
    return true;
}

// A class's number is how many of the bounds between classes the magnitude has reached.
static void write_class_test(struct scout_plan *plan, const struct instruction *instruction)
{
    enum type type = instruction->source_type;
    unsigned bits = scratch_bits(type);
    const uint64_t bounds[] = {1, format_unit(type), format_beyond(type), format_beyond(type) + 1};
    put(plan, "and.b%u %%t%u, %%a%u, %" PRIu64, bits, bits, bits, format_sign(type) - 1);
    put(plan, "mov.b32 %%r32, %u", instruction->mode);
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        put(plan, "setp.ge.u%u %%p, %%t%u, %" PRIu64, bits, bits, bounds[i]);
        put(plan, "@%%p shr.u32 %%r32, %%r32, 1");
    }
}

static bool write_arithmetic(struct scout_plan *plan, const struct instruction *instruction)
{
    enum op op = instruction->op == OP_DIVIDE_ADD ? OP_DIVIDE : instruction->op;
    bool adds = op != instruction->op;
    if (!op_has(op, ON_FLOATS) || instruction->type != instruction->source_type)
        return false;
    const char *how = instruction->flags & FLAG_FULL_RANGE    ? ".full"
                      : instruction->flags & FLAG_APPROXIMATE ? ".approx"
                      : op_has(op, IS_ROUNDED)                ? roundings[instruction->rounding]
                                                              : "";
    const char *flush = modifier(instruction, FLAG_FLUSH, ".ftz"), *type = type_facts[instruction->type].ptx_name;
    fprintf(plan->out, "%s%s%s%s%s%s%s.%s", op_facts[op].ptx, how, flush,
            adds ? "" : modifier(instruction, FLAG_SATURATE, ".sat"), modifier(instruction, FLAG_RELU, ".relu"),
            modifier(instruction, FLAG_KEEP_NAN, ".NaN"), modifier(instruction, FLAG_XOR_SIGN, ".xorsign.abs"), type);
    put_operands(plan, instruction, op_facts[op].source_count);
    // With no rounding mode, the assembler fuses the add as it did in the kernel.
    if (adds)
        put(plan, "add%s%s.%s %%r32, %%r32, %%c32", flush, modifier(instruction, FLAG_SATURATE, ".sat"), type);
    return true;
}

// PTX has no name for what machine code does to an operand, or for the special function unit by itself.
static void write_bare(struct scout_plan *plan, const struct instruction *instruction)
{
    unsigned bits = scratch_bits(instruction->type);
    uint64_t sign = format_sign(instruction->type);
    const char *flush = modifier(instruction, FLAG_FLUSH, ".ftz");
    switch (instruction->op) {
    case OP_NEGATE: put(plan, "xor.b%u %%r%u, %%a%u, %#" PRIx64, bits, bits, bits, sign); break;
    case OP_ABSOLUTE: put(plan, "and.b%u %%r%u, %%a%u, %#" PRIx64, bits, bits, bits, sign - 1); break;
    case OP_DIVIDE: put(plan, "rcp.approx.ftz.f32 %%t32, %%b32;\nmul.rn%s.f32 %%r32, %%a32, %%t32", flush); break;
    case OP_DIVIDE_ADD:
        put(plan, "rcp.approx.ftz.f32 %%t32, %%b32;\nfma.rn%s.f32 %%r32, %%a32, %%t32, %%c32", flush);
        break;
    default:
        // PTX takes radians, and cuts their product with this factor toward zero. So did the code that made these
        // turns.
        put(plan, "abs.f32 %%t32, %%a32;\ndiv.rp.f32 %%t32, %%t32, 0f%08X;\ncopysign.f32 %%t32, %%a32, %%t32",
            TURNS_PER_RADIAN);
        put(plan, "%s.approx.ftz.f32 %%r32, %%t32", op_facts[instruction->op].ptx);
    }
}

bool write_float(struct scout_plan *plan, const struct instruction *instruction)
{
    if (op_has(instruction->op, SETS_SIGN)
            ? instruction->mode == SIGN_ONLY
            : instruction->flags & FLAG_APPROXIMATE && instruction->mode == APPROXIMATION_BARE) {
        write_bare(plan, instruction);
        return true;
    }
    switch (instruction->op) {
    case OP_CONVERT: return write_conversion(plan, instruction);
    case OP_TEST_CLASS: write_class_test(plan, instruction); return true;
    default: return write_arithmetic(plan, instruction);
    }
}
