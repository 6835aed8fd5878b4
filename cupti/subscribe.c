// Opens CUPTI, and hands each of the program's driver calls to its handler.
#include "cupti/budget.h"
#include "cupti/calls.h"
#include "cupti/host.h"
#include "cupti/sharing.h"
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

enum { OLDEST_CUPTI = 12 };

struct watch_options watch_options;
static _Thread_local bool called_back;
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
}

static void follow(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    bool entering = data->callbackSite == CUPTI_API_ENTER;
    if (!depth && !entering)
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

static bool on_callback(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    called_back = true;
    if (own)
        return false;
    if (id < CALLBACK_IDS && templates[id].handler)
        follow(id, data);
    return true;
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

static const char *subscribe(void)
{
    const char *problem = driver_open();
    if (problem)
        return problem;
    bool named = *watch_options.cupti;
    void *library = sharing_has_library() ? NULL : named ? dlopen(watch_options.cupti, RTLD_NOW) : find_cupti();
    if (!library && !sharing_has_library())
        return named ? "the CUPTI library that the option cupti= names cannot be loaded"
                     : "no CUPTI (libcupti.so.13 or .12) was found: name it with the option cupti=FILE";
    return sharing_open(library, on_callback);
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

// A tool that finds CUPTI's functions by itself can end the callbacks without a word.
static void check_that_callbacks_lasted(void)
{
    if (!link_is_up() || own || !sharing_is_open())
        return;
    own = true;
    called_back = false;
    if (driver.cuDeviceGetCount(&(int){0}) == CUDA_SUCCESS && !called_back)
        report_gap("another tool took CUPTI away, and the rest of the run is unchecked");
    own = false;
}

// A CUPTI that lacks one of these would miss launches or code in silence.
static bool is_essential(const char *name)
{
    return strcmp(name, "cuLaunchKernel") == 0 || strcmp(name, "cuLaunchKernelEx") == 0 ||
           strcmp(name, "cuLibraryLoadData") == 0;
}

const char *watch_start(struct watch_options options)
{
    enum { ESSENTIAL_CALLS = 3 };
    watch_options = options;
    const char *problem = subscribe();
    if (problem)
        return problem;
    // The first backtrace loads the unwinder, which is better done outside a callback.
    backtrace(&(void *){NULL}, 1);
    unsigned essential = 0;
    for (CUpti_CallbackId id = 1; id < CALLBACK_IDS; id++) {
        const char *name = sharing_name(id);
        templates[id] = name ? match(name) : (struct call){0};
        if (templates[id].handler)
            essential += sharing_follow(id) && is_essential(name);
        else if (name && strcmp(name, "cuDeviceGetCount") == 0 && sharing_follow(id))
            atexit(check_that_callbacks_lasted);
    }
    return essential == ESSENTIAL_CALLS ? NULL
                                        : "this CUPTI is too old to see every launch: name one of CUDA 12.5 or later "
                                          "with the option cupti=FILE";
}

void watch_pause(bool pause)
{
    budget_pause(pause);
}

bool watch_is_busy_here(void)
{
    return own;
}
