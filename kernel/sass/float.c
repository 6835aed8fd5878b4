// Machine code's float arithmetic and comparisons, in every width.
#include "ieee/format.h"
#include "kernel/sass/lowering.h"

#include <string.h>

static bool is_minus_zero(const struct lowering *lowering, const struct instruction *instruction, unsigned source)
{
    return sass_is(lowering, instruction->sources[source], format_sign(instruction->type));
}

// The negation or abs that this line has just made for a source, or NULL.
static struct instruction *sign_change(struct lowering *lowering, struct operand source)
{
    for (size_t site = lowering->first_site; site < lowering->kernel->code.count && source.low; site++) {
        struct instruction *change = &lowering->kernel->code.items[site];
        if (change->results[0].low == source.low && (change->op == OP_NEGATE || change->op == OP_ABSOLUTE))
            return change;
    }
    return NULL;
}

// x + -0 is how the assembler writes a negation, an abs, a flush and a saturation.
static void simplify_sum(struct lowering *lowering, struct instruction *sum)
{
    for (unsigned i = 0; i < 2; i++) {
        struct operand other = sum->sources[!i];
        const struct instruction *change = sign_change(lowering, sum->sources[i]);
        bool saturates = sum->flags & FLAG_SATURATE;
        if (sum->rounding == ROUND_NEAREST &&
            (is_minus_zero(lowering, sum, i) || (saturates && sass_is(lowering, sum->sources[i], 0)))) {
            change = saturates ? NULL : sign_change(lowering, other);
            if (!change && (!saturates || sum->type != TYPE_F32))
                return;
            sum->op = change ? change->op : OP_CONVERT;
            sum->sources[0] = change ? change->sources[0] : other;
            sum->sources[1] = NONE;
            return;
        }
        if (change && change->op == OP_NEGATE && !is_minus_zero(lowering, sum, !i)) {
            sum->op = OP_SUBTRACT;
            sum->sources[0] = other;
            sum->sources[1] = change->sources[0];
            return;
        }
    }
}

// The assembler also writes sums and products as multiply-adds, to use another unit.
static struct operand arithmetic(struct lowering *lowering, struct instruction instruction)
{
    struct operand *sources = instruction.sources;
    if (instruction.op == OP_MULTIPLY_ADD && !(instruction.flags & FLAG_RELU) &&
        instruction.rounding == ROUND_NEAREST) {
        if (sass_is(lowering, sources[1], format_one(instruction.type)) ||
            (is_minus_zero(lowering, &instruction, 0) && sass_is(lowering, sources[1], 0))) {
            instruction.op = OP_ADD;
            sources[1] = sources[2];
        } else if (is_minus_zero(lowering, &instruction, 2)) {
            instruction.op = OP_MULTIPLY;
        }
        sources[2] = instruction.op == OP_MULTIPLY_ADD ? sources[2] : NONE;
    }
    if (instruction.op == OP_ADD)
        simplify_sum(lowering, &instruction);
    return sass_value(lowering, instruction);
}

static void lower_arithmetic(struct lowering *lowering, enum op op, enum type type)
{
    struct instruction instruction = sass_float_instruction(lowering, op, type);
    cell to = sass_target(lowering, SASS_REGISTER);
    for (unsigned i = 0; i < op_facts[op].source_count; i++)
        instruction.sources[i] = sass_real(lowering, type);
    sass_set_typed(lowering, to, type, arithmetic(lowering, instruction));
}

static void lower_float(struct lowering *lowering)
{
    lower_arithmetic(lowering, (enum op)lowering->variant, TYPE_F32);
}

static void lower_double(struct lowering *lowering)
{
    lower_arithmetic(lowering, (enum op)lowering->variant, TYPE_F64);
}

// An operand of an instruction on two floats is one float for both, or a pair of registers in either order. .NP negates
// it for the high result.
static struct operand float_of_pair(struct lowering *lowering, struct sass_operand operand, unsigned high)
{
    static const char *const forms[] = {"F32x2.HI_LO", "F32x2.LO_HI", "F32x2.HI_LO.NP", "F32x2.LO_HI.NP"};
    bool known = operand.kind == SASS_NUMBER ? !*operand.word : !strcmp(operand.word, "F32");
    for (unsigned form = 0; form < COUNT_OF(forms) && operand.kind == SASS_REGISTER; form++)
        if (!strcmp(operand.word, forms[form])) {
            operand.cell += operand.cell ? high ^ form % 2 : 0;
            operand.negated ^= high && form / 2;
            known = true;
        }
    if (!known || operand.inverted)
        sass_refuse(lowering, NULL);
    return sass_real_of(lowering, &operand, TYPE_F32, 0);
}

