// Integer, carry, logic and bit instructions.
#include "kernel/ptx/parser.h"

static struct operand source(struct statement *statement, size_t index, enum type type)
{
    return statement_source(statement, index, type);
}

static struct operand all_ones(struct statement *statement, enum type type)
{
    return statement_constant(statement, type_truncate(type, UINT64_MAX));
}

enum carry { CARRY_IN = 1, CARRY_OUT = 2, CARRY_SUBTRACT = 4 };

// The flag is the adder's carry, so after a subtraction it means "no borrow" (conformance: add.cc, then subc).
static void add_with_carry(struct statement *statement, enum type type, struct operand a, struct operand b,
                           unsigned how)
{
    bool subtract = how & CARRY_SUBTRACT;
    if (subtract)
        b = statement_value(statement, OPERATION(XOR, type, b, all_ones(statement, type)));
    struct operand carry = how & CARRY_IN ? statement_carry(statement) : statement_constant(statement, subtract);
    struct instruction sum = OPERATION(ADD_CARRY, type, a, b, carry);
    if (how & CARRY_OUT)
        sum.results[1] = statement_carry(statement);
    lower_result(statement, sum);
}

static void add_to_product(struct statement *statement, enum type type, struct operand product)
{
    struct instruction sum = OPERATION(ADD, type, product, source(statement, 3, type));
    sum.flags = statement_take(statement, "sat") ? FLAG_SATURATE : 0;
    lower_result(statement, sum);
}

static void decode_wide_product(struct statement *statement, enum type type, bool add)
{
    if (type_bits(type) == 64)
        statement_refuse(statement);
    bool is_signed = type_facts[type].is_signed;
    enum type wide = type_bits(type) == 16 ? (is_signed ? TYPE_S32 : TYPE_U32) : (is_signed ? TYPE_S64 : TYPE_U64);
    struct instruction product = OPERATION(MULTIPLY_WIDE, wide, source(statement, 1, type), source(statement, 2, type));
    product.source_type = type;
    if (add)
        product.sources[2] = source(statement, 3, wide);
    lower_result(statement, product);
}

static struct operand half_product(struct statement *statement, enum type type, bool high)
{
    struct instruction product = OPERATION(MULTIPLY, type, source(statement, 1, type), source(statement, 2, type));
    product.op = high ? OP_MULTIPLY_HIGH : OP_MULTIPLY;
    return statement_value(statement, product);
}

static void decode_product(struct statement *statement, enum op op, enum type type)
{
    enum { LOW, HIGH, WIDE };
    int part = statement_take_one_of(statement, MODIFIERS("lo", "hi", "wide"));
    bool add = op == OP_MULTIPLY_ADD;
    if (part < 0)
        statement_refuse(statement);
    else if (part == WIDE)
        decode_wide_product(statement, type, add);
    else if (add && statement_take(statement, "cc"))
        add_with_carry(statement, type, half_product(statement, type, part == HIGH), source(statement, 3, type),
                       CARRY_OUT);
    else if (add && part == HIGH)
        add_to_product(statement, type, half_product(statement, type, true));
    else
        lower_elementwise(statement, (struct instruction){.op = part == HIGH ? OP_MULTIPLY_HIGH : op, .type = type}, 1);
}

void ptx_decode_integer(struct statement *statement, enum op op, enum type type, unsigned count)
{
    bool sum = op_has(op, HAS_CARRY);
    struct instruction instruction = {.op = op, .type = type};
    if (count == 1 && (op == OP_MULTIPLY || op == OP_MULTIPLY_ADD)) {
        decode_product(statement, op, type);
        return;
    }
    if (count == 1 && sum && statement_take(statement, "cc")) {
        add_with_carry(statement, type, source(statement, 1, type), source(statement, 2, type),
                       CARRY_OUT | (op == OP_SUBTRACT ? CARRY_SUBTRACT : 0));
        return;
    }
    if (sum && statement_take(statement, "sat"))
        instruction.flags = FLAG_SATURATE;
    if (op_has(op, IS_EXTREME) && statement_take(statement, "relu"))
        instruction.flags = FLAG_RELU;
    lower_elementwise(statement, instruction, count);
}

static void decode_carry(struct statement *statement)
{
    enum type type = lower_take_integer_type(statement);
    unsigned how = CARRY_IN | (statement_take(statement, "cc") ? CARRY_OUT : 0) |
                   (statement_is(statement, "subc") ? CARRY_SUBTRACT : 0);
    if (!statement_is(statement, "madc")) {
        add_with_carry(statement, type, source(statement, 1, type), source(statement, 2, type), how);
        return;
    }
    bool high = statement_take_one_of(statement, MODIFIERS("lo", "hi")) == 1;
    add_with_carry(statement, type, half_product(statement, type, high), source(statement, 3, type), how);
}

static void decode_product_24(struct statement *statement)
{
    enum type type = lower_take_integer_type(statement);
    struct instruction product = OPERATION(MULTIPLY_24, type, source(statement, 1, type), source(statement, 2, type));
    product.mode = statement_take_one_of(statement, MODIFIERS("lo", "hi")) == 1;
    add_to_product(statement, type, statement_value(statement, product));
}

