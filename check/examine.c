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

// A guard inside a computation only picks another number. A test tells: it stores truth values, or a flag that lies
// alone.
static bool leaves_word(const struct trial *trial)
{
    LIST_EACH(store, trial->kernel->code)
        if (store->op == OP_STORE && store->space <= SPACE_GLOBAL && type_bits(store->type) == 8)
            return true;
    EACH_ARGUMENT(word, trial->launch) {
        const struct page *page = table_get(&trial->all.replay.written.pages, page_of(word));
        unsigned at = offset_in_page(word);
        uint64_t bits = 0;
        if (page && page_is_written(page, at) &&
            (at + sizeof bits >= PAGE_BYTES || !page_is_written(page, at + sizeof bits)) &&
            read_replayed(trial, &trial->all.replay, word, sizeof(uint32_t), &bits) &&
            !is_special((struct value){TYPE_F32, bits}))
            return true;
    }
    return false;
}

// Mixed-precision training lets half precision overflow on purpose, tests the gradients for it, and skips the step.
static void search_for_catch(struct trial *trial)
{
    if (!trial->map->holdings.count || !has_explicit_test(trial) ||
        !map_handed(trial->map, trial->launch, ~0U, NULL).trail || !leaves_word(trial) ||
        !specials_of(trial)->failed_finite_test)
        return;
    judge_caught(trial, map_mix_handed(trial->map, trial->launch, NULL));
    trial->caught = true;
}

struct examination examine_launch(struct trial *trial)
{
    static const struct kind *const stage_kinds[STAGE_COUNT] = {
        [STAGE_COMPUTED] = &bad_input,        [STAGE_NAN_BORN] = &nan_born,    [STAGE_INFINITY_BORN] = &inf_born,
        [STAGE_TIMES_ZERO] = &zero_times_nan, [STAGE_TAG_LOST] = &nan_payload, [STAGE_POISON_USED] = &nan_born};
    trial->stage_kinds = stage_kinds;
    struct examination examination = give_verdict(trial);
    struct result *result = &examination.result;
    if (examination.verdict == VERDICT_UNCHECKED || examination.verdict == VERDICT_DIVERGED)
        return examination;
    if (trial->kernel->limit)
        *result = result_of_both(*result, trial_limit(trial, "%s", trial->kernel->limit));
    *result = result_of_both(*result, trial_search(trial, follow_marks));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        *result = result_of_both(*result, trial_search(trial, kinds[i]->search));
    *result = result_of_both(*result, trial_search(trial, search_for_catch));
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
