// What exact.h gives in about 100 bits, in as many as `result` has. The result may be a NaN or infinite.
#pragma once
#include "ieee/deep.h"
#include "replay/shadow/exact.h"

void deep_operation(const struct instruction *instruction, mpfr_t *operands, mpfr_ptr result);
void deep_call(const struct exact_function *function, mpfr_t *arguments, mpfr_ptr result);
