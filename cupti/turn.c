#include "cupti/turn.h"
#include "cupti/budget.h"
#include "cupti/patience.h"
#include "interpose/host.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>

enum { WAITERS = 64, POLL_NANOSECONDS = 50000, MILLION = 1000000, BILLION = 1000000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool taken;
static unsigned calls_inside;
static atomic_bool overlapped;
static _Atomic uint64_t turn_ends; // when other threads stop waiting
static _Thread_local bool inside, mine;
static atomic_int captures;
static bool claimed;
static unsigned takers;
static _Thread_local bool taking, claim_is_mine;

// The driver has no wait with a deadline, so a thread of ours waits instead, and is left waiting if the deadline comes.
static struct waiter {
    _Atomic(CUcontext) context; // NULL when the thread is not in the driver
    _Atomic CUresult result;
} waiters[WAITERS];

static uint64_t milliseconds(void)
{
    return nanoseconds() / MILLION;
}

uint64_t deadline_from_now(void)
{
    return milliseconds() + watch_options->deadline;
}

bool pause_until(uint64_t deadline)
{
    if (milliseconds() >= deadline)
        return false;
    nanosleep(&(struct timespec){0, POLL_NANOSECONDS}, NULL);
    return true;
}

// Returns with the lock held.
static bool wait_for_free_turn(void)
{
    pthread_mutex_lock(&lock);
    for (bool patient = true; taken && patient;) {
        pthread_mutex_unlock(&lock);
        patient = pause_until(turn_ends);
        pthread_mutex_lock(&lock);
    }
    if (taken)
        overlapped = true;
    return !taken;
}

void turn_enter(void)
{
    if (!link_is_up())
        return;
    wait_for_free_turn();
    calls_inside++;
    inside = true;
    pthread_mutex_unlock(&lock);
}

bool turn_leave(void)
{
    if (!inside)
        return false;
    turn_give_back();
    pthread_mutex_lock(&lock);
    calls_inside--;
    inside = false;
    pthread_mutex_unlock(&lock);
    return true;
}

bool turn_take(void)
{
    // Step outside first, or the thread whose turn it is would wait for this one.
    turn_leave();
    mine = wait_for_free_turn();
    calls_inside++;
    inside = true;
    if (mine) {
        taken = true;
        overlapped = false;
        turn_limit(false);
    }
    pthread_mutex_unlock(&lock);
    return mine;
}

void turn_give_back(void)
{
    if (!mine)
        return;
    pthread_mutex_lock(&lock);
    taken = mine = false;
    pthread_mutex_unlock(&lock);
}

void turn_limit(bool limited)
{
    turn_ends = limited ? deadline_from_now() : UINT64_MAX;
}

static struct waiter *waiter_on(CUcontext context)
{
    for (size_t i = 0; i < WAITERS; i++)
        if (waiters[i].context == context)
            return &waiters[i];
    return NULL;
}

static void *run_waiter(void *argument)
{
    struct waiter *waiter = argument;
    is_own_call = true;
    tap_this_thread();
    CUresult result = driver.cuCtxSetCurrent(waiter->context);
    waiter->result = result == CUDA_SUCCESS ? driver.cuCtxSynchronize() : result;
    driver.cuCtxSetCurrent(NULL);
    waiter->context = NULL;
    return NULL;
}

// The thread gets none of the program's signals.
static bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static bool start_waiter(struct waiter *waiter, CUcontext context, pthread_t *thread)
{
    waiter->context = context;
    bool started = start_thread(thread, run_waiter, waiter);
    if (!started)
        waiter->context = NULL;
    return started;
}

static struct timespec moment_at(uint64_t time)
{
    return (struct timespec){(time_t)(time / BILLION), (long)(time % BILLION)};
}

#if __GLIBC_PREREQ(2, 31)
static bool join_by(pthread_t thread, uint64_t deadline)
{
    struct timespec end = moment_at(deadline);
    return pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &end) == 0;
}
#else
// Setting the system's clock moves this deadline.
static bool join_by(pthread_t thread, uint64_t deadline)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    uint64_t now = nanoseconds(), left = deadline > now ? deadline - now : 0;
    end = moment_at((uint64_t)end.tv_sec * BILLION + (uint64_t)end.tv_nsec + left);
    return pthread_timedjoin_np(thread, NULL, &end) == 0;
}
#endif

