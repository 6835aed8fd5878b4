// Opens CUPTI, and hands each of the program's driver calls to its handler.
#include "cupti/blind.h"
#include "cupti/budget.h"
#include "cupti/calls.h"
#include "cupti/host.h"
#include "cupti/turn.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fnmatch.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLBACK_IDS = 2048, OLDEST_CUPTI = 12 };

#define CUPTI_FUNCTIONS(X) X(cuptiSubscribe) X(cuptiUnsubscribe) X(cuptiEnableCallback) X(cuptiGetCallbackName)

static struct {
#define X(name) __typeof__(name) *(name);
    CUPTI_FUNCTIONS(X)
#undef X
} cupti;

struct watch_options watch_options;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // CUPTI leaves it to us to change a subscription in turn
static CUpti_SubscriberHandle subscriber;
static bool exiting;
static struct call templates[CALLBACK_IDS];
static _Thread_local bool own; // fpwatch's own driver calls call back too
static _Thread_local unsigned depth;
static _Thread_local struct call current;
static _Thread_local const char *standing_in_for;

void calls_ignore_this_thread(void)
{
    own = true;
}

struct call calls_stand_in_for_program(void)
{
    turn_leave();
    depth = 0;
    own = false;
    standing_in_for = current.name;
    return current;
}

void calls_resume(const struct call *outer)
{
    current = *outer;
    standing_in_for = NULL;
    depth = 1;
    own = true;
    turn_enter();
}

CUstream call_stream(const struct call *call)
{
    size_t offset = call->handler->stream_offset;
    CUstream stream = offset ? *(const CUstream *)((const char *)call->parameters + offset - 1) : NULL;
    return !stream && call->per_thread ? CU_STREAM_PER_THREAD : stream;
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
    description->frame_count = (uint64_t)backtrace(description->frames, WIRE_FRAMES);
}

static void enter(struct call *call)
{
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
    if (call->handler->on_exit && link_is_up())
        call->handler->on_exit(call);
    turn_leave();
    if (call->handler->flags & CALL_LAUNCHES)
        blind_leave_launch();
}

static void on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *payload)
{
    (void)unused;
    const CUpti_CallbackData *data = payload;
    if (own || domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= CALLBACK_IDS || !templates[id].handler)
        return;
    bool entering = data->callbackSite == CUPTI_API_ENTER;
    if (!depth && (!entering || (templates[id].handler->flags & CALL_LAUNCHES && !blind_enter_launch())))
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    own = true;
    if (entering && ++depth == 1) {
        current = templates[id];
        current.parameters = data->functionParams;
        enter(&current);
    } else if (!entering) {
        if (depth == 1) {
            current.parameters = data->functionParams;
            if (current.failure)
                *(CUresult *)data->functionReturnValue = current.failure;
            current.succeeded = *(const CUresult *)data->functionReturnValue == CUDA_SUCCESS;
            leave(&current);
        }
        depth--;
    }
    own = false;
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

static void *open_version(int version, const char *prefix, const char *folder, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%slibcupti.so.%d", prefix, folder, version);
    return dlopen(path, RTLD_NOW | flags);
}

// A process can use one CUPTI, so a framework's own copy comes first. One newer than the driver would not work.
static void *find_cupti(void)
{
    const char *toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda", "$ORIGIN/fpwatch-cuda",
                              BUILD_CUDA_HOME};
    const char *folders[] = {"/lib64/", "/lib/", "/extras/CUPTI/lib64/"};
    int driver_version = 0;
    driver.cuDriverGetVersion(&driver_version);
    void *library = NULL;
    for (int version = driver_version / 1000; version >= OLDEST_CUPTI && !library; version--)
        library = open_version(version, "", "", RTLD_NOLOAD);
    for (int version = driver_version / 1000; version >= OLDEST_CUPTI && !library; version--) {
        library = open_version(version, "", "", 0);
        for (size_t toolkit = 0; toolkit < sizeof toolkits / sizeof *toolkits; toolkit++)
            for (size_t folder = 0; folder < sizeof folders / sizeof *folders; folder++)
                if (!library && toolkits[toolkit])
                    library = open_version(version, toolkits[toolkit], folders[folder], 0);
    }
    return library;
}

