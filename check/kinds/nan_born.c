// nan-born: an invalid operation made a NaN that was stored. Its search serves the other kinds of stored value too.
#include "blame/specials/specials.h"
#include "check/kinds.h"

static const char *fix_for_nan(const struct origin *origin, enum op op)
{
    if (origin->routine)
        return "keep the argument within the function's domain";
    switch (op) {
    case OP_SQUARE_ROOT:
    case OP_RECIPROCAL_ROOT:
    case OP_LOG2: return "keep the argument from going negative, for instance with fmax(x, 0)";
    case OP_DIVIDE:
    case OP_DIVIDE_ADD:
        return origin->parent ? "keep the operands finite, or test them with isinf() first"
                              : "test the divisor for 0 first";
    default: return "keep the operands finite, or test them with isinf() first";
    }
}

static void describe(struct trial *trial, struct finding *finding, const struct origin *origin, const char *operation)
{
    if (origin->stage != STAGE_POISON_USED) {
        finding->message = lasting(trial, "%s made a NaN", operation);
        finding->fix = fix_for_nan(origin, instruction_at(trial, origin->where.site)->op);
        return;
    }
    finding->message = "the kernel computes with memory that nothing has written";
    finding->fault = FAULT_UNDEFINED_BEHAVIOUR;
    finding->reference = (struct value){0};
    finding->reference_remark = "no value: without poison=1 it is whatever the memory held";
    finding->fix = "write the memory first, for instance with cudaMemset()";
}

const struct kind nan_born = {
    .name = "nan-born",
    .summary = "An invalid operation made a NaN that was stored",
    .role = ROLE_BIRTH,
    .search = blame_stored_specials,
    .describe = describe,
};