static void lower_two_floats(struct lowering *lowering)
{
    struct instruction instruction = sass_float_instruction(lowering, (enum op)lowering->variant, TYPE_F32);
    cell to = sass_target(lowering, SASS_REGISTER);
    struct sass_operand operands[3];
    unsigned count = MIN(op_facts[instruction.op].source_count, COUNT_OF(operands));
    for (unsigned i = 0; i < count; i++) {
        struct sass_operand *operand = sass_next(lowering, SASS_NONE);
        operands[i] = *operand;
        *operand = (struct sass_operand){.kind = operand->kind};
    }
    for (unsigned high = 0; high < 2; high++) {
        for (unsigned i = 0; i < count; i++)
            instruction.sources[i] = float_of_pair(lowering, operands[i], high);
        sass_set(lowering, to ? to + high : to, arithmetic(lowering, instruction));
    }
}

// The addend and the result are floats, and the other operands halves.
static void lower_mixed(struct lowering *lowering)
{
    struct instruction instruction = sass_float_instruction(lowering, (enum op)lowering->variant, TYPE_F32);
    struct instruction widening = {
        .op = OP_CONVERT, .type = TYPE_F32, .source_type = sass_take(lowering, "BF16") ? TYPE_BF16 : TYPE_F16};
    cell to = sass_target(lowering, SASS_REGISTER);
    unsigned last = op_facts[instruction.op].source_count - 1;
    for (unsigned i = 0; i < last; i++) {
        if (sass_next_is(lowering, SASS_NUMBER))
            sass_refuse(lowering, NULL);
        widening.sources[0] = sass_real(lowering, widening.source_type);
        instruction.sources[i] = sass_value(lowering, widening);
    }
    instruction.sources[last] = sass_real(lowering, TYPE_F32);
    sass_set(lowering, to, arithmetic(lowering, instruction));
}

// The sources of an instruction on pairs of halves.
struct pairs {
    struct sass_operand *operands[3];
    unsigned count;
    bool alike; // both elements have the same sources
};

static enum type take_half_type(struct lowering *lowering)
{
    sass_take(lowering, "MMA"); // which unit runs it
    return sass_take(lowering, "BF16_V2") ? TYPE_BF16 : TYPE_F16;
}

static struct pairs take_pairs(struct lowering *lowering, unsigned count)
{
    struct pairs pairs = {.count = count, .alike = true};
    for (unsigned i = 0; i < count; i++) {
        struct sass_operand *operand = pairs.operands[i] = sass_next(lowering, SASS_NONE);
        uint32_t bits = lowering->line.immediate;
        if (operand->kind == SASS_NUMBER)
            sass_next(lowering, SASS_NUMBER); // an immediate is printed as two numbers
        pairs.alike &= operand->kind == SASS_NUMBER ? bits >> 16 == (uint16_t)bits
                       : *operand->word             ? operand->word[1] == operand->word[4]
                                                    : operand->kind == SASS_REGISTER && !operand->cell;
    }
    return pairs;
}

// The high element comes last, and uses up the operands' modifiers.
static void read_elements(struct lowering *lowering, const struct pairs *pairs, unsigned half,
                          struct instruction *instruction)
{
    for (unsigned i = 0; i < pairs->count; i++) {
        struct sass_operand copy = *pairs->operands[i];
        instruction->sources[i] =
            sass_real_of(lowering, half || pairs->alike ? pairs->operands[i] : &copy, instruction->source_type, half);
    }
}

// The last operand is true for the minimum.
static enum op take_extreme(struct lowering *lowering)
{
    struct operand least = sass_predicate(lowering);
    if (least.low && !sass_is(lowering, least, 1))
        sass_refuse(lowering, NULL);
    return least.low ? OP_MINIMUM : OP_MAXIMUM;
}

