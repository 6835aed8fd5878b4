#include "tests/simulated/streams.h"
#include "base/memory.h"
#include "cupti/driver.h"
#include "tests/simulated/callbacks.h"
#include "tests/simulated/device.h"
#include "tests/simulated/execute.h"
#include "tests/simulated/graphs.h"
#include "tests/simulated/handles.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

typedef LIST(struct point) point_list;

struct step {
    struct step *next;
    struct work work;
    point_list after;
};

// Never freed, since events and steps may point to it.
struct stream {
    struct step *first, *last;
    uint64_t queued, done;
    bool blocking; // it takes turns with the legacy stream
    bool has_thread, destroyed;
    CUcontext context; // that was current when it was made
    CUgraph capture;   // or NULL
    node_list tips;    // that the next captured node follows
};

struct event {
    struct point point;
    CUgraph capture; // that it was recorded in, or NULL
    node_list tips;  // of its stream then
    double seconds;  // when its point was reached
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct stream legacies[DEVICES_MAX];
static LIST(struct stream *) others;

static struct stream *legacy_of(CUcontext context)
{
    return &legacies[context_device(context)];
}

static struct stream *create_stream(bool blocking)
{
    struct stream *stream = allocate(1, sizeof *stream);
    stream->blocking = blocking;
    stream->context = context_current() ?: context_primary();
    pthread_mutex_lock(&lock);
    LIST_ADD(others, stream);
    pthread_mutex_unlock(&lock);
    return stream;
}

// NULL for a bad handle.
static struct stream *stream_of(CUstream handle)
{
    static _Thread_local struct stream *per_thread[DEVICES_MAX];
    struct stream **own = &per_thread[device_current()];
    if (handle == CU_STREAM_PER_THREAD || (!handle && call_is_per_thread()))
        return *own = *own ? *own : create_stream(true);
    return !handle || handle == CU_STREAM_LEGACY ? legacy_of(context_current()) : handle_object(handle, HANDLE_STREAM);
}

static CUresult problem_with(const void *object)
{
    return context_problem() ?: object ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static bool is_reached(struct point point)
{
    return !point.stream || point.stream->done >= point.steps;
}

// These three need the lock held.
static void add_end(point_list *points, const struct stream *stream)
{
    if (stream->done < stream->queued)
        LIST_ADD(*points, (struct point){stream, stream->queued});
}

// What the next step of a stream has to follow.
static point_list predecessors(const struct stream *stream)
{
    point_list points = {0};
    add_end(&points, stream);
    if (stream->blocking)
        add_end(&points, legacy_of(stream->context));
    LIST_EACH(other, others)
        if (stream == legacy_of((*other)->context) && (*other)->blocking)
            add_end(&points, *other);
    return points;
}

// Frees the list.
static void await_points(point_list points)
{
    LIST_EACH(point, points)
        while (!is_reached(*point))
            pthread_cond_wait(&changed, &lock);
    free(points.items);
}

static void *run_stream(void *argument)
{
    struct stream *stream = argument;
    pthread_mutex_lock(&lock);
    while (stream->first || !stream->destroyed) {
        struct step *step = stream->first;
        if (!step) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }
        await_points(step->after);
        pthread_mutex_unlock(&lock);
        work_perform(&step->work);
        pthread_mutex_lock(&lock);
        stream->first = step->next;
        stream->done++;
        pthread_cond_broadcast(&changed);
        free(step->work.bytes);
        free(step);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

// The program's signals are not for the driver's threads.
static bool start_thread(struct stream *stream)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, run_stream, stream) == 0 && pthread_detach(thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

// Needs the lock held. The step also follows `point`.
static CUresult enqueue(struct stream *stream, struct work work, struct point point)
{
    stream->has_thread = stream->has_thread || start_thread(stream);
    if (!stream->has_thread) {
        free(work.bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct step *step = allocate(1, sizeof *step);
    *step = (struct step){NULL, work, predecessors(stream)};
    LIST_ADD(step->after, point);
    *(stream->first ? &stream->last->next : &stream->first) = step;
    stream->last = step;
    stream->queued++;
    pthread_cond_broadcast(&changed);
    return CUDA_SUCCESS;
}

static void add_tips(node_list *tips, const node_list *more)
{
    LIST_EACH(node, *more) {
        bool known = false;
        LIST_EACH(tip, *tips)
            known |= *tip == *node;
        if (!known)
            LIST_ADD(*tips, *node);
    }
}

static CUresult capture_work(struct stream *stream, struct work work)
{
    CUgraphNode added = NULL;
    CUresult result = graph_add(stream->capture, stream->tips.items, stream->tips.count, work, &added);
    stream->tips.count = 0;
    LIST_ADD(stream->tips, added);
    return result;
}

CUresult stream_submit(CUstream handle, struct work work)
{
    struct stream *stream = stream_of(handle);
    CUresult result = problem_with(stream);
    if (result) {
        free(work.bytes);
        return result;
    }
    pthread_mutex_lock(&lock);
    result = stream->capture ? capture_work(stream, work) : enqueue(stream, work, (struct point){0});
    pthread_mutex_unlock(&lock);
    return result;
}

struct point stream_end(CUstream handle)
{
    const struct stream *stream = stream_of(handle);
    pthread_mutex_lock(&lock);
    struct point end = {stream, stream ? stream->queued : 0};
    pthread_mutex_unlock(&lock);
    return end;
}

CUresult stream_follow(CUstream handle, struct point point)
{
    struct stream *stream = stream_of(handle);
    pthread_mutex_lock(&lock);
    CUresult result = problem_with(stream) ?: enqueue(stream, (struct work){0}, point);
    pthread_mutex_unlock(&lock);
    return result;
}

void stream_await(struct point point)
{
    point_list points = {0};
    LIST_ADD(points, point);
    pthread_mutex_lock(&lock);
    await_points(points);
    pthread_mutex_unlock(&lock);
}

bool stream_is_capturing(CUstream handle)
{
    const struct stream *stream = stream_of(handle);
    pthread_mutex_lock(&lock);
    bool capturing = stream && stream->capture;
    pthread_mutex_unlock(&lock);
    return capturing;
}

// Gives up the lock.
static CUresult finish_waiting(point_list points)
{
    await_points(points);
    pthread_mutex_unlock(&lock);
    execute_flush_prints();
    return context_fault();
}

CUresult stream_synchronize(CUstream handle)
{
    const struct stream *stream = stream_of(handle);
    CUresult problem = problem_with(stream)
                           ?: stream_is_capturing(handle) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                                                          : CUDA_SUCCESS;
    if (problem)
        return problem;
    pthread_mutex_lock(&lock);
    return finish_waiting(predecessors(stream));
}

CUresult streams_synchronize(void)
{
    point_list points = {0};
    bool only_own = context_is_green(context_current());
    pthread_mutex_lock(&lock);
    add_end(&points, legacy_of(context_current()));
    LIST_EACH(other, others)
        if (only_own ? (*other)->context == context_current() : context_device((*other)->context) == device_current())
            add_end(&points, *other);
    return finish_waiting(points);
}

CUstream stream_open(unsigned flags)
{
    return handle_create(HANDLE_STREAM, create_stream(!(flags & CU_STREAM_NON_BLOCKING)));
}

static CUresult open_as(CUstream *handle, unsigned flags)
{
    *handle = stream_open(flags);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    REPORTED(cuStreamCreate, context_problem() ?: open_as(stream, flags), stream, flags);
}

CUresult stream_close(CUstream handle)
{
    struct stream *stream = handle_object(handle, HANDLE_STREAM);
    if (!stream)
        return CUDA_ERROR_INVALID_HANDLE;
    handle_destroy(handle);
    pthread_mutex_lock(&lock);
    stream->destroyed = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    REPORTED(cuStreamDestroy, stream_close(stream), stream);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    REPORTED(cuStreamSynchronize, stream_synchronize(stream), stream);
}

static CUresult query_stream(const struct stream *stream)
{
    pthread_mutex_lock(&lock);
    point_list points = predecessors(stream);
    pthread_mutex_unlock(&lock);
    free(points.items);
    return points.count ? CUDA_ERROR_NOT_READY : context_fault();
}

CUresult cuStreamQuery(CUstream stream)
{
    REPORTED(cuStreamQuery, problem_with(stream_of(stream)) ?: query_stream(stream_of(stream)), stream);
}

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags)
{
    const struct stream *stream = handle_object(handle, HANDLE_STREAM);
    *flags = stream && !stream->blocking ? CU_STREAM_NON_BLOCKING : 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    *context = handle_object(stream, HANDLE_STREAM) ? stream_of(stream)->context : context_current();
    return !stream_of(stream) ? CUDA_ERROR_INVALID_HANDLE : *context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    struct work work = {WORK_HOST, .host = {function, data}};
    REPORTED(cuLaunchHostFunc, function ? stream_submit(stream, work) : CUDA_ERROR_INVALID_VALUE, stream, function,
             data);
}

static CUresult open_event(CUevent *handle)
{
    *handle = handle_create(HANDLE_EVENT, allocate(1, sizeof(struct event)));
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    REPORTED(cuEventCreate, context_problem() ?: open_event(event), event, flags);
}

static CUresult close_event(CUevent handle)
{
    pthread_mutex_lock(&lock);
    struct event *event = handle_object(handle, HANDLE_EVENT);
    CUresult result = event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    if (event) {
        handle_destroy(handle);
        free((void *)event->tips.items);
    }
    free(event);
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuEventDestroy(CUevent event)
{
    REPORTED(cuEventDestroy, close_event(event), event);
}

static void note_time(void *handle)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    pthread_mutex_lock(&lock);
    struct event *event = handle_object(handle, HANDLE_EVENT);
    if (event)
        event->seconds = (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
    pthread_mutex_unlock(&lock);
}

static CUresult record_event(CUevent handle, struct stream *stream)
{
    struct event *event = handle_object(handle, HANDLE_EVENT);
    CUresult result = problem_with(event) ?: problem_with(stream);
    if (result)
        return result;
    pthread_mutex_lock(&lock);
    if (!stream->capture)
        result = enqueue(stream, (struct work){WORK_HOST, .host = {note_time, handle}}, (struct point){0});
    free((void *)event->tips.items);
    *event = (struct event){.point = {stream, stream->queued}, .capture = stream->capture};
    add_tips(&event->tips, &stream->tips);
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    REPORTED(cuEventRecord, record_event(event, stream_of(stream)), event, stream);
}

// Waiting for a captured event draws the stream into the capture.
static CUresult wait_in_stream(struct stream *stream, const struct event *event)
{
    CUresult result = problem_with(event) ?: problem_with(stream);
    if (result)
        return result;
    pthread_mutex_lock(&lock);
    if (event->capture) {
        stream->capture = event->capture;
        add_tips(&stream->tips, &event->tips);
    } else if (!stream->capture && !is_reached(event->point)) {
        result = enqueue(stream, (struct work){0}, event->point);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    REPORTED(cuStreamWaitEvent, wait_in_stream(stream_of(stream), handle_object(event, HANDLE_EVENT)), stream, event,
             flags);
}

static CUresult query_event(const struct event *event)
{
    CUresult problem = problem_with(event);
    if (problem)
        return problem;
    pthread_mutex_lock(&lock);
    bool reached = is_reached(event->point);
    pthread_mutex_unlock(&lock);
    return reached ? context_fault() : CUDA_ERROR_NOT_READY;
}

CUresult cuEventQuery(CUevent event)
{
    REPORTED(cuEventQuery, query_event(handle_object(event, HANDLE_EVENT)), event);
}

static CUresult await_event(const struct event *event)
{
    point_list points = {0};
    CUresult problem = problem_with(event);
    if (problem)
        return problem;
    pthread_mutex_lock(&lock);
    LIST_ADD(points, event->point);
    return finish_waiting(points);
}

CUresult cuEventSynchronize(CUevent event)
{
    REPORTED(cuEventSynchronize, await_event(handle_object(event, HANDLE_EVENT)), event);
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
    __attribute__((alias("cuEventElapsedTime")));

static CUresult time_between(float *milliseconds, CUevent start, CUevent end)
{
    const struct event *first = handle_object(start, HANDLE_EVENT), *second = handle_object(end, HANDLE_EVENT);
    CUresult result = query_event(first) ?: query_event(second);
    if (!result)
        *milliseconds = (float)((second->seconds - first->seconds) * 1e3);
    return result;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    REPORTED(cuEventElapsedTime, time_between(milliseconds, start, end), milliseconds, start, end);
}

CUresult stream_begin_capture(CUstream handle, CUgraph graph)
{
    struct stream *stream = stream_of(handle);
    CUresult result = problem_with(stream);
    if (result || stream == legacy_of(context_current()))
        return result ?: CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    pthread_mutex_lock(&lock);
    if (stream->capture)
        result = CUDA_ERROR_ILLEGAL_STATE;
    else
        stream->capture = graph ?: graph_create(HANDLE_GRAPH)->handle;
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult stream_end_capture(CUstream handle, CUgraph *graph)
{
    const struct stream *stream = stream_of(handle);
    CUresult problem = problem_with(stream);
    if (problem)
        return problem;
    pthread_mutex_lock(&lock);
    *graph = stream->capture;
    LIST_EACH(other, others)
        if ((*other)->capture == *graph) {
            (*other)->capture = NULL;
            (*other)->tips.count = 0;
        }
    pthread_mutex_unlock(&lock);
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult stream_get_capture(CUstream handle, CUgraph *graph, node_list **tips)
{
    struct stream *stream = stream_of(handle);
    CUresult problem = problem_with(stream);
    if (!problem) {
        *graph = stream->capture;
        *tips = &stream->tips;
    }
    return problem;
}
