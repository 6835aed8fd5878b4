#include "blame/wide.h"

#include <string.h>

static struct wide unclamped(const struct instruction *instruction, struct wide a, struct wide b, struct wide c)
{
    switch (instruction->op) {
    case OP_ATOMIC: return instruction->mode == ATOMIC_ADD ? wide_add(a, b) : wide_from(NAN);
    case OP_ADD: return wide_add(a, b);
    case OP_SUBTRACT: return wide_subtract(a, b);
    case OP_MULTIPLY: return wide_multiply(a, b);
    case OP_MULTIPLY_ADD: return wide_add(wide_multiply(a, b), c);
    case OP_DIVIDE: return wide_divide(a, b);
    case OP_DIVIDE_ADD: return wide_add(wide_divide(a, b), c);
    case OP_NEGATE: return wide_negate(a);
    case OP_ABSOLUTE: return wide_absolute(a);
    case OP_MINIMUM: return isnan(a.high) || wide_less(b, a) ? b : a;
    case OP_MAXIMUM: return isnan(a.high) || wide_less(a, b) ? b : a;
    case OP_COPY_SIGN: return wide_copy_sign(b, a.high);
    case OP_CONVERT: return a;
    case OP_RECIPROCAL: return wide_divide(wide_from(1), a);
    case OP_SQUARE_ROOT: return wide_square_root(a);
    case OP_RECIPROCAL_ROOT: return wide_divide(wide_from(1), wide_square_root(a));
    case OP_EXP2: return wide_exp2(a);
    case OP_LOG2: return wide_log2(a);
    default: return wide_from(NAN);
    }
}

bool wide_operation(const struct instruction *instruction, const struct wide *operands, struct wide *result)
{
    *result = unclamped(instruction, operands[0], operands[1], operands[2]);
    if (isnan(result->high) || !type_is_float(instruction->type))
        return false;
    if (instruction->flags & (FLAG_SATURATE | FLAG_RELU) && result->high < 0)
        *result = wide_from(0);
    if (instruction->flags & FLAG_SATURATE && wide_less(wide_from(1), *result))
        *result = wide_from(1);
    return true;
}

static bool is_named(const struct routine *routine, const char *name)
{
    size_t size = strlen(name);
    return !strncmp(routine->name, name, size) && !strcmp(routine->name + size, routine->type == TYPE_F32 ? "f" : "");
}

bool wide_call(const struct routine *routine, const struct wide *arguments, struct wide *result)
{
    static const struct {
        const char *name;
        struct wide (*of_one)(struct wide), (*of_two)(struct wide, struct wide);
    } functions[] = {{"exp", wide_exp, NULL},      {"exp2", wide_exp2, NULL},   {"exp10", wide_exp10, NULL},
                     {"expm1", wide_expm1, NULL},  {"sinh", wide_sinh, NULL},   {"cosh", wide_cosh, NULL},
                     {"tgamma", wide_gamma, NULL}, {"log", wide_log, NULL},     {"log2", wide_log2, NULL},
                     {"log10", wide_log10, NULL},  {"log1p", wide_log1p, NULL}, {"cbrt", wide_cube_root, NULL},
                     {"pow", NULL, wide_pow},      {"hypot", NULL, wide_hypot}};
    for (unsigned i = 0; i < routine->argument_count; i++)
        if (routine->arguments[i].site == NO_SITE)
            return false;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (is_named(routine, functions[i].name) && routine->argument_count == (functions[i].of_one ? 1 : 2)) {
            *result = functions[i].of_one ? functions[i].of_one(arguments[0])
                                          : functions[i].of_two(arguments[0], arguments[1]);
            return !isnan(result->high);
        }
    return false;
}
