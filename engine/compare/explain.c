// The words and the figures of a runs-differ finding.
#include "engine/compare/explain.h"
#include "check/kinds.h"
#include "engine/compare/truths.h"
#include "report/compared.h"
#include "report/model_words.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

__attribute__((format(printf, 4, 5))) static void add_row(const struct inquiry *inquiry, struct finding *finding,
                                                          const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LIST_ADD(finding->details, (struct detail){label, arena_vformat(inquiry->arena, format, arguments)});
    va_end(arguments);
}

static const char *shape_words(struct arena *arena, const uint32_t size[3])
{
    return size[1] == 1 && size[2] == 1 ? arena_format(arena, "%u", size[0])
                                        : arena_format(arena, "(%u,%u,%u)", size[0], size[1], size[2]);
}

static const char *kernel_words(struct arena *arena, const struct launch_site *site)
{
    return arena_format(arena, "%s<<<%s, %s>>>", short_name(arena, site->kernel), shape_words(arena, site->grid),
                        shape_words(arena, site->block));
}

static const char *work_words(const struct inquiry *inquiry, unsigned run)
{
    struct arena *arena = inquiry->arena;
    const struct work_record *work = inquiry->pair.works[run];
    const struct launch_site *site = inquired_site(inquiry, run);
    const struct device *device = inquiry->alignment->runs[run]->device,
                        *other = inquiry->alignment->runs[!run]->device;
    if (site->deed != DEED_LAUNCH)
        return arena_format(arena, "%s after %s", site->kernel, counted(arena, work->number, "launch", "launches"));
    const char *words =
        arena_format(arena, "its launch %" PRIu64 ", %s", launch_number(inquiry, run), kernel_words(arena, site));
    const struct launch_site *first = site_of_launch(inquiry->alignment->runs[run], work->launches[0]);
    for (uint32_t i = 1; first->deed != DEED_LAUNCH; i++)
        first = site_of_launch(inquiry->alignment->runs[run], work->launches[i]);
    if (work->launch_count > 1 && first != site && !inquiry->has_moved && is_split(inquiry))
        words = arena_format(arena, "%s, which ends what %s began", words, kernel_words(arena, first));
    else if (work->launch_count > 1)
        words = arena_format(arena, "%s, one of the operator's %u", words, work->launch_count);
    if (device && other && strcmp(device->uuid, other->uuid) != 0)
        words =
            arena_format(arena, "%s, on %s (%s, driver %s)", words, device->name, device->uuid, device->driver_version);
    return words;
}

static void add_partings(const struct inquiry *inquiry, struct finding *finding)
{
    const char *label = "part";
    for (unsigned run = 0; run < RUNS; run++) {
        const struct parting *parting = &inquiry->partings[run];
        if (parting->where.site == NO_SITE)
            continue;
        struct trial *trial = &inquiry->evidence->sides[run].trial;
        uint32_t routine = trial->kernel->sites.items[parting->where.site].routine;
        add_row(inquiry, finding, label, "run %c: %s%s gave %s, at %s", run_letter(run),
                routine ? arena_format(inquiry->arena, "inside %s(), ", trial->kernel->routines.items[routine - 1].name)
                        : "",
                show_operation(trial, instruction_at(trial, parting->where.site), parting->sources),
                show(trial, parting->result), show_site(trial, parting->where.site));
        label = "";
    }
}

// Work that is paired only by its values may be the last of several steps that the other run has fused.
static bool starts_from_shared_inputs(const struct inquiry *inquiry, unsigned run)
{
    const struct work_record *work = inquiry->pair.works[run];
    bool generated[RUNS] = {inquired_site(inquiry, 0)->is_generated, inquired_site(inquiry, 1)->is_generated};
    if (generated[0] != generated[1])
        return generated[run];
    return work == inquiry->alignment->runs[run]->works.items ||
           standing_of(inquiry->alignment, run, work - 1) != STANDING_ALONE ||
           launch_alike(inquiry->alignment->runs, inquiry->pair.works);
}

