#include "report/outcome.h"
#include "event/problem.h"
#include "report/compared.h"
#include "report/words.h"

#include <inttypes.h>
#include <stdlib.h>

static void add_gap(struct judgement *judgement, enum gap_cause cause, const char *text)
{
    judgement->gaps.items[judgement->gaps.count++] = (struct gap){cause, text};
}

static bool same_launch(const struct process *first, const struct process *second)
{
    return first->rank.number != NO_RANK && first->rank.size == second->rank.size &&
           strcmp(first->rank.launch ? first->rank.launch : "", second->rank.launch ? second->rank.launch : "") == 0;
}

// Of the ranks that were launched with `first`. A process without a rank may be the parent that works as rank 0.
static const char *missing_ranks(struct arena *arena, const struct report *report, const struct process *first)
{
    struct table present = {0};
    int64_t size = first->rank.size, lowest = 0;
    LIST_EACH(process, report->processes) {
        if (process->rank.number == NO_RANK || same_launch(process, first))
            *table_at(&present, (uint64_t)MAX(process->rank.number, 0)) = &present;
        if (same_launch(process, first) && process->rank.number >= size && process->rank.number < INT64_MAX)
            size = process->rank.number + 1;
    }
    int64_t expected = report->ranks == RANKS_OF_HOST ? first->rank.size_on_host : size;
    int64_t missing = expected - (int64_t)present.entries.count;
    while (table_get(&present, (uint64_t)lowest))
        lowest++;
    table_release(&present);
    if (missing <= 0)
        return NULL;
    if (report->ranks == RANKS_OF_HOST)
        return arena_format(arena, "%lld of this host's %lld ranks left no report", (long long)missing,
                            (long long)expected);
    return arena_format(arena, "rank %lld of %lld left no report%s", (long long)lowest, (long long)size,
                        missing > 1 ? arena_format(arena, ", nor did %lld more", (long long)missing - 1) : "");
}

static void judge_ranks(struct arena *arena, const struct report *report, struct judgement *judgement)
{
    LIST_EACH(process, report->processes) {
        const struct process *first = report->processes.items;
        while (process->rank.number != NO_RANK && !same_launch(first, process))
            first++;
        const char *missing =
            first == process && first->rank.number != NO_RANK ? missing_ranks(arena, report, first) : NULL;
        if (missing)
            add_gap(judgement, GAP_RANK, missing);
    }
}

static const char *kernel_gap(struct arena *arena, const struct kernel_coverage *kernel)
{
    const struct reason *worst = NULL;
    bool watched = kernel->launches > kernel->verdicts[VERDICT_UNCHECKED] || kernel->scanned;
    LIST_EACH(reason, kernel->reasons) {
        enum lapse lapse = lapse_of_reason(reason->text);
        if ((lapse == LAPSE_CUT_OFF || (lapse == LAPSE_UNWATCHED && !watched)) &&
            (!worst || reason->launches > worst->launches))
            worst = reason;
    }
    LIST_EACH(limit, kernel->limits)
        if (!worst && lapse_of_reason(limit->text) == LAPSE_CUT_OFF)
            return arena_format(arena, "%s of %s went partly unchecked: %s",
                                counted(arena, limit->launches, "launch", "launches"),
                                short_name(arena, kernel->kernel), limit->text);
    if (!worst)
        return NULL;
    const char *name = short_name(arena, kernel->kernel);
    return watched ? arena_format(arena, "%s of %s went unchecked: %s",
                                  counted(arena, worst->launches, "launch", "launches"), name, worst->text)
                   : arena_format(arena, "%s was never watched: %s", name, worst->text);
}

struct judgement report_judge(struct arena *arena, const struct report *report)
{
    struct totals totals = report_totals(report);
    struct judgement judgement = {.has_errors = totals.findings[SEVERITY_ERROR]};
    bool found = judgement.has_errors || totals.findings[SEVERITY_WARNING];
    judgement.gaps.items = arena_allocate(
        arena, report->gaps.count + report->processes.count + report->kernels.count + 1, sizeof(struct gap));
    LIST_EACH(text, report->gaps)
        add_gap(&judgement, GAP_PROCESS, *text);
    if (report->ranks != RANKS_NONE)
        judge_ranks(arena, report, &judgement);
    LIST_EACH(kernel, report->kernels) {
        const char *text = kernel_gap(arena, *kernel);
        if (text)
            add_gap(&judgement, GAP_KERNEL, text);
    }
    if (!judgement.gaps.count && !found && !report->compared && !totals.replayed && !totals.scouted && !totals.scanned)
        add_gap(&judgement, GAP_NOTHING,
                totals.launches ? "nothing was checked, since every launch was left out"
                                : "nothing was checked, since no kernel was launched");
    judgement.outcome = found ? OUTCOME_FINDINGS : judgement.gaps.count ? OUTCOME_INCOMPLETE : OUTCOME_CLEAN;
    return judgement;
}

