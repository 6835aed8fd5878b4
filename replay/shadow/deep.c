#include "replay/shadow/deep.h"

#include "replay/shadow/functions.h"

void deep_call(const struct exact_function *function, mpfr_t *arguments, mpfr_ptr result)
{
    if (function->of_one)
        function->deep_of_one(result, arguments[0], MPFR_RNDN);
    else
        function->deep_of_two(result, arguments[0], arguments[1], MPFR_RNDN);
}

static void unclamped(const struct instruction *instruction, mpfr_t *operands, mpfr_ptr result)
{
    mpfr_ptr a = operands[0], b = operands[1];
    const struct exact_function *function = exact_function_at(instruction);
    switch (instruction->op) {
    case OP_ADD: mpfr_add(result, a, b, MPFR_RNDN); break;
    case OP_SUBTRACT: mpfr_sub(result, a, b, MPFR_RNDN); break;
    case OP_MULTIPLY: mpfr_mul(result, a, b, MPFR_RNDN); break;
    case OP_MULTIPLY_ADD: mpfr_fma(result, a, b, operands[2], MPFR_RNDN); break;
    case OP_DIVIDE: mpfr_div(result, a, b, MPFR_RNDN); break;
    case OP_DIVIDE_ADD:
        mpfr_div(result, a, b, MPFR_RNDN);
        mpfr_add(result, result, operands[2], MPFR_RNDN);
        break;
    case OP_NEGATE: mpfr_neg(result, a, MPFR_RNDN); break;
    case OP_ABSOLUTE: mpfr_abs(result, a, MPFR_RNDN); break;
    case OP_MINIMUM: mpfr_min(result, a, b, MPFR_RNDN); break;
    case OP_MAXIMUM: mpfr_max(result, a, b, MPFR_RNDN); break;
    case OP_COPY_SIGN: mpfr_copysign(result, b, a, MPFR_RNDN); break;
    case OP_CONVERT: mpfr_set(result, a, MPFR_RNDN); break;
    case OP_RECIPROCAL: mpfr_ui_div(result, 1, a, MPFR_RNDN); break;
    case OP_SQUARE_ROOT: mpfr_sqrt(result, a, MPFR_RNDN); break;
    case OP_RECIPROCAL_ROOT: mpfr_rec_sqrt(result, a, MPFR_RNDN); break;
    default:
        if (function)
            deep_call(function, operands, result);
        else
            mpfr_set_nan(result);
    }
}

void deep_operation(const struct instruction *instruction, mpfr_t *operands, mpfr_ptr result)
{
    unclamped(instruction, operands, result);
    if (instruction->flags & (FLAG_SATURATE | FLAG_RELU) && mpfr_cmp_d(result, 0) < 0)
        mpfr_set_zero(result, 1);
    if (instruction->flags & FLAG_SATURATE && mpfr_cmp_d(result, 1) > 0)
        mpfr_set_d(result, 1, MPFR_RNDN);
}
