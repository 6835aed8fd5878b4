// Which launches are checked, in what steps, and the count of it.
#include "check/checks.h"
#include "event/problem.h"

#include <stdio.h>
#include <stdlib.h>

// A kernel whose shape keeps changing starts again only this often.
enum { MAX_FRESH_STARTS = 8 * FIRST_LAUNCHES };
// When replay has to economise, it takes no launch between a kernel's first and this one.
enum { SPARSE_FROM = 1 << 12 };
// A replay costs as much as dozens of scouts, so under an overhead budget a screened kernel waits this long for one.
enum { FRUGAL_FIRST = 64 };

// A chain of events belongs to the first check here that explains its outputs.
static void (*const checks[])(struct trial *) = {
    follow_marks,           check_flush_to_zero,      check_approximation,      check_contraction,
    check_integer_division, check_wrapped_index,      check_invalid_conversion, check_order_dependent,
    check_nan_dropped,      check_reduction_identity, check_stored_specials,    check_vanished_infinities,
    check_accuracy_loss,    check_loss_scaling};

struct session *session_create(struct session_options options)
{
    struct session *session = allocate(1, sizeof *session);
    session->options = options;
    return session;
}

void session_free(struct session *session)
{
    code_unload(session, UINT64_MAX);
    TABLE_EACH(entry, session->records)
        record_release(entry->value);
    LIST_EACH(coverage, session->results.kernels) {
        free((*coverage)->reasons.items);
        free((*coverage)->limits.items);
    }
    free(session->results.findings.items);
    free(session->results.kernels.items);
    free(session->regions.items);
    marks_release(&session->marks);
    marks_release(&session->starts);
    table_release(&session->texts);
    table_release(&session->records);
    table_release(&session->coverages);
    arena_release(&session->arena);
    free(session);
}

static struct kernel_coverage *coverage_of(struct session *session, const char *kernel)
{
    struct kernel_coverage **coverage = (struct kernel_coverage **)table_at(&session->coverages, hash_text(kernel));
    if (!*coverage) {
        *coverage = arena_allocate(&session->arena, 1, sizeof **coverage);
        (*coverage)->kernel = session_text(session, kernel);
        LIST_ADD(session->results.kernels, *coverage);
    }
    return *coverage;
}

#define COUNT_REASON(list, reason_text, more) \
    do { \
        size_t index = 0; \
        while (index < (list).count && (list).items[index].text != (reason_text)) \
            index++; \
        if (index == (list).count) \
            LIST_ADD(list, (struct reason){reason_text, 0}); \
        (list).items[index].launches += (more); \
    } while (0)

static void count_unchecked(struct session *session, const struct launch *launch, const char *reason, uint64_t count)
{
    struct kernel_coverage *coverage = coverage_of(session, launch->kernel);
    char words[1024];
    snprintf(words, sizeof words, "%s%s", launch->screening.scanned ? "only scanned for NaN and infinity: " : "",
             reason);
    const char *text = session_text(session, words);
    if (lapse_of_reason(reason) == LAPSE_NO_LAUNCH)
        return;
    coverage->launches += count;
    // A flag that no replay judged leaves the launch unchecked.
    if (launch->screening.done && !launch->screening.count) {
        coverage->scouted += count;
        return;
    }
    coverage->scanned += launch->screening.scanned ? count : 0;
    coverage->verdicts[VERDICT_UNCHECKED] += count;
    COUNT_REASON(coverage->reasons, text, count);
}

// Adds launches to those of this kernel and shape, and returns how many there have been.
static uint64_t count_shape(struct session *session, const struct launch *launch, uint64_t more)
{
    uint64_t shape =
        hash_pair(hash_bytes(launch->grid, sizeof launch->grid), hash_bytes(launch->block, sizeof launch->block));
    void **count = table_at(&subject_of(session, launch)->shapes, shape);
    *count = (void *)((uintptr_t)*count + more);
    return (uintptr_t)*count;
}

// The first launches, then each whose number is a power of two.
static uint64_t next_chosen(uint64_t launches)
{
    return launches < FIRST_LAUNCHES ? launches + 1 : UINT64_C(2) << (63 - __builtin_clzll(launches));
}

