// flush-to-zero: flushing a subnormal changed an output.
#include "blame/experiment.h"
#include "blame/flow.h"
#include "check/kinds.h"

static void report(struct trial *trial, const struct occurrence *witness, const struct changes *changes)
{
    const struct instruction *instruction = instruction_at(trial, witness->where.site);
    struct value flushed = result_under(instruction, 0, witness->sources);
    const char *operation = show_operation(trial, instruction, witness->sources);
    const struct trail *trail =
        trail_at(trial, NULL, witness->where.site, flushed, "%s gave %s, not %s", operation, show(trial, flushed),
                 show(trial, result_under(instruction, MEANING_SUBNORMALS, witness->sources)));
    struct finding *finding =
        blame(trial, (struct cause){&flush_to_zero, witness->where, trail, .capped = false}, changes);
    if (!finding)
        return;
    finding->message = lasting(trial, "a subnormal number was flushed to zero in %s", operation);
    finding->reference_remark = "with subnormals kept";
    set_operands(finding, instruction, witness->sources);
    if (instruction->op == OP_ATOMIC) {
        finding->fix = "a float atomicAdd() always flushes: scale the terms up, or add in double";
        return;
    }
    if (is_prebuilt(trial, witness->where.site)) {
        finding->fault = FAULT_LIBRARY;
        finding->fix = "scale the values away from the subnormal range, or compute in a wider type";
        return;
    }
    finding->fault = FAULT_BUILD_FLAG;
    finding->fix = "build with -ftz=false (after -use_fast_math, if that is given), or scale the values away from the "
                   "subnormal range";
}

static void search(struct trial *trial)
{
    investigate(trial,
                &(struct experiment){MEANING_SUBNORMALS, MEANING_SUBNORMALS, .in_routines = true, .report = report});
}

// A later launch would flush the subnormal again.
static void replay_with_subnormals(struct trial *trial, const struct chain *chain, struct replay_request request,
                                   struct replay *replay)
{
    (void)chain;
    uint16_t *meanings = arena_allocate(&trial->arena, trial->kernel->code.count, sizeof *meanings);
    for (size_t site = 0; site < trial->kernel->code.count; site++)
        meanings[site] = MEANING_SUBNORMALS;
    request.meanings = meanings;
    replay_run(&request, replay);
}

static void follow(struct trial *trial, struct chain *chain)
{
    struct inputs inputs = inputs_of(trial, chain);
    follow_values(trial, chain, &inputs, replay_with_subnormals);
}

const struct kind flush_to_zero = {
    .name = "flush-to-zero",
    .summary = "Flushing a subnormal number changed an output",
    .role = ROLE_CAUSE,
    .search = search,
    .follow = follow,
};