// With .XORSIGN, the result's sign comes from the operands as they were before their abs.
static void keep_signs(struct lowering *lowering, const struct instruction *extreme)
{
    for (unsigned i = 1; i <= 2 && extreme->flags & FLAG_XOR_SIGN; i++) {
        if (!lowering->line.operands[i].absolute)
            sass_refuse(lowering, NULL);
        lowering->line.operands[i].absolute = false;
    }
}

static void lower_widening(struct lowering *lowering, struct instruction conversion, cell to)
{
    struct pairs pairs = take_pairs(lowering, 2);
    unsigned zero = pairs.operands[1]->kind == SASS_REGISTER && !pairs.operands[1]->cell;
    struct operand other = sass_real_of(lowering, pairs.operands[zero], conversion.source_type, 0);
    if (!sass_is(lowering, other, format_sign(conversion.source_type)))
        sass_refuse(lowering, NULL);
    conversion.sources[0] = sass_real_of(lowering, pairs.operands[!zero], conversion.source_type, 0);
    conversion.op = OP_CONVERT;
    conversion.type = TYPE_F32;
    sass_set(lowering, to, sass_value(lowering, conversion));
}

static void lower_halves(struct lowering *lowering)
{
    unsigned op = lowering->variant;
    struct instruction instruction = sass_float_instruction(lowering, (enum op)op, take_half_type(lowering));
    cell to = sass_target(lowering, SASS_REGISTER);
    if (op == OP_ADD && sass_take(lowering, "F32")) {
        lower_widening(lowering, instruction, to);
        return;
    }
    keep_signs(lowering, &instruction);
    struct pairs pairs = take_pairs(lowering, op_facts[op].source_count);
    struct sass_operand **operands = pairs.operands;
    // -0 * 0 + immediate is a way to load any constant.
    if (pairs.count == 3 && operands[0] && operands[1] && operands[2] && operands[0]->negated && !operands[0]->cell &&
        !operands[1]->cell && !instruction.flags && operands[1]->kind == SASS_REGISTER &&
        operands[0]->kind == SASS_REGISTER && operands[2]->kind == SASS_NUMBER) {
        *operands[0] = *operands[1] = (struct sass_operand){.kind = SASS_REGISTER};
        sass_set(lowering, to, sass_constant(lowering, lowering->line.immediate));
        return;
    }
    instruction.op = op == OP_MINIMUM ? take_extreme(lowering) : instruction.op;
    struct operand halves[2];
    for (unsigned half = 0; half < 2U - pairs.alike; half++) {
        read_elements(lowering, &pairs, half, &instruction);
        halves[half] = arithmetic(lowering, instruction);
    }
    sass_set(lowering, to, sass_permute(lowering, halves[0], halves[!pairs.alike], PACK_HALVES));
}

// The assembler joins two of the program's operations into this one.
static void lower_extreme_of_three(struct lowering *lowering)
{
    struct instruction first = sass_float_instruction(lowering, OP_MINIMUM, take_half_type(lowering));
    cell to = sass_target(lowering, SASS_REGISTER);
    struct pairs pairs = take_pairs(lowering, 3);
    if (first.flags & FLAG_XOR_SIGN)
        sass_refuse(lowering, NULL);
    first.op = take_extreme(lowering);
    struct operand halves[2];
    for (unsigned half = 0; half < 2U - pairs.alike; half++) {
        read_elements(lowering, &pairs, half, &first);
        struct instruction second = first;
        second.sources[1] = first.sources[2];
        first.sources[2] = second.sources[2] = NONE;
        second.sources[0] = arithmetic(lowering, first);
        halves[half] = arithmetic(lowering, second);
    }
    sass_set(lowering, to, sass_permute(lowering, halves[0], halves[!pairs.alike], PACK_HALVES));
}

static void lower_extreme(struct lowering *lowering)
{
    struct instruction extreme = sass_float_instruction(lowering, OP_MINIMUM, TYPE_F32);
    keep_signs(lowering, &extreme);
    cell to = sass_target(lowering, SASS_REGISTER);
    for (unsigned i = 0; i < 2; i++)
        extreme.sources[i] = sass_real(lowering, TYPE_F32);
    struct operand third = lowering->variant ? sass_real(lowering, TYPE_F32) : NONE;
    extreme.op = take_extreme(lowering);
    if (lowering->variant && extreme.flags & FLAG_XOR_SIGN)
        sass_refuse(lowering, NULL);
    if (lowering->variant) {
        extreme.sources[0] = sass_value(lowering, extreme);
        extreme.sources[1] = third;
    }
    sass_set(lowering, to, sass_value(lowering, extreme));
}