// `number` counts the launches of this shape.
static bool is_chosen(struct subject *subject, const struct launch *launch, uint64_t number)
{
    enum economy economy = launch->screening.economy;
    bool waits = economy == ECONOMY_OVERHEAD && is_watched_on_gpu(launch) && number < FRUGAL_FIRST;
    if (economy)
        return !waits && (!subject->fresh_starts++ || (number >= SPARSE_FROM && next_chosen(number - 1) == number));
    if (next_chosen(number - 1) == number && (number > FIRST_LAUNCHES || subject->fresh_starts++ < MAX_FRESH_STARTS))
        return true;
    return next_chosen(launch->ordinal - 1) == launch->ordinal && subject->fresh_starts >= MAX_FRESH_STARTS;
}

static bool is_worth_replaying(const struct trial *trial, bool chosen)
{
    const struct launch *launch = trial->launch;
    if (launch->screening.count)
        return true;
    if (in_flood(launch))
        return chosen && !is_watched_on_gpu(launch);
    return chosen || trial->session->options.all_launches || trial->handed_marks || trial->subject->doubted_in;
}

static const char *not_chosen(struct session *session, const struct launch *launch)
{
    if (in_flood(launch))
        return "it was handed more NaNs or infinities than can be followed one by one";
    char text[512];
    const char *lack = launch->screening.lack;
    snprintf(text, sizeof text, "not among the launches chosen for replay%s%s; replay=all takes every launch",
             lack ? ", and without a scout, since " : "", lack ? lack : "");
    return session_text(session, text);
}

void session_skip(struct session *session, const struct launch *like, uint64_t count)
{
    const char *problem =
        like->obstacle ? like->obstacle : subject_load(session, like, NULL, subject_of(session, like));
    if (!like->obstacle)
        count_shape(session, like, count);
    allowance_earn(session, like, count);
    count_unchecked(session, like, problem ? problem : not_chosen(session, like), count);
    note_skips(session);
}

static void run_kernel(struct trial *trial)
{
    uint64_t *pages = memory_addresses(&trial->all.replay.written);
    size_t count = trial->all.replay.written.pages.entries.count;
    while (count && is_invented_address(pages[count - 1]))
        count--;
    trial->outcome = snapshot_run(trial->snapshot, pages, count);
    free(pages);
}

static void count_replayed(struct trial *trial, enum verdict verdict)
{
    struct kernel_coverage *coverage = trial->coverage;
    coverage->launches++;
    coverage->verdicts[verdict]++;
    coverage->sampled += !trial->whole;
    coverage->blocks += launch_block_count(trial->launch);
    coverage->blocks_replayed += trial->all.count;
    LIST_EACH(limit, trial->limits)
        COUNT_REASON(coverage->limits, *limit, 1);
}

// NULL, or why the launch stays unchecked.
static const char *examine(struct trial *trial)
{
    const char *reason = snapshot_begin(trial->snapshot);
    if (reason)
        return reason;
    trial->session->examined++;
    ask_about_arguments(trial->launch, trial->snapshot, true);
    reason = replay_first(trial);
    // An experiment cannot be made again later. It may take a way of its own, and then its capture has to allow that.
    trial->keeps_reads = trial->session->captured;
    if (reason) {
        if (trial->all.replay.ending == ENDING_NO_MEMORY)
            check_wrapped_index(trial);
        return reason;
    }
    run_kernel(trial);
    if (trial->outcome.problem)
        return trial->outcome.problem;
    enum verdict verdict = judge(trial, &reason);
    if (verdict == VERDICT_UNCHECKED)
        return reason;
    for (size_t i = 0; i < COUNT_OF(checks) && verdict != VERDICT_DIVERGED; i++)
        checks[i](trial);
    leave_marks(trial);
    count_replayed(trial, verdict);
    trial->subject->examined_in = trial->launch->event;
    if (trial->whole || trial->found)
        trial->subject->settled_ordinal = trial->launch->ordinal;
    return NULL;
}

