#include "cupti/patience.h"
#include "cupti/budget.h"
#include "cupti/calls.h"

// Behind a suspect, a wait gets this part of the deadline, and one that fails is followed by so much longer a rest.
enum { SHORT_WAIT_DIVISOR = 100, REST_FACTOR = 20, STREAMS = 251, MILLION = 1000000 };
enum { EXCHANGE_DEADLINES = 8 };

static _Atomic uint64_t latest_exchange, position, all_idle_at, stream_idle_at[STREAMS], rest_ends, latest_doubt;
static _Atomic(struct queued_work *) all_work;
static atomic_bool any_suspect, always_in_doubt, exchange_was_stuck;

static _Atomic uint64_t *idle_at(CUstream stream)
{
    return &stream_idle_at[(uintptr_t)stream % STREAMS];
}

static bool may_be_queued(const struct queued_work *work)
{
    return work->position > all_idle_at && work->position > *idle_at(work->stream);
}

void patience_doubt(void)
{
    latest_doubt = ++position;
}

void patience_doubt_always(void)
{
    always_in_doubt = true;
}

void patience_note_exchange(void)
{
    latest_exchange = ++position;
}

void patience_queue(struct queued_work *work, CUstream stream, bool ends_alone)
{
    if (!ends_alone)
        patience_doubt();
    atomic_store_explicit(&work->stream, stream, memory_order_relaxed);
    atomic_store_explicit(&work->position, ++position, memory_order_relaxed);
    if (work->listed || atomic_exchange(&work->listed, true))
        return;
    work->next = all_work;
    while (!atomic_compare_exchange_weak(&all_work, &work->next, work))
        continue;
}

static bool is_behind_suspect(void)
{
    for (const struct queued_work *work = any_suspect ? all_work : NULL; work; work = work->next)
        if (work->suspect && may_be_queued(work))
            return true;
    return false;
}

bool patience_is_spent(void)
{
    return any_suspect && nanoseconds() < rest_ends && is_behind_suspect();
}

static uint64_t deadline(void)
{
    return (uint64_t)watch_options->deadline * MILLION;
}

struct wait patience_begin(void)
{
    uint64_t now = nanoseconds();
    uint64_t allowed = !is_behind_suspect() ? deadline() : now < rest_ends ? 0 : deadline() / SHORT_WAIT_DIVISOR;
    return (struct wait){now, now + allowed, position};
}

bool patience_extend(struct wait *wait)
{
    uint64_t deadlines = (wait->end - wait->start) / deadline();
    bool in_doubt = latest_doubt > all_idle_at || always_in_doubt;
    bool exchanging = latest_exchange > all_idle_at && !exchange_was_stuck;
    if (!deadlines || deadlines >= (!in_doubt ? MOST_DEADLINES : exchanging ? EXCHANGE_DEADLINES : 1))
        return false;
    wait->end += deadline();
    return true;
}

void patience_stream_is_idle(struct wait wait, CUstream stream)
{
    *idle_at(stream) = wait.position;
}

void patience_all_is_idle(struct wait wait)
{
    all_idle_at = wait.position;
}

void patience_missed(struct wait wait)
{
    if (wait.end - wait.start < deadline()) {
        if (wait.end > wait.start)
            rest_ends = wait.end + (wait.end - wait.start) * REST_FACTOR;
        return;
    }
    exchange_was_stuck |= latest_exchange > all_idle_at;
    for (struct queued_work *work = all_work; work; work = work->next)
        if (may_be_queued(work))
            any_suspect = work->suspect = true;
}
