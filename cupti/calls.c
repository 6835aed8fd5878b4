#include "cupti/calls.h"
#include "cupti/order.h"
#include "cupti/stacks.h"
#include "cupti/timing.h"
#include "cupti/turn.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static _Thread_local unsigned depth;
static _Thread_local struct call current;
static _Thread_local const char *standing_in_for;

struct call calls_stand_in_for_program(void)
{
    turn_leave();
    depth = 0;
    is_own_call = false;
    standing_in_for = current.name;
    return current;
}

void calls_resume(const struct call *outer)
{
    current = *outer;
    standing_in_for = NULL;
    depth = 1;
    is_own_call = true;
    if (current.handler->flags & CALL_TAKES_MEMORY)
        turn_begin_taking_memory();
    turn_enter();
}

void calls_then(void (*then)(struct call *call))
{
    current.then = then;
}

CUstream call_stream(const struct call *call)
{
    size_t offset = call->handler->stream_offset;
    CUstream stream = offset ? *(const CUstream *)((const char *)call->parameters + offset - 1) : NULL;
    return !stream && call->per_thread ? CU_STREAM_PER_THREAD : stream;
}

bool call_runs_graph(const struct call *call)
{
    return standing_in_for || strncmp(call->name, "cuGraph", strlen("cuGraph")) == 0;
}

void call_name(const struct call *call, struct wire_call *description)
{
    const char *name = standing_in_for ? standing_in_for : call->name;
    snprintf(description->name, sizeof description->name, "%.*s", (int)strcspn(name, "_"), name);
}

void call_describe(const struct call *call, struct wire_call *description)
{
    call_name(call, description);
    ranges_describe(description->range, sizeof description->range);
    python_describe(&description->script);
    names_describe(&description->names);
    description->frame_count = stacks_walk(description->frames);
}

static void enter(struct call *call)
{
    if (call->handler->flags & CALL_TAKES_MEMORY)
        turn_begin_taking_memory();
    if (call->handler->flags & CALL_USES_GPU)
        turn_enter();
    if (call->handler->on_entry && link_is_up())
        call->handler->on_entry(call);
    if (call->handler->flags & CALL_PRINTS)
        tap_flush();
}

static void leave(struct call *call)
{
    if (call->handler->flags & CALL_PRINTS)
        tap_flush();
    if (call->handler->flags & CALL_PRINTS && link_is_up())
        timing_collect();
    if (call->handler->flags & CALL_AWAITS_STREAM && call->succeeded && link_is_up())
        order_await(call_stream(call));
    if (call->handler->on_exit && link_is_up())
        call->handler->on_exit(call);
    if (call->then)
        call->then(call);
    turn_leave();
    if (call->handler->flags & CALL_TAKES_MEMORY)
        turn_end_taking_memory();
}

bool calls_are_under_way(void)
{
    return depth;
}

void calls_follow(const struct call *template, const CUpti_CallbackData *data)
{
    bool entering = data->callbackSite == CUPTI_API_ENTER;
    if (!depth && !entering)
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    is_own_call = true;
    if (entering && ++depth == 1) {
        current = *template;
        current.parameters = data->functionParams;
        enter(&current);
    } else if (!entering) {
        if (depth == 1) {
            current.parameters = data->functionParams;
            if (current.failure)
                *(CUresult *)data->functionReturnValue = current.failure;
            current.result = *(const CUresult *)data->functionReturnValue;
            current.succeeded = current.result == CUDA_SUCCESS;
            leave(&current);
        }
        depth--;
    }
    is_own_call = false;
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}