static struct handling take_sightings(struct trial *trial)
{
    const struct launch *launch = trial->launch;
    trial->session->latest_event = launch->event;
    trial->coverage->scanned -= !launch->screening.sighting_count && trial->coverage->scanned;
    subject_load(trial->session, launch, trial->snapshot, trial->subject);
    trial->kernel = trial->subject->kernel;
    if (launch->screening.sighting_count && trial->kernel && trial->subject->settled_ordinal != launch->ordinal &&
        !snapshot_begin(trial->snapshot))
        check_sightings(trial);
    struct handling handling = {trial->found, true, .keep = trial->blamed};
    trial_release(trial);
    return handling;
}

struct handling session_launch(struct session *session, const struct launch *launch, struct snapshot *snapshot)
{
    struct trial trial = {session,
                          launch,
                          snapshot,
                          subject_of(session, launch),
                          .coverage = coverage_of(session, launch->kernel),
                          .work_before = session_work(session),
                          .handed_marks = is_handed_marks(session, launch)};
    if (launch->screening.afterwards)
        return take_sightings(&trial);
    struct handling handling = {.skippable = UINT64_MAX};
    const char *reason = launch->obstacle ? launch->obstacle : subject_load(session, launch, snapshot, trial.subject);
    uint64_t number = launch->obstacle ? 0 : count_shape(session, launch, 1);
    if (launch->screening.after_skips)
        note_skips(session);
    session->latest_event = launch->event;
    allowance_earn(session, launch, 1);
    trial.kernel = trial.subject->kernel;
    if (number == 1 && trial.kernel && !trial.kernel->problem)
        check_tensor_float(&trial);
    // Most launches go into no capture, so the first replay keeps nothing unless this one is sure to.
    bool surely_kept = session->captured && (session->all_captured || trial.handed_marks);
    trial.keeps_reads = surely_kept;
    if (!reason) {
        handling.examined = is_worth_replaying(&trial, is_chosen(trial.subject, launch, number));
        reason = handling.examined ? examine(&trial) : not_chosen(session, launch);
        handling.skippable =
            session->options.all_launches || trial.subject->doubted_in ? 0 : next_chosen(number) - number - 1;
    }
    // A kernel that cannot be replayed gets its scan with the first launch that finds the GPU idle.
    if (!launch->obstacle && !launch->screening.lack && !launch->screening.done && number < FIRST_LAUNCHES)
        handling.skippable = 0;
    handling.found = trial.found;
    handling.listens = trial.subject->tests_for_overflow;
    handling.keep = trial.blamed || trial.handed_marks || trial.subject->doubted_in;
    if (reason)
        count_unchecked(session, launch, reason, 1);
    if (handling.examined && session->captured && (handling.keep || session->all_captured))
        keep_launch(&trial, surely_kept);
    // What a flood can get into is worth knowing without a replay.
    if (!handling.examined && trial.handed_marks && in_flood(launch) && !launch->obstacle &&
        !snapshot_begin(snapshot)) {
        ask_about_arguments(launch, snapshot, false);
        handling.examined = true;
    }
    if (reason || !trial.whole)
        note_gap(session, launch, handling.examined ? snapshot : NULL, reason);
    charge_findings(&trial);
    trial_release(&trial);
    return handling;
}

void session_unload(struct session *session, uint64_t module_id)
{
    code_unload(session, module_id);
}

const struct results *session_results(const struct session *session)
{
    return &session->results;
}

bool session_expects_error(const struct finding *finding)
{
    const struct record *record = (const struct record *)finding;
    return finding->severity == SEVERITY_ERROR ||
           (finding->severity == SEVERITY_WARNING && !record->capped && !record->expected);
}

void session_finish(struct session *session)
{
    note_visible_marks(session, 0, UINT64_MAX);
    TABLE_EACH(entry, session->records) {
        struct record *record = entry->value;
        struct finding *finding = &record->finding;
        finding->kernel_launches = MAX(coverage_of(session, finding->place.kernel)->launches, finding->launch_ordinal);
        if ((record->washed_out || record->expected) && !finding->read_by.name)
            finding->severity = SEVERITY_NOTE;
    }
}
