// The third meaning of an operation: its result in about 100 bits, and how that moves with each operand.
#pragma once
#include "ieee/wide.h"
#include "kernel/ir/kernel.h"

enum { EXACT_OPERANDS = 3 };

struct exact {
    struct wide value;
    double slopes[EXACT_OPERANDS]; // its derivatives
    double doubt;                  // a bound on the error of `value` itself
    // It adds its operands, or it is a function that is steep near 1, such as a logarithm, and so takes the 1 away.
    bool subtracts;
    unsigned depths[EXACT_OPERANDS]; // what each operand goes through: 1 for a product or a function, 2 for a division
    bool squares, drops_sign;        // its first operand; a product may have more added to it
};

// Both are false where there is no such meaning, or the result is beyond the range of a double.
bool exact_operation(const struct instruction *instruction, const struct wide *operands, struct exact *result);

struct exact_function;
// NULL for a math function that has none.
const struct exact_function *exact_function_of(const struct routine *routine);
// The value alone, which may be a NaN or infinite.
struct wide exact_value(const struct exact_function *function, const struct wide *arguments);
bool exact_call(const struct exact_function *function, const struct wide *arguments, struct exact *result);
