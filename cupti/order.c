// The rules are those of the driver API's "Stream synchronization behavior". The legacy streams of all contexts count
// as one, and what one thread has waited for, all have.
#include "cupti/order.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { LEGACY = 0, EVENTS_MAX = 1 << 16 };

typedef uint64_t stream_clock[ORDER_STREAMS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream {
    const void *handle; // NULL once it is destroyed
    uint32_t number;
    bool blocks;
    stream_clock clock;
} streams[ORDER_STREAMS];
static unsigned stream_count = 1, numbers_given, event_count;
static stream_clock host;
static void *events;
static _Atomic uint64_t ticks, latest_unseen;
static atomic_bool is_lost, has_outsider;
static _Thread_local struct {
    bool is_running;
    CUstream stream;
} graph;

struct recorded {
    CUevent event;
    stream_clock clock;
};

static bool is_followed(void)
{
    return !is_lost && !watch_options->overhead;
}

static void join(stream_clock clock, const stream_clock other)
{
    for (unsigned i = 0; i < ORDER_STREAMS; i++)
        clock[i] = clock[i] > other[i] ? clock[i] : other[i];
}

static void await_all(void)
{
    for (unsigned i = 0; i < ORDER_STREAMS; i++)
        host[i] = ticks;
}

// With the lock held. When all places are taken, the streams start afresh, after all that is queued.
static struct stream *stream_of(CUstream given)
{
    given = graph.is_running ? graph.stream : given;
    if (!given || given == CU_STREAM_LEGACY)
        return &streams[LEGACY];
    const void *handle = given == CU_STREAM_PER_THREAD ? (void *)&graph : given;
    for (unsigned i = 1; i < stream_count; i++)
        if (streams[i].handle == handle)
            return &streams[i];
    if (stream_count == ORDER_STREAMS) {
        await_all();
        stream_count = 1;
    }
    unsigned flags = 0;
    driver.cuStreamGetFlags(given, &flags);
    streams[stream_count] = (struct stream){handle, ++numbers_given, .blocks = !(flags & CU_STREAM_NON_BLOCKING)};
    return &streams[stream_count++];
}

// With the lock held. Gives the stream what its next work comes after.
static struct stream *caught_up(CUstream given)
{
    struct stream *stream = stream_of(given);
    join(stream->clock, host);
    if (stream->blocks)
        join(stream->clock, streams[LEGACY].clock);
    for (unsigned i = 1; i < stream_count && stream == &streams[LEGACY]; i++)
        if (streams[i].blocks)
            join(stream->clock, streams[i].clock);
    return stream;
}

static bool is_one_of_several(CUstream stream)
{
    static _Atomic(CUstream) first;
    static atomic_bool has_several;
    stream = stream ? stream : CU_STREAM_LEGACY;
    if (!first)
        first = stream;
    if (stream != first && !has_several)
        has_several = true;
    return has_several;
}

struct order order_enqueue(CUstream given)
{
    struct order order = {.latest_unseen = has_outsider || watch_options->overhead ? UINT64_MAX : latest_unseen};
    order.has_several = is_one_of_several(graph.is_running ? graph.stream : given);
    if (!is_followed()) {
        order.tick = ++ticks;
        return order;
    }
    pthread_mutex_lock(&lock);
    struct stream *stream = caught_up(given);
    order.is_known = true;
    order.stream = (uint32_t)(stream - streams);
    order.stream_number = stream->number;
    memcpy(order.after, stream->clock, sizeof order.after);
    order.tick = stream->clock[order.stream] = ++ticks;
    pthread_mutex_unlock(&lock);
    return order;
}

void order_await(CUstream stream)
{
    if (!is_followed())
        return;
    pthread_mutex_lock(&lock);
    join(host, caught_up(stream)->clock);
    pthread_mutex_unlock(&lock);
}

void order_await_all(void)
{
    pthread_mutex_lock(&lock);
    await_all();
    pthread_mutex_unlock(&lock);
}

bool order_is_done(const struct order *order)
{
    pthread_mutex_lock(&lock);
    bool is_done = !is_followed() || host[order->stream] >= order->tick;
    pthread_mutex_unlock(&lock);
    return is_done;
}

void order_begin_graph(CUstream stream)
{
    graph.is_running = true;
    graph.stream = stream;
}

void order_end_graph(void)
{
    graph.is_running = false;
}

void order_note_unseen(void)
{
    latest_unseen = ticks;
}

void order_note_outsider(void)
{
    has_outsider = true;
}

void order_lose(void)
{
    is_lost = true;
}

static int compare_events(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t)((const struct recorded *)first)->event,
              b = (uintptr_t)((const struct recorded *)second)->event;
    return (a > b) - (a < b);
}

// With the lock held.
static struct recorded *find_event(CUevent event)
{
    struct recorded **found = tfind(&(struct recorded){.event = event}, &events, compare_events);
    return found ? *found : NULL;
}

void order_record(CUevent event, CUstream stream)
{
    if (!is_followed())
        return;
    pthread_mutex_lock(&lock);
    struct recorded *recorded = find_event(event);
    if (!recorded && event_count < EVENTS_MAX && (recorded = malloc(sizeof *recorded))) {
        recorded->event = event;
        event_count++;
        if (!tsearch(recorded, &events, compare_events)) {
            free(recorded);
            recorded = NULL;
        }
    }
    if (recorded)
        memcpy(recorded->clock, caught_up(stream)->clock, sizeof recorded->clock);
    else
        is_lost = true;
    pthread_mutex_unlock(&lock);
}

// An event that has not been recorded holds nothing up.
void order_follow(CUevent event, const CUstream *stream)
{
    if (!is_followed())
        return;
    pthread_mutex_lock(&lock);
    const struct recorded *recorded = find_event(event);
    if (recorded)
        join(stream ? caught_up(*stream)->clock : host, recorded->clock);
    pthread_mutex_unlock(&lock);
}

void order_forget_event(CUevent event)
{
    pthread_mutex_lock(&lock);
    struct recorded *recorded = find_event(event);
    if (recorded) {
        tdelete(recorded, &events, compare_events);
        event_count--;
    }
    pthread_mutex_unlock(&lock);
    free(recorded);
}

void order_forget_stream(CUstream stream)
{
    pthread_mutex_lock(&lock);
    for (unsigned i = 1; i < stream_count; i++)
        streams[i].handle = streams[i].handle == stream ? NULL : streams[i].handle;
    pthread_mutex_unlock(&lock);
}

struct order order_for_pool(void)
{
    return (struct order){++ticks, .latest_unseen = latest_unseen};
}
