// The video instructions, without operand selectors, which is how the CUDA headers and CUB write them.
// Each element is widened to 64 bits, where nothing overflows.
#include "kernel/ptx/lower.h"

#include <stdio.h>

enum verb {
    VERB_ADD,
    VERB_SUBTRACT,
    VERB_DIFFERENCE,
    VERB_MINIMUM,
    VERB_MAXIMUM,
    VERB_AVERAGE,
    VERB_SET,
    VERB_LEFT,
    VERB_RIGHT,
    VERB_COUNT
};

static const char *const verb_names[VERB_COUNT] = {"vadd",  "vsub", "vabsdiff", "vmin", "vmax",
                                                   "vavrg", "vset", "vshl",     "vshr"};

struct video {
    struct statement *statement;
    enum verb verb;
    unsigned bits; // of an element
    enum type result, a, b;
    uint8_t relation;
    bool saturate, clamp;
};

static struct operand wide(const struct video *video, enum op op, struct operand a, struct operand b)
{
    return statement_value(video->statement, (struct instruction){.op = op, .type = TYPE_S64, .sources = {a, b}});
}

static struct operand number(const struct video *video, int64_t value)
{
    return statement_constant(video->statement, (uint64_t)value);
}

static struct operand widen(const struct video *video, struct operand value, enum type type)
{
    return statement_value(
        video->statement,
        (struct instruction){.op = OP_CONVERT, .type = TYPE_S64, .source_type = type, .sources = {value}});
}

static struct operand element(const struct video *video, size_t index, enum type type, unsigned position)
{
    struct operand whole = statement_source(video->statement, index, type);
    struct instruction field = OPERATION(BIT_EXTRACT, type, whole, number(video, position), number(video, video->bits));
    return widen(video, statement_value(video->statement, field), type);
}

static struct operand apply(const struct video *video, struct operand a, struct operand b)
{
    switch (video->verb) {
    case VERB_ADD: return wide(video, OP_ADD, a, b);
    case VERB_SUBTRACT: return wide(video, OP_SUBTRACT, a, b);
    case VERB_DIFFERENCE: return wide(video, OP_ABSOLUTE, wide(video, OP_SUBTRACT, a, b), number(video, 0));
    case VERB_MINIMUM: return wide(video, OP_MINIMUM, a, b);
    case VERB_MAXIMUM: return wide(video, OP_MAXIMUM, a, b);
    case VERB_AVERAGE: { // halves round away from zero
        struct operand sum = wide(video, OP_ADD, a, b), negative = wide(video, OP_SHIFT_RIGHT, sum, number(video, 63));
        sum = wide(video, OP_ADD, sum, wide(video, OP_ADD, negative, number(video, 1)));
        return wide(video, OP_SHIFT_RIGHT, sum, number(video, 1));
    }
    case VERB_SET: {
        struct operand truth = statement_value(video->statement, COMPARISON(video->relation, TYPE_S64, a, b));
        return statement_value(video->statement, OPERATION(SELECT, TYPE_S64, number(video, 1), {0}, truth));
    }
    default:
        b = video->clamp ? wide(video, OP_MINIMUM, b, number(video, 32)) : wide(video, OP_AND, b, number(video, 31));
        return wide(video, video->verb == VERB_LEFT ? OP_SHIFT_LEFT : OP_SHIFT_RIGHT, a, b);
    }
}

static struct operand element_result(const struct video *video, unsigned position)
{
    struct operand a = element(video, 1, video->a, position);
    struct operand value = apply(video, a, element(video, 2, video->b, position));
    if (!video->saturate)
        return value;
    int64_t range = INT64_C(1) << video->bits, lowest = type_facts[video->result].is_signed ? -range / 2 : 0;
    return wide(video, OP_MINIMUM, wide(video, OP_MAXIMUM, value, number(video, lowest)),
                number(video, lowest + range - 1));
}

static void take_modifiers(struct video *video)
{
    struct statement *statement = video->statement;
    video->result = video->verb == VERB_SET ? TYPE_U32 : lower_take_type(statement);
    video->a = lower_take_type(statement);
    video->b = lower_take_type(statement);
    video->saturate = video->verb < VERB_LEFT && statement_take(statement, "sat");
    video->clamp = video->verb >= VERB_LEFT && statement_take_one_of(statement, MODIFIERS("wrap", "clamp")) == 1;
    if (video->verb == VERB_SET) // in the order that makes the position, plus one, the set of relations
        video->relation =
            (uint8_t)(1 + statement_take_one_of(statement, MODIFIERS("lt", "eq", "le", "gt", "ne", "ge")));
}

static void decode_video(struct video *video)
{
    static const enum op secondaries[] = {OP_ADD, OP_MINIMUM, OP_MAXIMUM};
    struct statement *statement = video->statement;
    take_modifiers(video);
    int secondary = statement_take_one_of(statement, MODIFIERS("add", "min", "max"));
    // The assembler's code for these sums is not what the PTX ISA describes: it loses their 33rd bit.
    bool unsigned_limit = video->verb == VERB_ADD && video->saturate && !type_facts[video->result].is_signed;
    if (video->bits == 32 && video->verb <= VERB_SUBTRACT && (secondary > 0 || unsigned_limit))
        statement_refuse(statement);
    lower_expect_operands(statement, secondary < 0 && video->bits == 32 ? 3 : 4);
    struct operand total = secondary < 0 ? (struct operand){0} : statement_source(statement, 3, video->result);
    total = widen(video, total, video->result);
    for (unsigned position = 0; position < 32; position += video->bits) {
        struct operand value = element_result(video, position);
        if (secondary >= 0)
            total = wide(video, secondaries[secondary], total, value);
        else
            total = statement_value(statement, OPERATION(BIT_INSERT, TYPE_U64, value, total, number(video, position),
                                                         number(video, video->bits)));
    }
    lower_result(statement, OPERATION(MOVE, TYPE_U32, {total.low, CELL_ZERO}));
}

bool ptx_decode_video(struct statement *statement)
{
    static const char *const suffixes[] = {"", "2", "4"};
    for (enum verb verb = 0; verb < VERB_COUNT; verb++) {
        for (unsigned split = 0; split < 3; split++) {
            char name[16];
            snprintf(name, sizeof name, "%s%s", verb_names[verb], suffixes[split]);
            if (statement_is(statement, name)) {
                decode_video(&(struct video){.statement = statement, .verb = verb, .bits = 32U >> split});
                return true;
            }
        }
    }
    return false;
}
