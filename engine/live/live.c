#include "engine/live/live.h"
#include "engine/live/questions.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static bool move_bytes(int descriptor, bool outward, char *bytes, size_t size)
{
    while (size) {
        ssize_t moved = outward ? send(descriptor, bytes, size, MSG_NOSIGNAL) : recv(descriptor, bytes, size, 0);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved <= 0)
            return false;
        bytes += moved;
        size -= (size_t)moved;
    }
    return true;
}

bool live_receive(int descriptor, void *bytes, size_t size)
{
    return move_bytes(descriptor, false, bytes, size);
}

bool live_send(int descriptor, const void *bytes, size_t size)
{
    return move_bytes(descriptor, true, (char *)bytes, size);
}

static struct wire_reply request(const struct live_event *event, struct wire_request request)
{
    struct wire_reply reply;
    bool answered = event->held && live_send(WIRE_REQUESTS_FD, &request, sizeof request) &&
                    live_receive(WIRE_REQUESTS_FD, &reply, sizeof reply) && reply.problem < PROBLEM_COUNT;
    return answered ? reply : (struct wire_reply){.problem = PROBLEM_GONE};
}

static const char *begin(void *context)
{
    const struct live_event *event = context;
    if (event->launch && event->launch->obstacle && !is_watched_from_afar(problem_of_reason(event->launch->obstacle)))
        return event->launch->obstacle;
    return problem_texts[request(event, (struct wire_request){.type = REQUEST_BEGIN}).problem];
}

static size_t fetch(void *context, struct snapshot *snapshot, uint64_t page, size_t count, const uint8_t **bytes)
{
    const struct live_event *event = context;
    struct wire_reply reply = request(event, (struct wire_request){REQUEST_FETCH, page, count});
    for (size_t i = 0; i < MIN(reply.value, WIRE_ALLOCATIONS); i++)
        snapshot_put_allocation(snapshot, event->shared->allocations[i]);
    *bytes = event->shared->window;
    return MIN(reply.size, count);
}

static uint64_t symbol(void *context, const char *name)
{
    const struct live_event *event = context;
    if (!event->held || strlen(name) >= WIRE_NAME_MAX)
        return 0;
    memcpy(event->shared->window, name, strlen(name) + 1);
    return request(event, (struct wire_request){.type = REQUEST_SYMBOL}).value;
}

bool live_load_scout(const struct live_event *event, struct wire_screening *screening, uint64_t *nanoseconds)
{
    const struct wire_screening *answer = (const struct wire_screening *)event->shared->window;
    struct wire_reply reply = request(event, (struct wire_request){.type = REQUEST_SCOUT});
    *nanoseconds = reply.value;
    if (reply.problem || !answer->scout)
        return false;
    *screening = *answer;
    return true;
}

enum watch live_watch_from_afar(const struct live_event *event, const char *scan)
{
    memcpy(event->shared->window, scan, strlen(scan) + 1);
    return (enum watch)(request(event, (struct wire_request){.type = REQUEST_AFAR}).value % WATCH_COUNT);
}

static struct outcome run(void *context)
{
    const struct live_event *event = context;
    struct wire_reply reply = request(event, (struct wire_request){.type = REQUEST_RUN});
    return (struct outcome){problem_texts[reply.problem], reply.value, (const char *)event->shared->window,
                            MIN(reply.size, WIRE_WINDOW_BYTES)};
}

void live_release(struct live_event *event, bool halt)
{
    struct wire_request request = {.type = halt ? REQUEST_HALT : REQUEST_RELEASE};
    if (event->held)
        live_send(WIRE_REQUESTS_FD, &request, sizeof request);
    event->held = false;
}

static void release(void *context)
{
    struct live_event *event = context;
    if (!event->may_halt)
        live_release(event, false);
}

static enum answer ask(void *context, struct snapshot *snapshot, enum question question)
{
    const struct launch *launch = ((const struct live_event *)context)->launch;
    if (!launch)
        return ANSWER_UNKNOWN;
    return question == QUESTION_REPEATS ? ask_whether_it_repeats(launch, snapshot)
                                        : ask_whether_the_model_holds(launch->device);
}

struct snapshot *live_snapshot(struct live_event *event)
{
    event->source = (struct snapshot_source){event, begin, fetch, symbol, run, release, ask};
    return snapshot_create_live(&event->source);
}
