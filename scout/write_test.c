// A scout's tests. A test only changes two registers, so it adds no branch.
#include "ieee/format.h"
#include "scout/plan.h"

#include <inttypes.h>
#include <math.h>

static const double LARGEST_FAST_DIVISOR = 0x1p126, LARGEST_FAST_ANGLE = 4096;

// Halves are tested as floats.
static enum type tested_type(enum type type)
{
    return type == TYPE_F64 ? TYPE_F64 : TYPE_F32;
}

// Puts the value into %x32 or %x64.
static void fetch(struct scout_plan *plan, char scratch, enum type type)
{
    if (type == TYPE_F16)
        put(plan, "cvt.f32.f16 %%x32, %%%c16", scratch);
    else if (type == TYPE_BF16)
        put(plan, "cvt.u32.u16 %%x32, %%%c16;\nshl.b32 %%x32, %%x32, 16", scratch);
    else
        put(plan, "mov.b%u %%x%u, %%%c%u", scratch_bits(type), scratch_bits(type), scratch, scratch_bits(type));
}

// %p = (%x `relation` number), joined to %p by `logic` unless that is NULL.
static void compare(struct scout_plan *plan, enum type type, const char *relation, double number, const char *logic)
{
    type = tested_type(type);
    put(plan, "setp.%s%s%s.%s %%p, %%x%u, 0%c%0*" PRIX64 "%s", relation, logic ? "." : "", logic ? logic : "",
        type_facts[type].ptx_name, type_bits(type), type == TYPE_F64 ? 'd' : 'f', (int)type_bits(type) / 4,
        number_from(type, number), logic ? ", %p" : "");
}

static void compare_magnitude(struct scout_plan *plan, enum type type, const char *relation, double number,
                              const char *logic)
{
    unsigned bits = type_bits(tested_type(type));
    put(plan, "abs.f%u %%x%u, %%x%u", bits, bits, bits);
    compare(plan, type, relation, number, logic);
}

static void test_range(struct scout_plan *plan, const struct instruction *instruction, enum type type)
{
    if (instruction->op != OP_CONVERT) {
        compare_magnitude(plan, type, "gt",
                          op_has(instruction->op, TAKES_ANGLE) ? LARGEST_FAST_ANGLE : LARGEST_FAST_DIVISOR, NULL);
        return;
    }
    bool is_signed = type_facts[instruction->type].is_signed;
    double beyond = ldexp(1, (int)type_bits(instruction->type) - is_signed);
    compare(plan, type, "ge", beyond, NULL);
    compare(plan, type, is_signed ? "lt" : "le", is_signed ? -beyond : -1, "or");
}

// The operands are still in %a to %c.
static void test_birth(struct scout_plan *plan, const struct instruction *instruction, bool nan)
{
    compare_magnitude(plan, instruction->type, nan ? "nan" : "eq", INFINITY, NULL);
    for (unsigned i = 0; i < op_facts[instruction->op].source_count; i++) {
        fetch(plan, (char)('a' + i), instruction->source_type);
        compare_magnitude(plan, instruction->source_type, nan ? "num" : "lt", INFINITY, "and");
    }
}

static void test_float(struct scout_plan *plan, const struct instruction *instruction, const struct test *test)
{
    const struct value *sentinels = plan->request->sentinels;
    struct instruction unflushed = *instruction;
    if (test->class == TEST_UNDERFLOW) {
        unflushed.flags &= (uint16_t)~FLAG_FLUSH;
        write_float(plan, &unflushed);
    }
    fetch(plan, test->source == RESULT_SOURCE ? 'r' : 'd', test->type);
    switch (test->class) {
    case TEST_NAN: compare(plan, test->type, "nan", 0, NULL); break;
    case TEST_INFINITY: compare_magnitude(plan, test->type, "eq", INFINITY, NULL); break;
    case TEST_SPECIAL: compare_magnitude(plan, test->type, "equ", INFINITY, NULL); break;
    case TEST_ENCODED_INFINITY:
        compare_magnitude(plan, test->type, "eq", INFINITY, NULL);
        put(plan, "not.b%u %%x%u, %%d%u", type_bits(test->type), type_bits(test->type), type_bits(test->type));
        compare_magnitude(plan, test->type, "eq", INFINITY, "or");
        break;
    case TEST_RANGE: test_range(plan, instruction, test->type); break;
    case TEST_SENTINEL:
        for (unsigned i = 0; i < MAX_SENTINELS && sentinels[i].type; i++)
            compare(
                plan, test->type, "eq",
                number_value(test->type, number_from(test->type, number_value(sentinels[i].type, sentinels[i].bits))),
                i ? "or" : NULL);
        break;
    case TEST_SUBNORMAL:
    case TEST_UNDERFLOW: put(plan, "testp.subnormal.f32 %%p, %%x32"); break;
    default: test_birth(plan, instruction, test->class == TEST_NAN_BIRTH);
    }
}

// Where %p holds. The thread's trail tells apart the sites that share a flag, and the turns of a loop.
static void raise_flag(struct scout_plan *plan, const struct test *test, unsigned shift)
{
    put(plan, "@%%p or.b32 %%flags%u, %%flags%u, %u", test->flag / 32, test->flag / 32, 1U << test->flag % 32);
    if (plan->request->births)
        put(plan, "@%%p mad.lo.u32 %%trail, %%turn, %u, %%trail",
            odd_factor(hash_pair((uint64_t)(test - plan->tests.items), shift)));
}

void write_test(struct scout_plan *plan, const struct test *test)
{
    const struct instruction *instruction = &plan->kernel->code.items[test->site];
    if (test->source != RESULT_SOURCE)
        read_operand(plan, 'd', instruction->sources[test->source], test->type);
    if (type_is_float(test->type))
        test_float(plan, instruction, test);
    else
        put(plan, "setp.eq.u%u %%p, %%d%u, 0", scratch_bits(test->type), scratch_bits(test->type));
    raise_flag(plan, test, 0);
    // The other half of a packed pair is tested too.
    bool packed =
        op_facts[instruction->op].class == CLASS_MEMORY && type_bits(test->type) < type_bits(instruction->type);
    for (unsigned shift = type_bits(test->type); packed && shift < type_bits(instruction->type);
         shift += type_bits(test->type)) {
        put(plan, "mov.b64 %%d64, {%%v%u, %%v%u};\nshr.u64 %%d64, %%d64, %u", instruction->sources[test->source].low,
            instruction->sources[test->source].high, shift);
        put(plan, "cvt.u%u.u64 %%d%u, %%d64", type_bits(test->type), type_bits(test->type));
        test_float(plan, instruction, test);
        raise_flag(plan, test, shift);
    }
}
