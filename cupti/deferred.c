#include "cupti/deferred.h"
#include "cupti/late_work.h"
#include "cupti/screens.h"
#include "cupti/serve.h"
#include "cupti/shown.h"
#include "cupti/turn.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

// Another thread waits for this part of the deadline, since the GPU may be waiting for what it is about to do.
enum { OTHERS_PATIENCE_DIVISOR = 10 };

enum deferral { FREE, FILLING, QUEUED, AWAITED, ANSWERED };

static _Atomic enum deferral state;
static pthread_t owner;
static struct watched_launch deferred;

static uint64_t argument_at(const struct watched_launch *watched, uint16_t offset)
{
    uint64_t word = 0;
    if (offset + sizeof word <= watched->message.parameters_size)
        memcpy(&word, watched->parameters + offset, sizeof word);
    return word;
}

static bool works_in_place(const struct watched_launch *watched, const struct hindsight *hindsight)
{
    for (unsigned store = 0; store < hindsight->stores.count; store++) {
        uint64_t target = argument_at(watched, hindsight->stores.offsets[store]);
        for (unsigned load = 0; may_be_address(target) && load < hindsight->loads.count; load++)
            if (target == argument_at(watched, hindsight->loads.offsets[load]))
                return true;
    }
    return false;
}

// A budget times each screen, halt= stops in the launch's call, and a graph's memory is lent only until it ends.
static bool may_defer(void)
{
    return !late_work_was_overtaken() && !watch_options->overhead && !watch_options->halt && !turn_has_claim();
}

bool deferred_begin(struct watched_launch *watched)
{
    struct wire_launch *launch = &watched->message;
    struct loaded_scout *scout = scouts_at(launch->screening.scout);
    if (!scout->twin || !scout->is_quiet || !scout->hindsight.is_possible || !may_defer() ||
        launch->parameters_size > SCOUTED_PARAMETERS_MAX || works_in_place(watched, &scout->hindsight) ||
        !shown_only_if_flagged(watched) || link_shared()->slots[launch->slot].needs_foresight)
        return false;
    return sieve_plan(&watched->sieve, &watched->scouted, scout, launch->slot) ||
           scouts_start(&watched->scouted, launch->screening.scout, &watched->run);
}

// The sieve only tells that there is something for the scout to see.
static enum scouting await_scout(struct watched_launch *watched)
{
    struct wire_screening *screening = &watched->message.screening;
    if (!watched->sieve.function) {
        enum scouting result = scouts_finish(&watched->scouted, screening, &watched->run);
        patience_queue(&watched->kernel.history->work, watched->scouted.stream,
                       scouts_at(screening->scout)->ends_alone);
        return result;
    }
    enum scouting result = sieve_read(&watched->scouted, scouts_at(screening->scout), &watched->run);
    if (result != SCOUTING_FAILED || !late_work_begin())
        return result;
    bool started = scouts_start(&watched->scouted, screening->scout, &watched->run);
    late_work_end();
    return started ? scouts_finish(&watched->scouted, screening, &watched->run) : SCOUTING_FAILED;
}

// Outside the turn. Returns whether the screen has something to say.
static bool await_answer(struct watched_launch *watched)
{
    watched->message.has_run = !watched->scan.scout;
    return watched->scan.scout ? scan_read(&watched->scan, &watched->message.sighting)
                               : screen_take(watched, await_scout(watched));
}

// Inside a call that uses the GPU. A scanned launch has been counted already.
static void pass_on(const struct call *call, struct watched_launch *watched, bool flagged)
{
    if (!watched->message.has_run) {
        if (!flagged)
            return;
        engine_expect_launch();
    } else if (try_to_skip(watched, flagged)) {
        ++*watched->tally;
        watched->tally = NULL;
        return;
    }
    if (show(call, watched))
        serve_outcome(true);
}

