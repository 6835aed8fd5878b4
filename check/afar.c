// A launch that was watched from afar: one that exchanges data with other ranks, or a graph that launches others. Its
// code was not read, so neither its types nor its constants are known.
#include "blame/effects.h"
#include "check/examine.h"
#include "check/kinds.h"
#include "event/problem.h"
#include "ieee/format.h"

void note_sending(struct trial *trial)
{
    struct chain *chain = chain_of(map_handed(trial->map, trial->launch, ~0U, NULL).trail);
    if (chain && !chain->finding.sent.kernel)
        chain->finding.sent =
            (struct sending){archive_text(trial->archive, trial->launch->kernel), trial->launch->ordinal};
}

static void describe(struct trial *trial, struct finding *finding, const struct change *output, bool in_doubt)
{
    const char *what = is_nan(output->gpu) ? "a NaN" : "an infinity";
    finding->gpu = output->gpu;
    finding->address = output->address;
    finding->reference_remark = "not known: the launch was watched from outside, and not replayed";
    finding->arrived = problem_of_reason(trial->launch->obstacle) == PROBLEM_EXCHANGE;
    if (in_doubt)
        add_detail(trial, finding, "doubt", "its arrays held such values before, or other work ran beside it");
    if (!finding->arrived) {
        finding->message = lasting(trial, "%s first showed in this graph's output", what);
        finding->fix = "launch the graph's kernels from the host once, so that fpwatch can name the line";
        return;
    }
    finding->message = lasting(trial, "%s arrived from another rank", what);
    add_detail(
        trial, finding, "why",
        "it showed in the output of a kernel that exchanges data, which no finding of this rank's was handed to");
    finding->fix = "merge all ranks' reports to see where it was born; if none has it, the exchange's own sum made it";
}

void report_from_afar(struct trial *trial, const struct scan_hit *sighting, const struct changes *outputs)
{
    struct value value = outputs->words.items->gpu;
    unsigned classes = 1U << NUMBER_INFINITE | (unsigned)is_nan(value) << NUMBER_NAN;
    const struct trail *source = map_handed(trial->map, trial->launch, classes, trial->snapshot).trail;
    if (source && (sighting->inherited || is_open(source))) {
        blame_earlier(
            trial, trail_passing(trial, source, NO_SITE, value, "passed on by a launch that was watched from outside"),
            outputs);
        return;
    }
    // Bytes of other types often look like a 16-bit NaN, and a graph's later kernels may have discarded a value.
    bool is_exchange = problem_of_reason(trial->launch->obstacle) == PROBLEM_EXCHANGE;
    struct cause cause = {is_nan(value) ? &nan_born : &inf_born,
                          {.site = NO_SITE},
                          trail_at(trial, NULL, NO_SITE, value, "%s showed in the launch's output", show(trial, value)),
                          .needs_host =
                              sighting->inherited || !is_exchange || type_size(value.type) == sizeof(uint16_t)};
    struct finding *finding = blame(trial, cause, comes_of_arithmetic(value) ? outputs : &(struct changes){0});
    if (finding)
        describe(trial, finding, outputs->words.items, sighting->inherited);
}
