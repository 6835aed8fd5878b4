#include "check/examine.h"
#include "blame/flow.h"
#include "blame/specials/specials.h"
#include "check/kinds.h"

static bool has_explicit_test(const struct trial *trial)
{
    for (uint32_t site = 0; site < trial->kernel->code.count; site++) {
        const struct instruction *instruction = instruction_at(trial, site);
        if ((instruction->flags & FLAG_EXPLICIT_TEST || instruction->op == OP_TEST_CLASS) &&
            trial->all.replay.events[site] & EVENT_SPECIAL && !in_routine(trial->kernel, site))
            return true;
    }
    return false;
}

// Mixed-precision training lets half precision overflow on purpose, tests the gradients for it, and skips the step.
static void search_for_loss_scaling(struct trial *trial)
{
    if (!trial->judge->half_overflow_in || !(trial->launch->screening.count || trial->handed_marks) ||
        !has_explicit_test(trial) || !specials_of(trial)->failed_finite_test)
        return;
    judge_overflow_test(trial);
    trial->subject->tests_for_overflow = true;
}

struct examination examine_launch(struct trial *trial)
{
    struct examination examination = give_verdict(trial);
    struct result *result = &examination.result;
    if (examination.verdict == VERDICT_UNCHECKED || examination.verdict == VERDICT_DIVERGED)
        return examination;
    if (trial->kernel->limit)
        *result = result_of_both(*result, trial_limit(trial, "%s", trial->kernel->limit));
    *result = result_of_both(*result, trial_search(trial, follow_marks));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        *result = result_of_both(*result, trial_search(trial, kinds[i]->search));
    *result = result_of_both(*result, trial_search(trial, search_for_loss_scaling));
    specials_free(trial->specials);
    trial->specials = NULL;
    return examination;
}

struct result examine_unfinished(struct trial *trial)
{
    struct result result = {RESULT_INCOMPLETE, trial->all.replay.problem};
    for (size_t i = 0; i < COUNT_OF(kinds) && trial->all.replay.ending == ENDING_NO_MEMORY; i++)
        result = result_of_both(result, trial_search(trial, kinds[i]->search_stray));
    return result;
}

struct result examine_code(struct trial *trial)
{
    struct result result = {RESULT_CLEAN, NULL};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        result = result_of_both(result, trial_search(trial, kinds[i]->search_code));
    return result;
}