static void keep(const struct call *call, struct watched_launch *watched)
{
    describe_launch(call, watched);
    tensors_withhold(watched->message.call.names.operation);
    memcpy(&deferred, watched, offsetof(struct watched_launch, parameters) + watched->message.parameters_size);
    deferred.scouted.kernel = &deferred.kernel;
    deferred.scouted.shape = &deferred.message.shape;
    deferred.scouted.parameters = deferred.parameters;
    owner = pthread_self();
    link_shared()->unread_scans++;
    state = QUEUED;
}

bool deferred_end(const struct call *call, struct watched_launch *watched, bool launched)
{
    bool scans = watched->scan.scout;
    if (scans ? !launched || !watched->was_skipped || !may_defer() || !scan_close(&watched->scan)
              : !watched->run.ticket && !watched->sieve.function)
        return false;
    if (watched->sieve.function)
        sieve_queue(&watched->sieve, &watched->scouted, scouts_at(watched->message.screening.scout), &watched->run);
    enum deferral expected = FREE;
    if (launched && atomic_compare_exchange_strong(&state, &expected, FILLING)) {
        keep(call, watched);
    } else {
        turn_leave();
        bool flagged = await_answer(watched);
        turn_enter();
        if (launched)
            pass_on(call, watched, flagged);
    }
    watched->scan.scout = NULL;
    watched->run.ticket = 0;
    watched->sieve.function = NULL;
    return true;
}

static const struct scout_run *run_of_deferred(void)
{
    return deferred.scan.scout ? &deferred.scan.closing : &deferred.run;
}

static bool has_answer(void)
{
    const struct scout_run *run = run_of_deferred();
    return !run->ticket || mailbox_has(&run->mailbox, run->ticket);
}

// Returns whether this thread is to read the answer. Whoever has one shows it before any other call goes on.
static bool come_first(void)
{
    uint64_t patience =
        deadline_from_now() - watch_options->deadline / OTHERS_PATIENCE_DIVISOR * (OTHERS_PATIENCE_DIVISOR - 1);
    for (enum deferral seen; (seen = state) >= QUEUED && link_is_up();) {
        bool is_owner = pthread_equal(owner, pthread_self());
        if (seen == QUEUED && (is_owner || has_answer())) {
            if (atomic_compare_exchange_strong(&state, &seen, AWAITED))
                return true;
        } else if (!pause_until(is_owner || seen == ANSWERED ? UINT64_MAX : late_work_was_overtaken() ? 0 : patience)) {
            late_work_overtake();
            break;
        }
    }
    return false;
}

void deferred_settle(void)
{
    if (state < QUEUED)
        return;
    int saved_errno = errno, cancel_state;
    bool was_own_call = is_own_call, was_inside = turn_leave();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    is_own_call = true;
    if (come_first()) {
        bool flagged = await_answer(&deferred);
        state = ANSWERED;
        if (late_work_was_overtaken() && flagged && deferred.message.has_run)
            deferred.message.shape.obstacle = PROBLEM_OVERLAP;
        turn_enter();
        pass_on(NULL, &deferred, flagged);
        turn_leave();
        link_shared()->unread_scans--;
        state = FREE;
    }
    if (was_inside)
        turn_enter();
    is_own_call = was_own_call;
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

static bool saw_nothing(void)
{
    const struct scout_mailbox *answer = run_of_deferred()->mailbox.here;
    if (deferred.scan.scout)
        return !scan_weigh(&deferred.scan, (const struct scan_answer *)&answer->ledger, &(struct wire_sighting){0});
    return !answer->stopped && !answer->notes[NOTE_RAISED] && !answer->notes[NOTE_MUTED] && !answer->notes[NOTE_STALE];
}

void deferred_abandon(void)
{
    enum deferral expected = QUEUED;
    if (!link_is_up() || !atomic_compare_exchange_strong(&state, &expected, AWAITED) || !run_of_deferred()->ticket)
        return;
    for (uint64_t deadline = deadline_from_now(); !has_answer() && pause_until(deadline);)
        continue;
    if (!has_answer() || !saw_nothing())
        return;
    link_shared()->slots[deferred.message.slot].skipped[WATCH_SCOUTED] += !deferred.scan.scout;
    link_shared()->unread_scans--;
}