static void decode_absolute_difference(struct statement *statement)
{
    enum type type = lower_take_integer_type(statement);
    struct operand a = source(statement, 1, type), b = source(statement, 2, type);
    struct operand larger = statement_value(statement, OPERATION(MAXIMUM, type, a, b));
    struct operand smaller = statement_value(statement, OPERATION(MINIMUM, type, a, b));
    struct operand difference = statement_value(statement, OPERATION(SUBTRACT, type, larger, smaller));
    lower_result(statement, OPERATION(ADD, type, difference, source(statement, 3, type)));
}

static void decode_dot_product(struct statement *statement)
{
    enum type type = lower_take_integer_type(statement);
    unsigned mode = type_facts[type].is_signed ? DOT_SIGNED_A : 0;
    if (type_facts[lower_take_type(statement)].is_signed)
        mode |= DOT_SIGNED_B;
    if (statement_is(statement, "dp2a"))
        mode |= DOT_HALVES | (statement_take_one_of(statement, MODIFIERS("lo", "hi")) == 1 ? DOT_HIGH_BYTES : 0);
    enum type sum = mode & (DOT_SIGNED_A | DOT_SIGNED_B) ? TYPE_S32 : TYPE_U32;
    lower_elementwise(statement, (struct instruction){.op = OP_DOT_PRODUCT, .type = sum, .mode = (uint8_t)mode}, 1);
}

static void decode_not(struct statement *statement)
{
    enum type type = lower_take_integer_type(statement);
    lower_result(statement, OPERATION(XOR, type, source(statement, 1, type), all_ones(statement, type)));
}

static void decode_logical_not(struct statement *statement)
{
    enum type type = lower_take_integer_type(statement);
    struct operand zero = statement_value(statement, COMPARISON(RELATION_EQUAL, type, source(statement, 1, type)));
    lower_result(statement, OPERATION(SELECT, type, statement_constant(statement, 1), {0}, zero));
}

static void decode_logic(struct statement *statement)
{
    enum type type = lower_take_integer_type(statement);
    struct instruction logic =
        OPERATION(LOGIC, type, source(statement, 1, type), source(statement, 2, type), source(statement, 3, type));
    logic.mode = (uint8_t)statement_integer(statement, 4);
    lower_result(statement, logic);
}

static void decode_funnel(struct statement *statement)
{
    enum type type = lower_take_integer_type(statement);
    bool right = statement_take_one_of(statement, MODIFIERS("l", "r")) == 1;
    bool clamp = statement_take_one_of(statement, MODIFIERS("wrap", "clamp")) == 1;
    lower_elementwise(statement,
                      (struct instruction){.op = right ? OP_FUNNEL_RIGHT : OP_FUNNEL_LEFT, .type = type, .mode = clamp},
                      1);
}

static void decode_permute(struct statement *statement)
{
    enum type type = lower_take_integer_type(statement);
    int mode = statement_take_one_of(statement, MODIFIERS("f4e", "b4e", "rc8", "ecl", "ecr", "rc16"));
    struct operand selector = source(statement, 3, type);
    if (mode >= 0)
        selector = build_selector(BUILDER(statement), (unsigned)mode, selector);
    lower_result(statement, OPERATION(PERMUTE, type, source(statement, 1, type), source(statement, 2, type), selector));
}

static struct operand limited_count(struct statement *statement, size_t index, bool clamp)
{
    struct instruction limit =
        OPERATION(AND, TYPE_U32, source(statement, index, TYPE_U32), statement_constant(statement, clamp ? 32 : 31));
    limit.op = clamp ? OP_MINIMUM : OP_AND;
    return statement_value(statement, limit);
}

static void decode_field(struct statement *statement)
{
    enum type type = lower_take_integer_type(statement);
    bool clamp = statement_take_one_of(statement, MODIFIERS("wrap", "clamp")) == 1;
    struct operand length = limited_count(statement, 2, clamp);
    if (statement_is(statement, "szext"))
        lower_result(statement, OPERATION(BIT_EXTRACT, type, source(statement, 1, type), {0}, length));
    else
        lower_result(statement, OPERATION(BIT_INSERT, type, all_ones(statement, type), {0},
                                          limited_count(statement, 1, clamp), length));
}

const struct decoder ptx_integer_decoders[] = {
    {"not", decode_not, 2},          {"cnot", decode_logical_not, 2}, {"lop3", decode_logic, 5},
    {"shf", decode_funnel, 4},       {"prmt", decode_permute, 4},     {"szext", decode_field, 3},
    {"bmsk", decode_field, 3},       {"addc", decode_carry, 3},       {"subc", decode_carry, 3},
    {"madc", decode_carry, 4},       {"mad24", decode_product_24, 4}, {"sad", decode_absolute_difference, 4},
    {"dp4a", decode_dot_product, 4}, {"dp2a", decode_dot_product, 4}, {0}};
