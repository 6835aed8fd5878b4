// invalid-conversion: a NaN or a value out of range became an integer, and an output depends on which.
#include "blame/experiment.h"
#include "blame/specials/specials.h"
#include "check/kinds.h"
#include "ieee/format.h"

static void report(struct trial *trial, const struct occurrence *witness, const struct changes *changes)
{
    uint32_t site = witness->where.site;
    const struct instruction *instruction = instruction_at(trial, site);
    struct value operand = {instruction->source_type, type_truncate(instruction->source_type, witness->sources[0])};
    struct value result = result_under(instruction, 0, witness->sources);
    bool traced = changes_matter(changes) && !format_is_finite(operand.type, operand.bits);
    const struct trail *trail =
        trail_at(trial, traced ? specials_arriving(trial, site) : NULL, site, result, "%s gave %s",
                 show_operation(trial, instruction, witness->sources), show(trial, result));
    struct finding *finding =
        blame(trial, (struct cause){&invalid_conversion, witness->where, trail, .capped = false}, changes);
    if (!finding)
        return;
    bool nan = format_is_nan(operand.type, operand.bits);
    finding->message = lasting(trial, "%s was converted to %s, which cannot hold it, and became %s",
                               show(trial, operand), type_facts[result.type].name, show(trial, result));
    name_origin(trial, finding, trail);
    finding->fault = FAULT_UNDEFINED_BEHAVIOUR;
    show_integers_as(finding, result.type);
    finding->reference_remark =
        lasting(trial, "if it gave %s, as another machine may",
                show(trial, result_under(instruction, MEANING_HOST_CONVERSION, witness->sources)));
    set_operands(finding, instruction, witness->sources);
    finding->fix = nan ? "test the value with isnan() before converting it"
                       : "clamp the value to the integer's range before converting it, or convert to a wider type";
}

static void search(struct trial *trial)
{
    investigate(trial, &(struct experiment){MEANING_HOST_CONVERSION, MEANING_HOST_CONVERSION, .report = report});
}

const struct kind invalid_conversion = {
    .name = "invalid-conversion",
    .summary = "A NaN or an out-of-range value was converted to an integer",
    .role = ROLE_HIDES,
    .search = search,
};
