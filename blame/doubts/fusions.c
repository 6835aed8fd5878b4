// Learns from the GPU's output which multiplies and adds the assembler fused. The kernel keeps what was learned.
#include "blame/doubts/doubts.h"

#include <stdlib.h>
#include <string.h>

enum { COST_PER_SITE = 64, MAX_COMBINATIONS = 243, FEW_WORDS = 32 };

struct search {
    struct trial *trial;
    const struct scope *scope;
    struct fusion *fusions;
    size_t count;
    uint64_t spent_at_end;
    uint8_t *best;  // the form of each fusion
    bool *open;     // the output does not rule out its other forms
    uint64_t score; // of the best forms: the outputs that differ
    uint64_t digest, latest_digest;
};

static bool goes_on(const struct search *search)
{
    return search->score && search->trial->subject->spent_on_fusions < search->spent_at_end;
}

static void choose(struct search *search, size_t index, unsigned form)
{
    if (search->fusions[index].possible[form])
        kernel_choose_fusion(search->trial->kernel, index, form);
}

// Scores the forms that the kernel has now, and leaves it with the best so far.
static uint64_t try_forms(struct search *search)
{
    struct trial *trial = search->trial;
    struct replay replay;
    struct replay_request request = trial_request(trial, search->scope);
    replay_run(&request, &replay);
    struct comparison comparison = compare_with_gpu(trial, &replay, NULL);
    uint64_t score = replay.ending ? UINT64_MAX : comparison.differing + (comparison.misprint != NULL);
    trial->subject->spent_on_fusions += replay.cost + COST_PER_SITE * trial->kernel->code.count;
    search->latest_digest = 0;
    TABLE_EACH(entry, replay.written.pages)
        search->latest_digest += hash_bytes(((const struct page *)entry->value)->bytes, PAGE_BYTES);
    comparison_release(&comparison);
    replay_release(&replay);
    bool better = score < search->score;
    for (size_t i = 0; i < search->count; i++)
        if (better)
            search->best[i] = (uint8_t)search->fusions[i].chosen;
        else if (search->fusions[i].chosen != search->best[i])
            choose(search, i, search->best[i]);
    search->score = MIN(score, search->score);
    search->digest = better ? search->latest_digest : search->digest;
    return score;
}

static void try_all_alike(struct search *search)
{
    for (unsigned form = 0; form < FUSION_FORMS && goes_on(search); form++) {
        for (size_t i = 0; i < search->count; i++) {
            choose(search, i, form ? FUSION_FORMS - form : 0);
            choose(search, i, form);
        }
        try_forms(search);
    }
}

// The copies that unrolling and inlining make of one expression tend to get one form.
static bool are_copies(const struct search *search, size_t first, size_t second)
{
    const struct fusion *a = &search->fusions[first], *b = &search->fusions[second];
    const struct site *sites = search->trial->kernel->sites.items;
    return sites[a->site].location.line == sites[b->site].location.line &&
           sites[a->site].location.column == sites[b->site].location.column && a->forms[0][1].op == b->forms[0][1].op &&
           !memcmp(a->possible, b->possible, sizeof a->possible);
}

static void try_copies_alike(struct search *search)
{
    bool *tried = allocate(search->count, sizeof *tried);
    for (size_t first = 0; first < search->count && goes_on(search); first++)
        for (unsigned form = 0, done = tried[first]; form < FUSION_FORMS && !done && goes_on(search); form++) {
            for (size_t i = first; i < search->count; i++)
                if (are_copies(search, first, i)) {
                    tried[i] = true;
                    choose(search, i, form);
                }
            if (search->fusions[first].possible[form])
                try_forms(search);
        }
    free(tried);
}

// A form is ruled out when it spoils many more outputs, or has no effect on any of many.
static void try_each(struct search *search, bool many_outputs)
{
    memset(search->open, true, search->count);
    for (size_t i = 0; i < search->count && goes_on(search); i++) {
        search->open[i] = false;
        for (unsigned form = 0; form < FUSION_FORMS; form++) {
            if (!search->fusions[i].possible[form] || form == search->best[i])
                continue;
            uint64_t score = search->score, digest = search->digest;
            choose(search, i, form);
            search->open[i] |= try_forms(search) <= 2 * score + 2 && !(many_outputs && search->latest_digest == digest);
        }
    }
}

