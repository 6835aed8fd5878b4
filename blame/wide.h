// Instructions and math functions on wide numbers, which do not overflow where the GPU's do.
#pragma once
#include "ieee/wide.h"
#include "kernel/ir/kernel.h"

// False for an operation that has no such form here.
bool wide_operation(const struct instruction *instruction, const struct wide *operands, struct wide *result);
// Only for the math functions that can overflow, and those that bring an overflowed value back into range.
bool wide_call(const struct routine *routine, const struct wide *arguments, struct wide *result);
