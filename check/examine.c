#include "check/examine.h"
#include "blame/digits/residues.h"
#include "blame/flow.h"
#include "blame/specials/specials.h"
#include "check/catch.h"
#include "check/kinds.h"

const struct kind *const kinds_of_stages[STAGE_COUNT] = {
    [STAGE_COMPUTED] = &bad_input,        [STAGE_NAN_BORN] = &nan_born,    [STAGE_INFINITY_BORN] = &inf_born,
    [STAGE_TIMES_ZERO] = &zero_times_nan, [STAGE_TAG_LOST] = &nan_payload, [STAGE_POISON_USED] = &nan_born};

struct examination examine_launch(struct trial *trial)
{
    trial->stage_kinds = kinds_of_stages;
    struct examination examination = give_verdict(trial);
    struct result *result = &examination.result;
    if (examination.verdict == VERDICT_UNCHECKED && footprint_leaves_allocations(&trial->footprint, trial->snapshot))
        result->ending = result_of_both(*result, trial_search(trial, out_of_bounds.search_stray)).ending;
    if (examination.verdict == VERDICT_UNCHECKED || examination.verdict == VERDICT_DIVERGED)
        return examination;
    if (trial->kernel->limit)
        *result = result_of_both(*result, trial_limit(trial, "%s", trial->kernel->limit));
    *result = result_of_both(*result, trial_search(trial, follow_marks));
    for (size_t i = 0; i < KIND_COUNT; i++)
        *result = result_of_both(*result, trial_search(trial, kinds[i]->search));
    *result = result_of_both(*result, trial_search(trial, search_for_catch));
    leave_residues(trial);
    digits_free(trial);
    specials_free(trial->specials);
    trial->specials = NULL;
    return examination;
}

struct result examine_unfinished(struct trial *trial)
{
    struct result result = {RESULT_INCOMPLETE, trial->all.replay.problem};
    for (size_t i = 0; i < KIND_COUNT && trial->all.replay.ending == ENDING_NO_MEMORY; i++)
        result = result_of_both(result, trial_search(trial, kinds[i]->search_stray));
    return result;
}

struct result examine_code(struct trial *trial)
{
    struct result result = {RESULT_CLEAN, NULL};
    for (size_t i = 0; i < KIND_COUNT; i++)
        result = result_of_both(result, trial_search(trial, kinds[i]->search_code));
    return result;
}

void examine_transfer(struct trial *trial, const struct transfer *transfer)
{
    for (size_t i = 0; i < KIND_COUNT && trial->hazards.count; i++)
        if (kinds[i]->search_transfer)
            kinds[i]->search_transfer(trial, transfer);
}
