// cancellation: a subtraction left mostly the rounding error of its operands, and an output has under two good digits.
#include "blame/digits/losses.h"
#include "check/kinds.h"

static const char *show_witness(struct trial *trial, const struct witness *witness)
{
    return witness->routine ? show_call(trial, witness->routine, witness->sources)
                            : show_operation(trial, instruction_at(trial, witness->where.site), witness->sources);
}

static void report(struct trial *trial, const struct culprit *culprit)
{
    const struct witness *witness = culprit->witness;
    const struct precise *difference = &witness->result;
    // A tensor core's sum cannot be repaired apart from its products.
    if (!difference->type)
        return;
    struct value result = {difference->type, number_from(difference->type, difference->computed)};
    const char *operation = show_witness(trial, witness);
    const struct trail *trail = difference->earlier;
    if (difference->origin != NO_SITE)
        trail = trail_at(trial, NULL, difference->origin, (struct value){0}, "an operand was rounded to %s",
                         type_facts[difference->rounded_to].name);
    trail = trail_at(trial, trail, witness->where.site, result, "%s gave %s, and the true value is %.9g", operation,
                     show(trial, result), precise_true(difference));
    struct finding *finding = blame(
        trial, (struct cause){&cancellation, witness->where, trail, .capped = !changes_are_grave(&culprit->changes)},
        &culprit->changes);
    if (!finding)
        return;
    finding->message = lasting(trial, "%s left mostly rounding error: %s, where the true value is %.6g", operation,
                               show(trial, result), precise_true(difference));
    if (!witness->routine)
        set_operands(finding, instruction_at(trial, witness->where.site), witness->sources);
    add_detail(trial, finding, "why", "it magnifies the rounding error of an operand %.2g times",
               (double)difference->gain);
    enum type wider = describe_loss(trial, finding, culprit);
    const char *rearrange = "rearrange the formula so that nothing nearly equal is subtracted";
    finding->fix =
        wider ? lasting(trial, "%s, or compute the operands in %s", rearrange, type_facts[wider].name) : rearrange;
}

static void search(struct trial *trial)
{
    find_culprits(trial, LOSS_CANCELLED, report);
}

const struct kind cancellation = {
    .name = "cancellation",
    .summary = "A subtraction left mostly the rounding error of its operands",
    .role = ROLE_CAUSE,
    .search = search,
    .follow = follow_lost_digits,
};
