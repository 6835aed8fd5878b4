// Did the GPU do what the kernel's code says? There is no tolerance: a difference is explained, or it is a finding.
#include "check/examine.h"
#include "check/kinds/differences.h"
#include "event/problem.h"
#include "kernel/target/target.h"

static bool is_confirmed(const struct trial *trial)
{
    return target_of(trial->launch->device->architecture).confirmed;
}

static void doubt_approximations(struct trial *trial, tag *sources)
{
    const struct kernel *kernel = trial->kernel;
    // Asking may start a context on the GPU, and a sample that differs proves nothing either way.
    if (!trial->whole && is_confirmed(trial))
        return;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        if (!(kernel->code.items[site].flags & FLAG_APPROXIMATE))
            continue;
        enum answer holds = snapshot_ask(trial->snapshot, QUESTION_MODEL_HOLDS);
        if (holds == ANSWER_YES || (holds == ANSWER_UNKNOWN && is_confirmed(trial)))
            return;
        sources[site] |= DOUBT_MODEL;
    }
}

// Reports races, and compares again without the words in doubt. False when there was no time to find those.
static bool leave_out_doubts(struct trial *trial, struct comparison *comparison, tag *sources)
{
    bool disagrees = comparison_disagrees(comparison);
    // No race is reported in such code, and where it agrees there is no doubt to settle.
    if (!disagrees && trial->kernel->machine_code && kernel_is_asynchronous(trial->kernel))
        return true;
    struct scope own = {0};
    const struct scope *scope = trial_scope(trial, disagrees ? REACH_ALL : REACH_GLANCE, "the search for races");
    struct conflicts conflicts = find_conflicts(trial, scope, comparison, sources);
    if (!disagrees && !conflicts.count)
        return true;
    if (disagrees) {
        doubt_approximations(trial, sources);
        scope = scope_of_mismatches(trial, comparison, trial->budgets.doubted_blocks, &own);
    }
    struct taint *taint = taint_follow(trial, scope, sources);
    if (taint && conflicts.count)
        check_race(trial, scope, &conflicts, taint, comparison);
    if (taint && disagrees) {
        comparison_release(comparison);
        *comparison = compare_with_gpu(trial, &trial->all.replay, taint);
    }
    taint_free(taint);
    scope_release(&own);
    return taint && conflicts.complete;
}

// NULL when a difference that nothing explains is the GPU's fault.
static const char *excuse(struct trial *trial, bool searched)
{
    struct subject *subject = trial->subject;
    if (trial->all.replay.lacks_input || lacks_results(trial, &trial->all.replay))
        return "the replay touches bytes that the capture does not hold";
    if (footprint_leaves_allocations(&trial->footprint, trial->snapshot))
        return "the output differs, and the kernel touches bytes outside every allocation, which replay does not have";
    if (subject->other_code)
        return "the output differs, but the GPU ran machine code that was not built from this PTX";
    if (kernel_is_asynchronous(trial->kernel) && !is_confirmed(trial))
        return problem_texts[PROBLEM_NEW_TARGET];
    if (kernel_is_asynchronous(trial->kernel))
        return trial->whole && searched && !trial->launch->screening.has_run
                   ? problem_texts[PROBLEM_ASYNCHRONOUS]
                   : "the output differs, which other blocks or the order of asynchronous operations may explain";
    if (trial->launch->screening.has_run) {
        subject->doubted_in = trial->launch->event;
        return "the output differs, but the input was read only after the launch had run";
    }
    if (!searched)
        return "the output differs, and the launch is too large to rule out that it depends on an order";
    if (trial->whole)
        return NULL;
    subject->doubted_in = subject->doubted_in ? 0 : trial->launch->event;
    return "a sample of blocks differs from the GPU, which other blocks may explain; blocks=all settles it";
}

