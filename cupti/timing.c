#include "cupti/timing.h"
#include "cupti/code.h"
#include "cupti/turn.h"
#include "interpose/host.h"

#include <pthread.h>

// The distance to the next sample is, on average, this part of the launches so far.
enum { SPACING_DIVISOR = 4, WIDEST_SPACING = 512, TIMERS = 512, MILLION = 1000000 };

struct timer {
    enum { TIMER_FREE, TIMER_STARTED, TIMER_QUEUED } state;
    struct context_identity owner; // of its events; zero without them
    CUevent start, end;
    CUstream stream;
    uint32_t slot, tenancy;
    uint64_t launches; // that it stands for
};

// Threads that race for a slot's counts can only shift the sample.
static struct sampling {
    _Atomic uint64_t launches, due, nanoseconds; // the third is the latest sample's
    uint64_t latest;                             // that was timed
    uint32_t tenancy;
} samplings[WIRE_SHAPES];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct timer timers[TIMERS];
static unsigned next_timer;
static atomic_uint queued;

bool timing_is_due(uint32_t slot)
{
    return samplings[slot].launches >= samplings[slot].due;
}

void timing_pass_over(uint32_t slot)
{
    atomic_store_explicit(&samplings[slot].launches, samplings[slot].launches + 1, memory_order_relaxed);
}

// The driver gives a float, and this half of fpwatch leaves the program's floating-point state alone.
static uint64_t nanoseconds_of(uint32_t milliseconds)
{
    enum { FRACTION_BITS = 23, BIAS = 127, LONGEST_EXPONENT = 30 };
    int exponent = (int)(milliseconds >> FRACTION_BITS) - BIAS, shift = FRACTION_BITS - exponent;
    uint64_t scaled = ((milliseconds & ((1U << FRACTION_BITS) - 1)) | 1U << FRACTION_BITS) * (uint64_t)MILLION;
    return exponent > LONGEST_EXPONENT || shift >= 64 ? 0 : shift < 0 ? scaled << -shift : scaled >> shift;
}

// With the lock held. Asking would break a capture that another thread has just begun, but for the relaxed mode.
static void read_timer(struct timer *timer)
{
    union {
        float value;
        uint32_t bits;
    } milliseconds = {.bits = 0};
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (timer->state != TIMER_QUEUED || !context_lives(timer->owner) ||
        driver.cuThreadExchangeStreamCaptureMode(&mode) != CUDA_SUCCESS)
        return;
    bool pushed = context_enter(timer->owner.context);
    CUresult result = driver.cuEventElapsedTime(&milliseconds.value, timer->start, timer->end);
    context_leave(pushed);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    if (result == CUDA_ERROR_NOT_READY)
        return;
    timer->state = TIMER_FREE;
    queued--;
    if (result != CUDA_SUCCESS || timer->tenancy != samplings[timer->slot].tenancy)
        return;
    samplings[timer->slot].nanoseconds = nanoseconds_of(milliseconds.bits);
    link_shared()->slots[timer->slot].nanoseconds += timer->launches * samplings[timer->slot].nanoseconds;
    link_shared()->slots[timer->slot].timed += timer->launches;
}

static void drop_events(struct timer *timer)
{
    bool lives = context_lives(timer->owner);
    if (lives && timer->start)
        driver.cuEventDestroy(timer->start);
    if (lives && timer->end)
        driver.cuEventDestroy(timer->end);
    queued -= timer->state == TIMER_QUEUED;
    *timer = (struct timer){0};
}

static bool have_events(struct timer *timer, struct context_identity owner)
{
    if (timer->owner.context == owner.context && timer->owner.id == owner.id)
        return true;
    drop_events(timer);
    timer->owner = owner;
    bool pushed = context_enter(owner.context);
    if (driver.cuEventCreate(&timer->start, CU_EVENT_DEFAULT) != CUDA_SUCCESS ||
        driver.cuEventCreate(&timer->end, CU_EVENT_DEFAULT) != CUDA_SUCCESS)
        drop_events(timer);
    context_leave(pushed);
    return timer->end;
}

// A fixed distance could keep step with the program's loop, and always meet the same work.
static uint64_t spacing_after(uint64_t launches)
{
    uint64_t mean = launches / SPACING_DIVISOR < WIDEST_SPACING ? launches / SPACING_DIVISOR : WIDEST_SPACING;
    return (code_hash(&launches, sizeof launches) >> 32) % (2 * mean + 1);
}

struct timer *timing_begin(uint32_t slot, struct context_identity owner, CUstream stream)
{
    struct sampling *sampling = &samplings[slot];
    pthread_mutex_lock(&lock);
    uint64_t launches = ++sampling->launches;
    struct timer *timer = &timers[next_timer++ % TIMERS];
    sampling->due = launches + spacing_after(launches);
    read_timer(timer);
    bool taken = timer->state == TIMER_FREE && have_events(timer, owner);
    if (taken) {
        uint64_t since = launches > sampling->latest ? launches - sampling->latest : 1;
        *timer = (struct timer){TIMER_STARTED, owner, timer->start, timer->end, stream, slot, sampling->tenancy, since};
        sampling->latest = launches;
    }
    pthread_mutex_unlock(&lock);
    if (taken && driver.cuEventRecord(timer->start, stream) == CUDA_SUCCESS)
        return timer;
    timing_end(taken ? timer : NULL, false);
    return NULL;
}

void timing_end(struct timer *timer, bool launched)
{
    if (!timer)
        return;
    bool recorded = launched && driver.cuEventRecord(timer->end, timer->stream) == CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    timer->state = recorded ? TIMER_QUEUED : TIMER_FREE;
    queued += recorded;
    pthread_mutex_unlock(&lock);
}

void timing_collect(void)
{
    if (!queued || streams_are_capturing())
        return;
    pthread_mutex_lock(&lock);
    for (unsigned age = 1; queued && age <= TIMERS; age++)
        read_timer(&timers[(next_timer - age) % TIMERS]);
    pthread_mutex_unlock(&lock);
}

uint64_t timing_latest(uint32_t slot)
{
    if (!samplings[slot].nanoseconds && timing_is_due(slot))
        timing_collect();
    return samplings[slot].nanoseconds;
}

struct time_sample timing_take(uint32_t slot, bool changes_hands)
{
    __auto_type shared = &link_shared()->slots[slot];
    pthread_mutex_lock(&lock);
    struct time_sample sample = {atomic_exchange(&shared->timed, 0), atomic_exchange(&shared->nanoseconds, 0)};
    if (changes_hands) {
        samplings[slot].launches = samplings[slot].due = samplings[slot].latest = 0;
        samplings[slot].nanoseconds = 0;
        samplings[slot].tenancy++;
    }
    pthread_mutex_unlock(&lock);
    return sample;
}

// A timer that has been started is in a context that is in use.
void timing_drop_events(void)
{
    timing_collect();
    pthread_mutex_lock(&lock);
    for (struct timer *timer = timers; timer < timers + TIMERS; timer++)
        if (timer->state != TIMER_STARTED)
            drop_events(timer);
    pthread_mutex_unlock(&lock);
}
