#include "engine/coverage.h"
#include "blame/digits/table.h"
#include "event/problem.h"

#include <stdio.h>
#include <stdlib.h>

struct kernel_coverage *coverage_of(struct coverage *coverage, const char *kernel)
{
    struct kernel_coverage **known = (struct kernel_coverage **)table_at(&coverage->by_name, hash_text(kernel));
    if (!*known) {
        *known = arena_allocate(&coverage->archive->arena, 1, sizeof **known);
        (*known)->kernel = archive_text(coverage->archive, kernel);
        if (coverage->wants_digits)
            (*known)->digits = arena_allocate(&coverage->archive->arena, 1, sizeof *(*known)->digits);
        LIST_ADD(coverage->kernels, *known);
    }
    return *known;
}

// The text is the archive's.
static void count_reason(reason_list *reasons, const char *text, uint64_t launches)
{
    size_t index = 0;
    while (index < reasons->count && reasons->items[index].text != text)
        index++;
    if (index == reasons->count)
        LIST_ADD(*reasons, (struct reason){text, 0});
    reasons->items[index].launches += launches;
}

void coverage_count_unchecked(struct coverage *coverage, const struct launch *like, const char *reason, uint64_t count)
{
    struct kernel_coverage *kernel = coverage_of(coverage, like->kernel);
    if (lapse_of_reason(reason) == LAPSE_NO_LAUNCH)
        return;
    kernel->launches += count;
    // A flag that no replay judged leaves the launch unchecked.
    bool screened = is_screened(like) && !like->screening.count;
    kernel->scouted += screened ? count : 0;
    gpu_time_count(&coverage->times, kernel, like, count, screened || like->screening.scanned);
    if (screened)
        return;
    char words[1024];
    // The outcome knows these reasons only by their own words.
    enum problem problem = problem_of_reason(reason);
    bool differs = problem == PROBLEM_UNCONFIRMED || problem == PROBLEM_NEW_TARGET || problem == PROBLEM_ASYNCHRONOUS;
    if (like->screening.done && !like->screening.count)
        reason = like->screening.lack;
    snprintf(words, sizeof words, "%s%s",
             like->screening.scanned && !differs ? "only scanned for NaN and infinity: " : "", reason);
    kernel->scanned += like->screening.scanned ? count : 0;
    kernel->verdicts[VERDICT_UNCHECKED] += count;
    count_reason(&kernel->reasons, archive_text(coverage->archive, words), count);
}

void coverage_count_replayed(struct coverage *coverage, const struct trial *trial, enum verdict verdict)
{
    struct kernel_coverage *kernel = coverage_of(coverage, trial->launch->kernel);
    kernel->launches++;
    kernel->verdicts[verdict]++;
    kernel->sampled += !trial->whole;
    kernel->blocks += launch_block_count(trial->launch);
    kernel->blocks_replayed += trial->all.count;
    kernel->words_compared += trial->words_compared;
    kernel->words_uncompared += trial->words_uncompared;
    gpu_time_count(&coverage->times, kernel, trial->launch, 1, true);
    LIST_EACH(limit, trial->limits)
        count_reason(&kernel->limits, *limit, 1);
}

void coverage_release(struct coverage *coverage)
{
    LIST_EACH(kernel, coverage->kernels) {
        free((*kernel)->reasons.items);
        free((*kernel)->limits.items);
    }
    free(coverage->kernels.items);
    table_release(&coverage->by_name);
    gpu_times_release(&coverage->times);
}