bool report_fails(const struct report *report, bool one_of_many)
{
    struct arena arena = {0};
    struct judgement judgement = report_judge(&arena, report);
    bool fails = judgement.has_errors ||
                 (judgement.gaps.count && !(one_of_many && judgement.gaps.items[0].cause == GAP_NOTHING));
    arena_release(&arena);
    return fails;
}

void report_add_gap(struct report *report, const char *text)
{
    LIST_EACH(gap, report->gaps)
        if (strcmp(*gap, text) == 0)
            return;
    LIST_ADD(report->gaps, arena_text(&report->arena, text));
}

const char *gap_words(struct arena *arena, const struct judgement *judgement)
{
    const char *first = judgement->gaps.items[0].text;
    size_t others = judgement->gaps.count - 1;
    return others ? arena_format(arena, "%s (and %s)", first, counted(arena, others, "more gap", "more gaps")) : first;
}

const char *summary_words(struct arena *arena, const struct report *report)
{
    struct totals totals = report_totals(report);
    struct judgement judgement = report_judge(arena, report);
    if (report->compared)
        return comparison_words(arena, report->compared, totals.findings[SEVERITY_ERROR],
                                judgement.gaps.count ? gap_words(arena, &judgement) : NULL);
    const char *found = judgement.outcome == OUTCOME_CLEAN ? "no errors or warnings" : "";
    for (int severity = SEVERITY_ERROR; severity >= SEVERITY_NOTE; severity--)
        if (totals.findings[severity])
            found = arena_format(arena, "%s%s%" PRIu64 " %s%s", found, *found ? ", " : "", totals.findings[severity],
                                 severity_names[severity], totals.findings[severity] == 1 ? "" : "s");
    if (report->suppressed)
        found = arena_format(arena, "%s%s%" PRIu64 " suppressed", found, *found ? ", " : "", report->suppressed);
    if (report->processes.count > 1)
        found = arena_format(arena, "%s%s%zu processes", found, *found ? " in " : "", report->processes.count);
    if (judgement.outcome == OUTCOME_INCOMPLETE)
        found = arena_format(arena, "incomplete: %s%s%s", gap_words(arena, &judgement), *found ? ". " : "", found);
    else if (judgement.gaps.count)
        found = arena_format(arena, "%s, and incomplete: %s", found, gap_words(arena, &judgement));
    uint64_t unchecked = totals.verdicts[VERDICT_UNCHECKED];
    return arena_format(
        arena, "%s. %s: %" PRIu64 " replayed%s, %" PRIu64 " only screened for special values, %" PRIu64 " unchecked%s.",
        found, counted(arena, totals.launches, "launch", "launches"), totals.replayed,
        totals.sampled ? arena_format(arena, " (%" PRIu64 " in part)", totals.sampled) : "", totals.scouted, unchecked,
        totals.scanned ? arena_format(arena, " (%" PRIu64 " of them scanned for NaN and infinity)", totals.scanned)
                       : "");
}

const char *unchecked_words(struct arena *arena, const struct report *report)
{
    struct table sums = {0};
    const struct reason *most = NULL;
    LIST_EACH(kernel, report->kernels) {
        LIST_EACH(reason, (*kernel)->reasons) {
            void **slot = table_at(&sums, hash_text(reason->text));
            struct reason *sum = *slot = *slot ? *slot : arena_allocate(arena, 1, sizeof *sum);
            *sum = (struct reason){reason->text, sum->launches + reason->launches};
            if (!most || sum->launches > most->launches)
                most = sum;
        }
    }
    table_release(&sums);
    return most ? arena_format(arena, "%s unchecked: %s", counted(arena, most->launches, "launch was", "launches were"),
                               most->text)
                : NULL;
}

const char *share_words(struct arena *arena, uint64_t part, uint64_t whole)
{
    enum { PER_MILLE = 1000 };
    unsigned share =
        part < whole ? MIN((unsigned)((double)part / (double)whole * PER_MILLE), PER_MILLE - 1) : PER_MILLE;
    return share % PER_MILLE ? arena_format(arena, "%u.%u%%", share / 10, share % 10)
                             : arena_format(arena, "%u%%", share / 10);
}

const char *duration_words(struct arena *arena, uint64_t nanoseconds)
{
    return nanoseconds < 1000000000 ? arena_format(arena, "%.3f ms", (double)nanoseconds / 1e6)
                                    : arena_format(arena, "%.2f s", (double)nanoseconds / 1e9);
}

const char *gpu_time_words(struct arena *arena, const struct report *report)
{
    struct gpu_time time = report_totals(report).time;
    if (!time.all)
        return NULL;
    return arena_format(arena, "Of about %s of GPU time, %s was watched, and %s was in kernels that can be replayed.%s",
                        duration_words(arena, time.all), share_words(arena, time.watched, time.all),
                        share_words(arena, time.replayable, time.all),
                        time.untimed
                            ? arena_format(arena, " That leaves out %s not timed.",
                                           counted(arena, time.untimed, "launch that was", "launches that were"))
                            : "");
}