static struct instruction take_comparison(struct lowering *lowering, enum type type)
{
    struct instruction comparison = {.op = OP_COMPARE, .type = TYPE_PRED, .source_type = type};
    comparison.mode = (uint8_t)sass_take_relations(lowering);
    comparison.flags = sass_take(lowering, "FTZ") ? FLAG_FLUSH : 0;
    return comparison;
}

// The results say whether a is the extreme, and whether both are NaN. idioms.c puts the extreme itself to use.
static void lower_double_extreme(struct lowering *lowering, enum op op)
{
    cell first = sass_target(lowering, SASS_PREDICATE), neither = sass_target(lowering, SASS_PREDICATE);
    struct operand a = sass_real(lowering, TYPE_F64), b = sass_real(lowering, TYPE_F64);
    if (sass_take_combination(lowering) != OP_AND || !sass_is(lowering, sass_predicate(lowering), 1))
        sass_refuse(lowering, NULL);
    struct operand extreme = sass_value(lowering, (struct instruction){.op = op, .type = TYPE_F64, .sources = {a, b}});
    sass_set(lowering, first, sass_compare(lowering, TYPE_U64, RELATION_EQUAL, extreme, a));
    sass_set(lowering, neither, sass_compare(lowering, TYPE_F64, RELATION_UNORDERED, extreme, extreme));
}

static void lower_compare(struct lowering *lowering)
{
    unsigned type = lowering->variant;
    int extreme = type == TYPE_F64 ? sass_take_one_of(lowering, WORDS("MIN", "MAX")) : -1;
    if (extreme >= 0) {
        lower_double_extreme(lowering, extreme ? OP_MAXIMUM : OP_MINIMUM);
        return;
    }
    struct instruction comparison = take_comparison(lowering, (enum type)type);
    enum op combination = sass_take_combination(lowering);
    cell to = sass_target(lowering, SASS_PREDICATE), opposite = sass_target(lowering, SASS_PREDICATE);
    for (unsigned i = 0; i < 2; i++)
        comparison.sources[i] = sass_real(lowering, (enum type)type);
    struct operand other = sass_predicate(lowering), holds = sass_value(lowering, comparison);
    if (opposite)
        sass_set(lowering, opposite, sass_combine(lowering, combination, sass_not(lowering, holds), other));
    sass_set(lowering, to, sass_combine(lowering, combination, holds, other));
}

// .BF gives 1.0 for true, and without it every bit is set.
static struct operand true_value(struct lowering *lowering, enum type type)
{
    return sass_constant(lowering, sass_take(lowering, "BF") ? format_one(type) : type_truncate(type, UINT64_MAX));
}

static void lower_set(struct lowering *lowering)
{
    struct instruction comparison = take_comparison(lowering, TYPE_F32);
    cell to = sass_target(lowering, SASS_REGISTER);
    for (unsigned i = 0; i < 2; i++)
        comparison.sources[i] = sass_real(lowering, TYPE_F32);
    struct operand other = sass_predicate(lowering);
    struct operand holds =
        sass_combine(lowering, sass_take_combination(lowering), sass_value(lowering, comparison), other);
    sass_set(lowering, to, COMPUTE(lowering, SELECT, TYPE_U32, true_value(lowering, TYPE_F32), NONE, holds));
}

