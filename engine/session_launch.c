// What a session does with a launch: replay and examine it, or count it and note what it may have moved.
#include "blame/effects.h"
#include "blame/excuses.h"
#include "blame/growth.h"
#include "blame/stale/stale.h"
#include "check/catch.h"
#include "engine/session_parts.h"
#include "event/problem.h"
#include "scout/scan.h"

#include <stdio.h>
#include <stdlib.h>

static const char *not_chosen(struct session *session, const struct launch *launch)
{
    if (in_flood(launch))
        return "it was handed more NaNs or infinities than can be followed one by one";
    char text[512];
    const char *lack = launch->screening.lack;
    snprintf(text, sizeof text, "not among the launches chosen for replay%s%s; replay=all takes every launch",
             lack ? ", and without a screen, since " : "", lack ? lack : "");
    return archive_text(&session->archive, text);
}

// Launches of which nothing is known may have moved the values that no longer ask to see them.
static void take_skips(struct session *session)
{
    struct memory_map *map = &session->map;
    bool spread = false;
    map->latest_gap = session->latest_event + 1;
    LIST_EACH(holding, map->holdings) {
        if (!is_recognisable(holding->trail, holding->type) || !is_open(holding->trail) ||
            chain_of(holding->trail)->discarded || chain_of(holding->trail)->went_on ||
            scheduler_wants_launches_for(&session->scheduler, holding))
            continue;
        map_spread(map, (struct spread){{holding->start, allocation_end(holding->allocation), NULL},
                                        holding->allocation,
                                        holding->type,
                                        holding->trail,
                                        session->latest_event});
        spread = true;
    }
    if (spread)
        map_settle(map);
}

// A scan is a screen for a kernel that can hide nothing from it.
static void count_unreplayed(struct session *session, const struct launch *launch, const char *reason, uint64_t count)
{
    struct launch like = *launch;
    if (launch->screening.scanned && !launch->obstacle && code_of(&session->codes, launch)->scan.suffices)
        like.screening = (struct screening){.done = true, .count = launch->screening.count};
    coverage_count_unchecked(&session->coverage, &like, reason, count);
}

// No screen makes up for an output that differs. All that it still tells is what a scan would.
static void count_differing(struct session *session, const struct launch *launch, const char *reason)
{
    struct launch like = *launch;
    like.screening = (struct screening){.scanned = launch->screening.scanned || is_screened(launch)};
    coverage_count_unchecked(&session->coverage, &like, reason, 1);
}

void session_skip(struct session *session, const struct launch *like, uint64_t count)
{
    const char *problem = like->obstacle ? like->obstacle : code_load(&session->codes, like, NULL);
    scheduler_count(&session->scheduler, code_of(&session->codes, like), like, count);
    problem = problem ? problem : not_chosen(session, like);
    count_unreplayed(session, like, problem, count);
    if (!is_watched_on_gpu(like))
        unwatched_take_launch(&session->unwatched, &session->archive, like, problem, false);
    take_skips(session);
}

static struct outcome run_kernel(const struct trial *trial)
{
    uint64_t *written = memory_addresses(&trial->all.replay.written), answer = page_of_answer(trial);
    size_t stored = trial->all.replay.written.pages.entries.count, count = 0;
    uint64_t *pages = allocate(stored + 1, sizeof *pages);
    for (size_t i = 0; i < stored && !is_invented_address(written[i]); i++) {
        if (answer && answer < written[i])
            pages[count++] = answer;
        answer = answer <= written[i] ? 0 : answer;
        pages[count++] = written[i];
    }
    if (answer)
        pages[count++] = answer;
    free(written);
    struct outcome outcome = snapshot_run(trial->snapshot, pages, count);
    free(pages);
    return outcome;
}

static struct examination unchecked(const char *because)
{
    return (struct examination){VERDICT_UNCHECKED, {RESULT_INCOMPLETE, because}};
}

// By this the guest knows a launch that works in place.
static bool repeats_a_pointer(const struct launch *launch)
{
    EACH_ARGUMENT(word, launch) {
        unsigned count = 0;
        EACH_ARGUMENT(other, launch)
            count += other == word;
        if (count > 1 && may_be_address(word))
            return true;
    }
    return false;
}

