// contraction: what is exactly 0 with a rounded product is not 0 when fused, and more than digits hung on it.
#include "blame/experiment.h"
#include "check/kinds.h"

static void report(struct trial *trial, const struct occurrence *witness, const struct changes *changes)
{
    const struct instruction *instruction = instruction_at(trial, witness->where.site);
    struct value fused = result_under(instruction, 0, witness->sources);
    const struct trail *trail = trail_at(trial, NULL, witness->where.site, fused, "%s gave %s in one fused operation",
                                         show_operation(trial, instruction, witness->sources), show(trial, fused));
    struct finding *finding =
        blame(trial, (struct cause){&contraction, witness->where, trail, .capped = false}, changes);
    if (!finding)
        return;
    finding->message = lasting(trial, "a fused multiply-add gave %s, where the rounded product cancels to exactly 0",
                               show(trial, fused));
    finding->reference_remark = "with the product rounded first";
    set_operands(finding, instruction, witness->sources);
    if (is_prebuilt(trial, witness->where.site)) {
        finding->fault = FAULT_LIBRARY;
        finding->fix = "do not count on an exact 0 from this call: clamp the difference, or compute in a wider type";
        return;
    }
    finding->fault = FAULT_BUILD_FLAG;
    finding->fix = lasting(trial, "round the products with %s, or build with -fmad=false",
                           instruction->type == TYPE_F64   ? "__dmul_rn()"
                           : instruction->type == TYPE_F32 ? "__fmul_rn()"
                                                           : "__hmul_rn()");
}

static void search(struct trial *trial)
{
    investigate(trial, &(struct experiment){MEANING_UNFUSED, MEANING_UNFUSED,
                                            .run = is_prebuilt(trial, trial->kernel->entry) ? changes_to_specials
                                                                                            : changes_beyond_digits,
                                            .report = report});
}

const struct kind contraction = {
    .name = "contraction",
    .summary = "Fusing a multiply and an add changed an output",
    .role = ROLE_CAUSE,
    .nudges = true,
    .search = search,
};