// The assembler may inline a call, and then fuse a product on one side of it with a sum on the other. Replay has no
// such form, so it compares again without the words that a fusable sum feeds.
static void doubt_fusions_across_calls(struct trial *trial, struct comparison *comparison, tag *sources)
{
    bool calls = false, fusable = false;
    LIST_EACH(instruction, trial->kernel->code) {
        calls |= instruction->op == OP_BRANCH && instruction->mode == BRANCH_CALL;
        fusable |= instruction->op == OP_MULTIPLY && instruction->flags & FLAG_FUSABLE;
    }
    if (!calls || !fusable || trial->kernel->unoptimised)
        return;
    for (uint32_t site = 0; site < trial->kernel->code.count; site++)
        if (instruction_at(trial, site)->flags & FLAG_FUSABLE && instruction_at(trial, site)->op != OP_MULTIPLY)
            sources[site] |= DOUBT_MODEL;
    struct taint *taint = taint_follow(trial, &trial->all, sources);
    if (taint) {
        comparison_release(comparison);
        *comparison = compare_with_gpu(trial, &trial->all.replay, taint);
    }
    taint_free(taint);
}

static struct changes differences(struct trial *trial, const struct comparison *comparison)
{
    struct changes mismatches = mismatches_of(trial, comparison);
    mismatches.printed = comparison->misprint || comparison->printed_more;
    return mismatches;
}

static enum verdict settle(struct trial *trial, struct comparison *comparison, tag *sources, bool searched,
                           const char **reason)
{
    struct changes mismatches = differences(trial, comparison);
    *reason = changes_matter(&mismatches) ? excuse(trial, searched) : NULL;
    enum side side = changes_matter(&mismatches) && !*reason ? side_at_fault(trial) : SIDE_EITHER;
    // The assembler takes code for a debugger literally, so that PTX is as good as the machine code.
    if (side == SIDE_UNCONFIRMED && !trial->kernel->unoptimised)
        *reason = problem_texts[PROBLEM_UNCONFIRMED];
    if (side == SIDE_ASSEMBLER) {
        doubt_fusions_across_calls(trial, comparison, sources);
        changes_release(&mismatches);
        mismatches = differences(trial, comparison);
    }
    if (changes_matter(&mismatches) && !*reason && !is_confirmed(trial))
        *reason = problem_texts[PROBLEM_NEW_TARGET];
    enum verdict verdict = *reason ? VERDICT_UNCHECKED : VERDICT_DIVERGED;
    if (!changes_matter(&mismatches)) {
        comparison->uncompared += comparison->differing;
        comparison->differing = 0;
        verdict = comparison->bounded || comparison->uncompared || trial->all.replay.depends_on_order ? VERDICT_BOUNDED
                                                                                                      : VERDICT_EXACT;
    } else if (!*reason) {
        report_wrong_result(trial, comparison, &mismatches, side);
    }
    changes_release(&mismatches);
    return verdict;
}

struct examination give_verdict(struct trial *trial)
{
    const char *reason = NULL;
    tag *sources = arena_allocate(&trial->arena, trial->kernel->code.count, sizeof *sources);
    struct comparison comparison = compare_with_gpu(trial, &trial->all.replay, NULL);
    if (trial->budgets.every_block && !trial->whole)
        trial_limit(trial, "%s", problem_texts[PROBLEM_BLOCKS_LEFT]);
    if (trial->kernel->fusions.count)
        infer_fusions(trial, &comparison, sources);
    bool searched = leave_out_doubts(trial, &comparison, sources);
    enum verdict verdict = settle(trial, &comparison, sources, searched, &reason);
    trial->differs = verdict == VERDICT_UNCHECKED;
    if (verdict != VERDICT_UNCHECKED) {
        trial->words_compared += comparison.equal + comparison.bounded + comparison.differing;
        trial->words_uncompared += comparison.uncompared;
        trial->subject->doubted_in = 0;
        trial->subject->agreed |= verdict != VERDICT_DIVERGED && comparison.equal + comparison.bounded;
    }
    comparison_release(&comparison);
    reason = reason || !trial->limits.count ? reason : trial->limits.items[0];
    return (struct examination){verdict,
                                {trial->finds ? RESULT_FOUND
                                 : reason     ? RESULT_INCOMPLETE
                                              : RESULT_CLEAN,
                                 reason}};
}