// Replays the launch, lets it run, and checks it.
static struct examination replay_launch(struct session *session, struct trial *trial, const struct launch_plan *plan)
{
    const char *problem = snapshot_begin(trial->snapshot);
    if (problem)
        return unchecked(problem);
    session->scheduler.examined++;
    if (session->coverage.wants_digits)
        trial->digits_table = coverage_of(&session->coverage, trial->launch->kernel)->digits;
    ask_about_arguments(trial->launch, trial->snapshot, true);
    growth_prefetch(trial->launch, trial->snapshot);
    problem = replay_first(trial, plan);
    if (plan->may_catch && !looks_like_a_test(trial))
        trial->budgets = budgets_at(PACE_FLOOD, false);
    hazards_find(trial);
    bool overwrites = footprint_overwrites_reads(&trial->footprint);
    trial->subject->needs_foresight |=
        !footprint_follows_arguments(&trial->footprint, trial->launch, trial->snapshot) ||
        (overwrites && (trial->launch->screening.has_run || !repeats_a_pointer(trial->launch)));
    if (overwrites && trial->launch->screening.has_run)
        return unchecked("it was screened after it had run, and had stored over its own input");
    // An experiment cannot be made again later. It may take a way of its own, and then its capture has to allow that.
    trial->keeps_reads = session->captured;
    if (problem)
        return (struct examination){VERDICT_UNCHECKED,
                                    {examine_unfinished(trial).ending, archive_text(trial->archive, problem)}};
    trial->outcome = run_kernel(trial);
    return trial->outcome.problem ? unchecked(trial->outcome.problem) : examine_launch(trial);
}

static void take_examination(struct session *session, struct trial *trial, struct known_code *code,
                             enum verdict verdict)
{
    map_take_launch(&session->map, trial, true);
    coverage_count_replayed(&session->coverage, trial, verdict);
    if (trial->changed.count)
        code->subject.changed = trial->changed;
    code->subject.examined_in = trial->launch->event;
    if (trial->whole || trial->finds)
        code->settled_ordinal = trial->launch->ordinal;
}

static struct handling take_sightings(struct session *session, const struct launch *launch, struct snapshot *snapshot)
{
    struct kernel_coverage *coverage = coverage_of(&session->coverage, launch->kernel);
    struct known_code *code = code_of(&session->codes, launch);
    session->latest_event = launch->event;
    bool was_screen = !launch->screening.sighting_count && code->scan.suffices && coverage->scouted;
    coverage->scouted -= was_screen;
    coverage->verdicts[VERDICT_UNCHECKED] += was_screen;
    coverage->scanned -= !launch->screening.sighting_count && coverage->scanned;
    bool from_afar = is_watched_from_afar(problem_of_reason(launch->obstacle));
    if (!from_afar)
        code_load(&session->codes, launch, snapshot);
    struct trial trial = session_trial(session, launch, snapshot, code, PACE_FULL);
    trial.keeps_reads = session->captured;
    struct handling handling = {.examined = true};
    if (launch->screening.sighting_count && (code->kernel || from_afar) && code->settled_ordinal != launch->ordinal &&
        !snapshot_begin(snapshot)) {
        handling.result = examine_sightings(&trial);
        map_take_launch(&session->map, &trial, false);
        // The scan tells only one place.
        if (trial.marks.count)
            map_take_gap(&session->map, &trial, snapshot, "it was watched from outside");
    }
    handling.keep = trial.blamed;
    trial_release(&trial);
    return handling;
}

// Whether the scan after the launch looks for the values that it is handed.
static bool scan_will_tell(const struct trial *trial, const struct known_code *code)
{
    const struct launch *launch = trial->launch;
    struct handed handed = launch->screening.scanned && code->kernel && !launch->obstacle
                               ? map_handed(trial->map, launch, ~0U, NULL)
                               : (struct handed){0};
    if (!handed.trail)
        return false;
    uint32_t patterns = scan_choose(code->kernel, launch->parameters, launch->parameters_size), wanted = 0;
    for (unsigned i = 0; i < SCAN_PATTERN_COUNT; i++)
        wanted |= (uint32_t)(scan_patterns[i].type == handed.type &&
                             (is_nan(scan_patterns[i]) || !is_nan(handed.trail->step.value)))
                  << i;
    return wanted && (patterns & wanted) == wanted;
}

// Why the way of the values that a launch is handed is not known; NULL when its scan will tell.
static const char *gap_in_path(const struct trial *trial, const struct known_code *code, const char *unchecked_because)
{
    if (!unchecked_because && trial->whole)
        return "it was followed in only some of its blocks";
    if (scan_will_tell(trial, code))
        return NULL;
    return unchecked_because ? unchecked_because : "only some of its blocks were replayed";
}

