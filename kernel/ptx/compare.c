// setp, set, selp, slct and testp.
#include "ieee/format.h"
#include "kernel/ptx/lower.h"

enum { LT = RELATION_LESS, EQ = RELATION_EQUAL, GT = RELATION_GREATER, UN = RELATION_UNORDERED };

// The modifiers that setp and set share.
struct test {
    struct instruction compare;
    unsigned count;
    int combine; // and, or, xor with operand 3; or -1
};

static struct test take_test(struct statement *statement)
{
    static const uint8_t relations[] = {EQ,      LT | GT,      LT,      LT | EQ,      GT,           GT | EQ,
                                        LT,      LT | EQ,      GT,      GT | EQ,      UN | EQ,      UN | LT | GT,
                                        UN | LT, UN | LT | EQ, UN | GT, UN | GT | EQ, LT | EQ | GT, UN};
    int relation =
        statement_take_one_of(statement, MODIFIERS("eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ",
                                                   "neu", "ltu", "leu", "gtu", "geu", "num", "nan"));
    struct test test = {.compare = {.op = OP_COMPARE, .type = TYPE_PRED}, .count = 1};
    test.compare.source_type = statement_take_type(statement, &test.count);
    test.compare.flags = statement_take(statement, "ftz") ? FLAG_FLUSH : 0;
    test.combine = statement_take_one_of(statement, MODIFIERS("and", "or", "xor"));
    if (relation < 0 || test.compare.source_type == TYPE_NONE)
        statement_refuse(statement);
    else
        test.compare.mode = relations[relation];
    lower_expect_operands(statement, test.combine < 0 ? 3 : 4);
    return test;
}

static struct instruction comparison(struct statement *statement, const struct test *test, unsigned element)
{
    struct instruction compare = test->compare;
    for (unsigned i = 0; i < 2; i++)
        compare.sources[i] = lower_element(statement, i + 1, compare.source_type, test->count, element);
    return compare;
}

// The instruction that gives the test's final answer, from one that gives the bare comparison.
static struct instruction combined(struct statement *statement, const struct test *test, struct instruction bare)
{
    static const enum op ops[] = {OP_AND, OP_OR, OP_XOR};
    if (test->combine < 0)
        return bare;
    return (struct instruction){
        .op = ops[test->combine],
        .type = TYPE_PRED,
        .sources = {statement_value(statement, bare), statement_source(statement, 3, TYPE_PRED)}};
}

static void decode_setp(struct statement *statement)
{
    struct test test = take_test(statement);
    struct instruction first = comparison(statement, &test, 0);
    struct operand second_result = statement_second_result(statement, 0);
    if (second_result.low == CELL_ZERO) {
        lower_result(statement, combined(statement, &test, first));
        return;
    }
    struct operand truth = statement_value(statement, first);
    struct instruction second = test.count == 2 ? comparison(statement, &test, 1)
                                                : OPERATION(XOR, TYPE_PRED, truth, statement_constant(statement, 1));
    struct operand other = statement_value(statement, combined(statement, &test, second));
    lower_result(statement, combined(statement, &test, OPERATION(MOVE, TYPE_PRED, truth)));
    statement_emit_into(statement, second_result, OPERATION(MOVE, TYPE_PRED, other));
}

static void decode_set(struct statement *statement)
{
    unsigned count = 1;
    enum type type = statement_take_type(statement, &count);
    struct test test = take_test(statement);
    if (test.count == 2 && !type_is_float(type))
        type = TYPE_U16;
    struct operand yes =
        statement_constant(statement, type_is_float(type) ? format_one(type) : type_truncate(type, UINT64_MAX));
    struct instruction selects[2] = {0};
    for (unsigned i = 0; i < test.count; i++) {
        struct operand truth = statement_value(statement, combined(statement, &test, comparison(statement, &test, i)));
        selects[i] = OPERATION(SELECT, type, yes, {0}, truth);
    }
    if (test.count == 1) {
        lower_result(statement, selects[0]);
        return;
    }
    struct operand low = statement_value(statement, selects[0]);
    lower_pair(statement, type, low, statement_value(statement, selects[1]));
}

static void decode_select(struct statement *statement)
{
    bool by_sign = statement_is(statement, "slct");
    enum type type = lower_take_type(statement), tested = by_sign ? lower_take_type(statement) : TYPE_PRED;
    struct instruction test = COMPARISON(GT | EQ, tested, statement_source(statement, 3, tested));
    test.flags = by_sign && statement_take(statement, "ftz") ? FLAG_FLUSH : 0;
    struct operand choice = by_sign ? statement_value(statement, test) : test.sources[0];
    lower_result(statement, OPERATION(SELECT, type, statement_source(statement, 1, type),
                                      statement_source(statement, 2, type), choice));
}

// PTX ISA, "testp": zeros count as normal numbers.
static void decode_testp(struct statement *statement)
{
    enum {
        SUBNORMAL = 1 << NUMBER_SUBNORMAL,
        NORMAL = 1 << NUMBER_NORMAL | 1 << NUMBER_ZERO,
        INFINITE = 1 << NUMBER_INFINITE
    };
    static const uint8_t classes[] = {NORMAL | SUBNORMAL, INFINITE, NORMAL | SUBNORMAL | INFINITE,
                                      1 << NUMBER_NAN,    NORMAL,   SUBNORMAL};
    int test = statement_take_one_of(statement,
                                     MODIFIERS("finite", "infinite", "number", "notanumber", "normal", "subnormal"));
    enum type type = lower_take_type(statement);
    if (test < 0 || !type_is_float(type))
        statement_refuse(statement);
    else
        lower_elementwise(
            statement,
            (struct instruction){.op = OP_TEST_CLASS, .type = TYPE_PRED, .source_type = type, .mode = classes[test]},
            1);
}

const struct decoder ptx_comparison_decoders[] = {{"setp", decode_setp, 0},   {"set", decode_set, 0},
                                                  {"selp", decode_select, 4}, {"slct", decode_select, 4},
                                                  {"testp", decode_testp, 0}, {0}};