static unsigned form_count(const struct fusion *fusion)
{
    return 1U + fusion->possible[1] + fusion->possible[2];
}

static void try_open_together(struct search *search)
{
    uint64_t combinations = 1, tried = 0;
    for (size_t i = 0; i < search->count && combinations <= MAX_COMBINATIONS; i++)
        combinations *= search->open[i] ? form_count(&search->fusions[i]) : 1;
    for (; combinations <= MAX_COMBINATIONS && tried < combinations && goes_on(search); tried++) {
        for (size_t i = 0, rest = tried; i < search->count; i++) {
            if (!search->open[i])
                continue;
            unsigned form = (unsigned)(rest % form_count(&search->fusions[i]));
            choose(search, i, form + !search->fusions[i].possible[form]);
            rest /= form_count(&search->fusions[i]);
        }
        try_forms(search);
    }
    if (tried == combinations)
        memset(search->open, false, search->count);
}

static void run_search(struct search *search, bool many_outputs)
{
    memset(search->open, true, search->count);
    if (goes_on(search))
        try_forms(search);
    try_all_alike(search);
    try_copies_alike(search);
    for (uint64_t before = UINT64_MAX; search->score < before && goes_on(search);) {
        before = search->score;
        try_each(search, many_outputs);
    }
    try_open_together(search);
}

// False when the new forms lead to pages that were not fetched.
static bool replay_again(struct trial *trial, struct comparison *comparison)
{
    struct replay replay;
    struct replay_request request = trial_request(trial, &trial->all);
    replay_run(&request, &replay);
    if (replay.ending) {
        replay_release(&replay);
        return false;
    }
    replay_release(&trial->all.replay);
    trial->all.replay = replay;
    comparison_release(comparison);
    *comparison = compare_with_gpu(trial, &trial->all.replay, NULL);
    return true;
}

// Whether a form changed. A search that sees only some blocks learns only about the adds that those run.
static bool infer_once(struct trial *trial, struct comparison *comparison, bool *open, uint64_t spent_at_end)
{
    struct scope own = {0};
    size_t count = trial->kernel->fusions.count;
    struct search search = {trial,
                            scope_of_mismatches(trial, comparison, trial->budgets.fusion_run, &own),
                            trial->kernel->fusions.items,
                            count,
                            spent_at_end,
                            arena_allocate(&trial->arena, count, 1),
                            open,
                            .score = UINT64_MAX};
    for (size_t i = 0; i < count; i++)
        search.best[i] = (uint8_t)search.fusions[i].chosen;
    const uint8_t *before = arena_copy(&trial->arena, search.best, count);
    run_search(&search, comparison->equal >= FEW_WORDS);
    scope_release(&own);
    if (!memcmp(before, search.best, count))
        return false;
    if (replay_again(trial, comparison))
        return true;
    for (size_t i = 0; i < count; i++)
        choose(&search, i, before[i]);
    memset(open, true, count);
    return false;
}

void infer_fusions(struct trial *trial, struct comparison *comparison, tag *sources)
{
    const struct kernel *kernel = trial->kernel;
    bool *open = arena_allocate(&trial->arena, kernel->fusions.count, sizeof *open);
    uint64_t spent_at_end =
                 MIN(trial->subject->spent_on_fusions + trial->budgets.fusion_launch, trial->budgets.fusion_kernel),
             before = UINT64_MAX;
    while (comparison->differing < before && (comparison->differing || comparison->misprint)) {
        before = comparison->differing;
        if (!infer_once(trial, comparison, open, spent_at_end))
            break;
    }
    for (size_t i = 0; i < kernel->fusions.count && (comparison->differing || comparison->misprint); i++)
        sources[kernel->fusions.items[i].site] |= open[i] ? DOUBT_MODEL : 0;
}