struct handling session_launch(struct session *session, const struct launch *launch, struct snapshot *snapshot)
{
    if (launch->screening.afterwards)
        return take_sightings(session, launch, snapshot);
    const char *problem = launch->obstacle ? launch->obstacle : code_load(&session->codes, launch, snapshot);
    struct known_code *code = code_of(&session->codes, launch);
    const struct launch shaped = code_shape(code, launch);
    launch = &shaped;
    if (launch->screening.scanned && !problem)
        scheduler_weigh_scan(code, launch);
    if (launch->screening.after_skips)
        take_skips(session);
    if (in_flood(launch) && session->map.marks.count > FLOOD_MARKS)
        map_pool_reported(&session->map, session->latest_event);
    session->latest_event = launch->event;
    if (code->subject.tests_for_overflow)
        judge_next_test(&session->judge, &code->subject,
                        session->latest_code == code && !launch->screening.after_skips);
    session->latest_code = code;
    struct launch_plan plan = scheduler_plan(&session->scheduler, code, launch, !problem);
    struct trial trial = session_trial(session, launch, snapshot, code, plan.pace);
    trial.handed_marks = plan.handed;
    if (plan.replays && kernel_is_asynchronous(trial.kernel))
        trial.budgets = budgets_for_products(trial.budgets);
    if (plan.all_blocks && plan.pace != PACE_FLOOD)
        trial.budgets = budgets_for_every_block(trial.budgets);
    // Most launches go into no capture, so the first replay keeps nothing unless this one is sure to.
    bool surely_kept = trial.keeps_reads = session->captured && (session->all_captured || plan.handed);

    struct result of_code =
        plan.number == 1 && trial.kernel && !trial.kernel->problem ? examine_code(&trial) : (struct result){0};
    struct examination examination = plan.replays ? replay_launch(session, &trial, &plan)
                                                  : unchecked(problem ? problem : not_chosen(session, launch));
    const char *reason = examination.verdict == VERDICT_UNCHECKED ? examination.result.because : NULL;
    if (trial.differs)
        count_differing(session, launch, reason);
    else if (reason)
        count_unreplayed(session, launch, reason, 1);
    else
        take_examination(session, &trial, code, examination.verdict);

    struct handling handling = {
        result_of_both(examination.result, of_code), plan.replays,
        trial.blamed || plan.handed || code->subject.doubted_in,
        (plan.replays && code->subject.doubted_in) || code->subject.answer.known ? 0 : plan.skippable,
        .listens = false};
    handling.keep |= unwatched_take_holder(&session->unwatched, &trial);
    if (plan.replays && session->captured && (handling.keep || session->all_captured))
        keep_launch(&trial, surely_kept);
    // What a flood can get into is worth knowing without a replay.
    uint64_t answer = launch->obstacle ? 0 : page_of_answer(&trial);
    if (!plan.replays && (answer || (plan.handed && in_flood(launch))) && !launch->obstacle &&
        !snapshot_begin(snapshot)) {
        ask_about_arguments(launch, snapshot, false);
        if (answer)
            snapshot_run(snapshot, &answer, 1);
        handling.examined = true;
    }
    if (answer && handling.examined)
        read_answer(&trial);
    if (problem_of_reason(launch->obstacle) == PROBLEM_EXCHANGE)
        note_sending(&trial);
    if (reason || !trial.whole || trial.stored_unmarked)
        map_take_gap(&session->map, &trial, handling.examined ? snapshot : NULL, gap_in_path(&trial, code, reason));
    if (reason && launch->screening.done && !is_screened(launch))
        map_take_muted(&session->map, &trial, handling.examined ? snapshot : NULL);
    if (trial.caught)
        map_take_catch(&session->map, &trial, snapshot);
    handling.keep |= trial.caught;
    handling.listens = code->subject.tests_for_overflow && !code->subject.answer.known;
    handling.skippable = code->subject.failed_rounds ? 0 : handling.skippable;
    unwatched_take_launch(&session->unwatched, &session->archive, launch, reason,
                          handling.result.ending != RESULT_FOUND);
    handling.keep |= session->unwatched.first.event == launch->event;
    scheduler_charge(&session->scheduler, code, &plan, &trial);
    hazards_take_launch(&session->map, &trial, !reason);
    session_hand_over_hazards(session, &trial, &handling);
    handling.replayed = !reason;
    handling.needs_foresight = code->subject.needs_foresight;
    handling.whole = !reason && trial.whole;
    handling.stands_in = scheduler_stands_in(&session->scheduler, code, launch);
    trial_release(&trial);
    return handling;
}