// CUDA_ERROR_NOT_READY when the deadline came first. A context that missed one is not waited for until it is idle.
static CUresult wait_for_context(CUcontext context, struct wait wait)
{
    struct waiter *waiter = waiter_on(NULL);
    pthread_t thread;
    if (wait.end == wait.start || waiter_on(context) || !waiter || !start_waiter(waiter, context, &thread))
        return CUDA_ERROR_NOT_READY;
    uint64_t start = nanoseconds();
    bool joined;
    do {
        joined = join_by(thread, wait.end);
    } while (!joined && patience_extend(&wait));
    budget_refund(nanoseconds() - start);
    (joined ? patience_all_is_idle : patience_missed)(wait);
    if (joined)
        return waiter->result;
    pthread_detach(thread);
    return CUDA_ERROR_NOT_READY;
}

static bool is_alone(void)
{
    pthread_mutex_lock(&lock);
    bool alone = calls_inside == 1;
    pthread_mutex_unlock(&lock);
    return alone;
}

enum problem turn_wait_before(CUcontext context)
{
    struct wait wait = patience_begin();
    if (waiter_on(context))
        return PROBLEM_BUSY;
    while (!is_alone()) {
        if (!pause_until(wait.end / MILLION + 1)) {
            patience_missed(wait);
            return PROBLEM_BUSY;
        }
    }
    if (streams_are_capturing())
        return PROBLEM_CAPTURING;
    CUresult result = wait_for_context(context, wait);
    return result == CUDA_SUCCESS           ? PROBLEM_NONE
           : result == CUDA_ERROR_NOT_READY ? PROBLEM_BUSY
                                            : PROBLEM_EARLIER_FAULT;
}

bool turn_take_idle(CUcontext context)
{
    bool idle = turn_take() && turn_wait_before(context_whole(context)) == PROBLEM_NONE;
    if (!idle)
        turn_give_back();
    return idle;
}

enum problem turn_wait_after(CUcontext context)
{
    turn_limit(false);
    if (overlapped)
        return PROBLEM_OVERLAP;
    CUresult result = wait_for_context(context, patience_begin());
    return result == CUDA_SUCCESS ? PROBLEM_NONE : result == CUDA_ERROR_NOT_READY ? PROBLEM_DEADLINE : PROBLEM_FAULT;
}

bool streams_are_capturing(void)
{
    return captures > 0;
}

bool stream_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return streams_are_capturing() && driver.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void turn_count_captures(int change)
{
    captures += change;
}

void turn_outwait_waiters(void)
{
    uint64_t deadline = deadline_from_now();
    for (size_t i = 0; i < WAITERS; i++)
        while (waiters[i].context && pause_until(deadline))
            continue;
}

// Waits until the memory is not claimed, and then joins its takers or, once there are none, claims it.
static bool come_to_memory(bool claims, uint64_t deadline)
{
    for (bool patient = true; patient; patient = link_is_up() && pause_until(deadline)) {
        pthread_mutex_lock(&lock);
        bool came = !claimed && !(claims && takers);
        claimed |= came && claims;
        takers += came && !claims;
        pthread_mutex_unlock(&lock);
        if (came)
            return true;
    }
    return false;
}

void turn_begin_taking_memory(void)
{
    if (link_is_up() && !taking && !claim_is_mine)
        taking = come_to_memory(false, UINT64_MAX);
}

void turn_end_taking_memory(void)
{
    if (!taking)
        return;
    pthread_mutex_lock(&lock);
    takers--;
    taking = false;
    pthread_mutex_unlock(&lock);
}

bool turn_claim_memory(void)
{
    turn_leave();
    turn_end_taking_memory();
    claim_is_mine = come_to_memory(true, deadline_from_now());
    turn_begin_taking_memory();
    turn_enter();
    return claim_is_mine;
}

// The call goes on as a taker.
void turn_end_claim(void)
{
    pthread_mutex_lock(&lock);
    claimed = claim_is_mine = false;
    taking = true;
    takers++;
    pthread_mutex_unlock(&lock);
}

bool turn_has_claim(void)
{
    return claim_is_mine;
}