// `earlier` has room for an operator's launches.
static struct launch_chain chain_of_run(const struct inquiry *inquiry, unsigned run, struct run_side *earlier)
{
    const struct work_record *work = inquiry->pair.works[run];
    struct launch_chain chain = {0};
    bool is_whole =
        starts_from_shared_inputs(inquiry, run) && (work->launch_count < WORK_LAUNCHES || !is_split(inquiry));
    for (uint32_t i = 0; is_split(inquiry) && is_whole && i < inquiry->evidence->launches[run]; i++) {
        if (site_of_launch(inquiry->alignment->runs[run], work->launches[i])->deed != DEED_LAUNCH)
            continue;
        chain.sides[chain.count++] = &earlier[i];
        is_whole = second_run_open(&inquiry->seconds[run], work->launches[i], &earlier[i]);
    }
    chain.sides[chain.count++] = &inquiry->evidence->sides[run];
    return is_whole ? chain : (struct launch_chain){0};
}

static const char *find_errors(const struct inquiry *inquiry, double errors[RUNS])
{
    struct run_side *earlier = allocate((size_t)RUNS * WORK_LAUNCHES, sizeof *earlier);
    struct launch_chain chains[RUNS] = {chain_of_run(inquiry, 0, earlier),
                                        chain_of_run(inquiry, 1, earlier + WORK_LAUNCHES)};
    const char *problem = measure_errors(&inquiry->evidence->both, chains, errors);
    for (unsigned i = 0; i < RUNS * WORK_LAUNCHES; i++)
        side_release(&earlier[i]);
    free(earlier);
    return problem;
}

static void add_measures(const struct inquiry *inquiry, struct finding *finding, struct run_difference *difference)
{
    const struct evidence *evidence = inquiry->evidence;
    const struct both_sides *both = &evidence->both;
    char texts[RUNS][VALUE_TEXT_SIZE];
    const char *when = evidence->repeats[0] && evidence->repeats[1] ? "" : ", when both were run again";
    add_row(inquiry, finding, "values", "run A stored %s and run B %s%s", value_text(both->values[0], texts[0]),
            value_text(both->values[1], texts[1]), when);
    add_row(inquiry, finding, "size", "%" PRIu64 " of %s %s%s", both->differing,
            counted(inquiry->arena, both->elements, "replayed output", "replayed outputs"),
            both->differing == 1 ? "differs" : "differ",
            isnan(both->gap) ? "" : arena_format(inquiry->arena, ", by %.2g of the norm", both->gap));
    difference->values[0] = both->values[0];
    difference->values[1] = both->values[1];
    if ((evidence->sides[0].trial.whole && evidence->sides[1].trial.whole && !*when) || isnan(difference->size))
        difference->size = both->gap;
    // With other inputs, the two have no exact result in common.
    if (inquiry->inherits || !inquiry->cause ||
        (inquiry->cause >= DIFFERENCE_INPUT && inquiry->cause != DIFFERENCE_HARDWARE) ||
        both->writers[0].site == NO_SITE || both->writers[1].site == NO_SITE || !type_is_float(both->values[0].type))
        return;
    const char *problem = find_errors(inquiry, difference->errors);
    int nearer = nearer_run(difference);
    if (problem)
        add_row(inquiry, finding, "open", "which run is nearer the exact result: %s", problem);
    else
        add_row(inquiry, finding, "exact", "%s: run A is off by %.2g of the norm, and run B by %.2g",
                nearer < 0 ? "neither is nearer"
                : nearer   ? "run B is nearer"
                           : "run A is nearer",
                difference->errors[0], difference->errors[1]);
}

static const char *why_unmeasured(const struct inquiry *inquiry)
{
    const struct evidence *evidence = inquiry->evidence;
    for (unsigned run = 0; run < RUNS; run++) {
        const char *problem =
            !inquiry->has_command[run]    ? "is a file, which holds no values"
            : !evidence->is_captured[run] ? "did not make this launch when it was run again"
            : !evidence->comes_again[run] ? "had other values by this launch when it was run again"
            : evidence->sides[run].problem
                ? arena_format(inquiry->arena, "cannot be replayed here: %s", evidence->sides[run].problem)
                : NULL;
        if (problem)
            return arena_format(inquiry->arena, "run %c %s", run_letter(run), problem);
    }
    return !evidence->repeats[0] || !evidence->repeats[1] ? "the difference did not come again"
           : evidence->both.compared_bytes ? "the blocks that could be replayed hold none of the difference"
                                           : "the two replays stored no output in common";
}