const char *watch_open(struct watch_options options)
{
    watch_options = options;
    const char *problem = driver_open();
    if (problem)
        return problem;
    void *library = *options.cupti ? dlopen(options.cupti, RTLD_NOW) : find_cupti();
    if (!library)
        return *options.cupti ? "the CUPTI library that the option cupti= names cannot be loaded"
                              : "no CUPTI (libcupti.so.13 or .12) was found: name it with the option cupti=FILE";
    bool complete = true;
#define X(name) complete &= (cupti.name = (__typeof__(name) *)dlsym(library, #name)) != NULL;
    CUPTI_FUNCTIONS(X)
#undef X
    if (!complete)
        return "the CUPTI library lacks the callback interface";
    CUptiResult result = cupti.cuptiSubscribe(&subscriber, on_callback, NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return "another tool is already using CUPTI";
    if (result != CUPTI_SUCCESS)
        return "CUPTI did not start; it may not match the driver";
    // The first backtrace loads the unwinder, which is better done outside a callback.
    void *frame;
    backtrace(&frame, 1);
    return NULL;
}

// Calls are matched by name, so that the headers of one CUDA version serve the drivers of the others.
static struct call match(const char *name)
{
    static const struct handler *const tables[] = {code_handlers, graph_handlers, launch_handlers, transfer_handlers,
                                                   wait_handlers};
    const char *suffix = strstr(name, "_pt");
    char stem[NAME_MAX];
    snprintf(stem, sizeof stem, "%.*s", suffix ? (int)(suffix - name) : NAME_MAX - 1, name);
    for (size_t i = 0; i < sizeof tables / sizeof(void *); i++)
        for (const struct handler *handler = tables[i]; handler->name; handler++)
            if (fnmatch(handler->name, stem, 0) == 0)
                return (struct call){.handler = handler, .name = name, .per_thread = suffix != NULL};
    return (struct call){0};
}

const char *watch_start(void)
{
    unsigned enabled = 0;
    for (CUpti_CallbackId id = 1; id < CALLBACK_IDS; id++) {
        const char *name = NULL;
        if (cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS && name)
            templates[id] = match(name);
        if (templates[id].handler)
            enabled += cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id) == CUPTI_SUCCESS;
    }
    return enabled ? NULL : "CUPTI would not enable its callbacks";
}

void watch_pause(bool pause)
{
    budget_pause(pause);
}

// CUPTI may be taken apart while the program exits. A forked child has no spell, but may have a locked lock.
static void leave_callbacks_alone(void)
{
    if (!link_is_up())
        return;
    pthread_mutex_lock(&lock);
    exiting = true;
    pthread_mutex_unlock(&lock);
}

void calls_follow_launches(bool follow)
{
    static bool guarded;
    guarded = guarded || atexit(leave_callbacks_alone) == 0;
    pthread_mutex_lock(&lock);
    for (CUpti_CallbackId id = 1; id < CALLBACK_IDS && subscriber && guarded && !exiting && link_is_up(); id++)
        if (templates[id].handler && templates[id].handler->flags & CALL_LAUNCHES)
            cupti.cuptiEnableCallback(follow, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    pthread_mutex_unlock(&lock);
}

bool watch_close(void)
{
    bool locks = link_is_up();
    if (locks)
        pthread_mutex_lock(&lock);
    CUpti_SubscriberHandle ours = __atomic_exchange_n(&subscriber, NULL, __ATOMIC_SEQ_CST);
    if (locks)
        pthread_mutex_unlock(&lock);
    if (ours)
        cupti.cuptiUnsubscribe(ours);
    return ours;
}
