// nan-dropped: min, max, saturate or a comparison turned a NaN into an ordinary result.
#include "blame/experiment.h"
#include "blame/settings.h"
#include "blame/specials/specials.h"
#include "check/kinds.h"
#include "ieee/format.h"

static struct finding *blame_drop(struct trial *trial, const struct occurrence *witness, const struct changes *changes,
                                  const char *step)
{
    uint32_t site = witness->where.site;
    const struct instruction *instruction = instruction_at(trial, site);
    const struct trail *trail = trail_at(
        trial, changes_matter(changes) ? specials_arriving(trial, site) : NULL, site,
        instruction->op == OP_COMPARE ? (struct value){0} : result_under(instruction, 0, witness->sources), "%s", step);
    struct finding *finding =
        blame(trial, (struct cause){&nan_dropped, witness->where, trail, .capped = false}, changes);
    if (finding) {
        finding->message = lasting(trial, "a NaN was dropped: %s", step);
        name_origin(trial, finding, trail);
        set_operands(finding, instruction, witness->sources);
    }
    return finding;
}

static void describe_extreme(struct trial *trial, struct finding *finding, bool lowest, const char *number)
{
    const char *macro = lowest ? "MIN" : "MAX";
    add_detail(trial, finding, "order",
               "this is %s-like: it drops a NaN wherever that sits, so every order of the inputs gives this answer",
               lowest ? "fmin" : "fmax");
    add_detail(trial, finding, "host",
               "the macro %s(a, b) ((a) %c (b) ? (a) : (b)) gives nan for %s(%s, nan), and %s for %s(nan, %s)", macro,
               lowest ? '<' : '>', macro, number, number, macro, number);
}

static void report_swallowed(struct trial *trial, const struct occurrence *witness, const struct changes *changes)
{
    const struct instruction *instruction = instruction_at(trial, witness->where.site);
    const char *result = show(trial, result_under(instruction, 0, witness->sources));
    struct finding *finding = blame_drop(
        trial, witness, changes,
        arena_format(&trial->arena, "%s gave %s", show_operation(trial, instruction, witness->sources), result));
    if (!finding)
        return;
    finding->reference_remark = "with the NaN passed on";
    if (instruction->op == OP_MINIMUM || instruction->op == OP_MAXIMUM) {
        describe_extreme(trial, finding, instruction->op == OP_MINIMUM, result);
    } else {
        add_detail(trial, finding, "why",
                   "saturation turns a NaN into 0, and compilers make it from min(1, max(0, x)) too");
        add_detail(trial, finding, "host", "the usual macros give nan for MIN(1, MAX(0, nan))");
    }
    finding->fix = "keep the NaN from arising, or test for it first: isnan(x) ? x : ...";
}

static void report_compared(struct trial *trial, const struct occurrence *witness, const struct changes *changes)
{
    const char *comparison = show_operation(trial, instruction_at(trial, witness->where.site), witness->sources);
    struct finding *finding = blame_drop(
        trial, witness, changes, arena_format(&trial->arena, "%s is false, and so is its opposite", comparison));
    if (!finding)
        return;
    finding->reference_remark = "had the comparison gone the other way";
    finding->fix = "keep the NaN from arising, or test for it with isnan() before comparing";
}

// Where the GPU stored a NaN, nothing was dropped.
static bool hides_nan(const struct change *change)
{
    return !type_is_float(change->gpu.type) || !format_is_nan(change->gpu.type, change->gpu.bits);
}

static struct changes with_nan_ordered(struct trial *trial, const struct experiment *experiment, const bool *switched)
{
    struct changes changes = {0};
    for (unsigned meaning = MEANING_NAN_LOWEST; meaning <= MEANING_NAN_HIGHEST && !changes_matter(&changes);
         meaning *= 2) {
        changes_release(&changes);
        changes = changes_with(trial, experiment, meaning, switched, NULL);
        changes_keep(&changes, hides_nan);
    }
    if (!changes_matter(&changes))
        changes_release(&changes);
    return changes;
}

static void search(struct trial *trial)
{
    if (!(trial->all.replay.all_events & (MEANING_KEEP_NAN | EVENT_NAN_COMPARED)))
        return;
    const bool *candidates = sites_dropping_data(trial);
    investigate(trial, &(struct experiment){MEANING_KEEP_NAN, MEANING_KEEP_NAN, .candidates = candidates,
                                            .report = report_swallowed});
    investigate(trial, &(struct experiment){EVENT_NAN_COMPARED, .candidates = candidates, .run = with_nan_ordered,
                                            .report = report_compared});
}

const struct kind nan_dropped = {
    .name = "nan-dropped",
    .summary = "A min, max, saturation or comparison turned a NaN into an ordinary result",
    .role = ROLE_HIDES,
    .search = search,
};