static struct place place_of_difference(const struct inquiry *inquiry)
{
    const struct launch_site *site = inquired_site(inquiry, inquiry->lead);
    struct run_side *side = inquired_side(inquiry, inquiry->lead);
    struct place place = {site->kernel, .names = site->call.names};
    if (inquiry->found)
        place = inquiry->found->place;
    else if (side && inquiry->site != NO_SITE)
        place = place_of(&side->trial, inquiry->site);
    else if (inquiry->cause == DIFFERENCE_ORDER)
        place.source = site->atomic;
    else if (side && inquiry->evidence->both.first[0] && !is_split(inquiry))
        place = place_of(&side->trial, inquiry->evidence->both.writers[inquiry->lead].site);
    place.names.step = inquiry->pair.works[inquiry->lead]->step;
    return place;
}

struct finding *describe_difference(const struct inquiry *inquiry)
{
    struct arena *arena = inquiry->arena;
    const struct work_record *work = inquiry->pair.works[inquiry->lead];
    const struct launch_site *site = inquired_site(inquiry, inquiry->lead);
    struct run_difference *difference = arena_allocate(arena, 1, sizeof *difference);
    struct finding *finding = arena_allocate(arena, 1, sizeof *finding);
    *difference = (struct run_difference){inquiry->cause, .size = inquiry->has_moved ? NAN : inquiry->pair.gap,
                                          .errors = {NAN, NAN}};
    *finding = (struct finding){1,
                                &runs_differ,
                                SEVERITY_ERROR,
                                inquiry->cause == DIFFERENCE_HARDWARE ? FAULT_TOOLCHAIN
                                : inquiry->cause >= DIFFERENCE_RACE   ? FAULT_UNDEFINED_BEHAVIOUR
                                                                      : FAULT_PROGRAM,
                                .message = arena_format(arena, "the runs first differ here: %s", inquiry->reason),
                                .fix = inquiry->fix,
                                .place = place_of_difference(inquiry),
                                .launch_count = 1,
                                .device = inquiry->alignment->runs[inquiry->lead]->device,
                                .launched_by = site->call,
                                .difference = difference};
    // One kernel has a site for each of its places and shapes.
    const struct recording *recording = inquiry->alignment->runs[inquiry->lead];
    for (const struct work_record *each = recording->works.items; site->deed == DEED_LAUNCH && each <= work; each++)
        for (uint32_t i = 0; i < each->launch_count; i++)
            finding->launch_ordinal += strcmp(site_of_launch(recording, each->launches[i])->kernel, site->kernel) == 0;
    for (unsigned run = 0; run < RUNS; run++) {
        if (!inquiry->pair.works[run])
            continue;
        difference->launches[run] = launch_number(inquiry, run);
        add_row(inquiry, finding, run ? "run B" : "run A", "%s", work_words(inquiry, run));
    }
    add_partings(inquiry, finding);
    bool is_measured = inquiry->pair.works[0] && inquiry->pair.works[1] && has_true_replays(inquiry) &&
                       inquiry->evidence->both.first[0];
    if (is_measured)
        add_measures(inquiry, finding, difference);
    else if (!isnan(difference->size))
        add_row(inquiry, finding, "size",
                isinf(difference->size) ? "their NaNs or infinities differ" : "about %.2g of the output's norm",
                difference->size);
    if (!is_measured && !inquiry->has_moved && site->deed == DEED_LAUNCH)
        add_row(inquiry, finding, "open", "%sthe values, and which run is nearer the exact result: %s",
                inquiry->cause ? "" : "the cause, ", why_unmeasured(inquiry));
    return finding;
}