static void lower_compare_halves(struct lowering *lowering)
{
    unsigned result_kind = lowering->variant;
    struct instruction comparison = take_comparison(lowering, take_half_type(lowering));
    enum op combination = sass_take_combination(lowering);
    cell to[2] = {sass_target(lowering, (enum sass_kind)result_kind)};
    to[1] = sass_optional_target(lowering);
    struct pairs pairs = take_pairs(lowering, 2);
    struct operand other = sass_predicate(lowering), holds[2];
    for (unsigned half = 0; half < 2U - pairs.alike; half++) {
        read_elements(lowering, &pairs, half, &comparison);
        holds[1] = holds[half] = sass_combine(lowering, combination, sass_value(lowering, comparison), other);
    }
    struct operand yes = result_kind == SASS_REGISTER ? true_value(lowering, comparison.source_type) : NONE;
    for (unsigned half = 0; half < 2; half++)
        if (result_kind == SASS_PREDICATE)
            sass_set(lowering, to[half], holds[half]);
        else
            holds[half] = COMPUTE(lowering, SELECT, TYPE_U32, yes, NONE, holds[half]);
    if (result_kind == SASS_REGISTER)
        sass_set(lowering, to[0], sass_permute(lowering, holds[0], holds[1], PACK_HALVES));
}

static void lower_approximation(struct lowering *lowering)
{
    static const enum op ops[] = {
        OP_RECIPROCAL, OP_RECIPROCAL_ROOT, OP_RECIPROCAL, OP_RECIPROCAL_ROOT, OP_SQUARE_ROOT, OP_EXP2, OP_LOG2,
        OP_SINE,       OP_COSINE,          OP_TANH};
    int function =
        sass_take_one_of(lowering, WORDS("RCP64H", "RSQ64H", "RCP", "RSQ", "SQRT", "EX2", "LG2", "SIN", "COS", "TANH"));
    if (function < 0) {
        sass_refuse(lowering, NULL);
        return;
    }
    enum op op = ops[function];
    int half = op == OP_EXP2 || op == OP_TANH ? sass_take_one_of(lowering, WORDS("F16", "BF16")) : -1;
    enum type type = half < 0 ? TYPE_F32 : half ? TYPE_BF16 : TYPE_F16;
    struct instruction unit = {.op = op, .type = function < 2 ? TYPE_F64 : type, .flags = FLAG_APPROXIMATE};
    unit.flags |= op == OP_TANH || type == TYPE_F16 ? 0 : FLAG_FLUSH;
    unit.mode = op == OP_SINE || op == OP_COSINE ? APPROXIMATION_BARE : 0;
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand source = sass_real(lowering, type);
    unit.sources[0] = function < 2 ? pair_of(NONE, source) : source;
    struct operand result = sass_value(lowering, unit);
    sass_set(lowering, to, function < 2 ? high_word(result) : result);
}

// Whether a division needs its slow path, which is right for any operands. divisions.c replaces both paths.
static void lower_division_check(struct lowering *lowering)
{
    sass_set(lowering, sass_target(lowering, SASS_PREDICATE), sass_constant(lowering, 1));
    for (unsigned i = 0; i < 2; i++)
        sass_real(lowering, TYPE_F32);
}

const struct opcode sass_float_opcodes[] = {
    {"FADD", lower_float, OP_ADD},
    {"FMUL", lower_float, OP_MULTIPLY},
    {"FFMA", lower_float, OP_MULTIPLY_ADD},
    {"FADD2", lower_two_floats, OP_ADD},
    {"FMUL2", lower_two_floats, OP_MULTIPLY},
    {"FFMA2", lower_two_floats, OP_MULTIPLY_ADD},
    {"FHADD", lower_mixed, OP_ADD},
    {"FHFMA", lower_mixed, OP_MULTIPLY_ADD},
    {"DADD", lower_double, OP_ADD},
    {"DMUL", lower_double, OP_MULTIPLY},
    {"DFMA", lower_double, OP_MULTIPLY_ADD},
    {"HADD2", lower_halves, OP_ADD},
    {"HMUL2", lower_halves, OP_MULTIPLY},
    {"HFMA2", lower_halves, OP_MULTIPLY_ADD},
    {"HMNMX2", lower_halves, OP_MINIMUM},
    {"VHMNMX", lower_extreme_of_three, 0},
    {"FMNMX", lower_extreme, false},
    {"FMNMX3", lower_extreme, true},
    {"FSETP", lower_compare, TYPE_F32},
    {"DSETP", lower_compare, TYPE_F64},
    {"FSET", lower_set, 0},
    {"HSETP2", lower_compare_halves, SASS_PREDICATE},
    {"HSET2", lower_compare_halves, SASS_REGISTER},
    {"MUFU", lower_approximation, 0},
    {"FCHK", lower_division_check, 0},
    {0},
};
