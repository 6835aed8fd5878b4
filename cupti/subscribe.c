// Where the driver and the program call fpwatch. Opens CUPTI, and hands each of the program's driver calls to its
// handler.
#include "cupti/budget.h"
#include "cupti/calls.h"
#include "cupti/deferred.h"
#include "cupti/sharing.h"
#include "cupti/stacks.h"
#include "include/fpwatch.h"
#include "interpose/host.h"

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_CUPTI = 12 };

static _Thread_local bool called_back;
static atomic_bool was_started, follows;
static struct call templates[CALLBACK_IDS];

static bool on_callback(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    called_back = true;
    if (is_own_call)
        return false;
    if (id >= CALLBACK_IDS || !templates[id].handler)
        return true;
    if (!calls_are_under_way())
        deferred_settle();
    calls_follow(&templates[id], data);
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
    bool named = *watch_options->cupti;
    void *library = sharing_has_library() ? NULL : named ? dlopen(watch_options->cupti, RTLD_NOW) : find_cupti();
    if (!library && !sharing_has_library())
        return named ? "the CUPTI library that the option cupti= names cannot be loaded"
                     : "no CUPTI (libcupti.so.13 or .12) was found: name it with the option cupti=FILE";
    return sharing_open(library, on_callback);
}

static const struct handler *handler_in(const struct handler *table, const char *stem)
{
    while (table->name && fnmatch(table->name, stem, 0) != 0)
        table++;
    return table->name ? table : NULL;
}

static bool is_harmless(const char *stem)
{
    const char *const *glob = harmless_calls;
    while (*glob && fnmatch(*glob, stem, 0) != 0)
        glob++;
    return *glob;
}

// Calls are matched by name, so that the headers of one CUDA version serve the drivers of the others.
static struct call match(const char *name)
{
    static const struct handler *const tables[] = {code_handlers,    graph_handlers,    condition_handlers,
                                                   launch_handlers,  transfer_handlers, wait_handlers,
                                                   texture_handlers, order_handlers,    other_handlers};
    const char *suffix = strstr(name, "_pt");
    char stem[NAME_MAX];
    snprintf(stem, sizeof stem, "%.*s", suffix ? (int)(suffix - name) : NAME_MAX - 1, name);
    const struct handler *handler = NULL;
    for (size_t i = 0; i < sizeof tables / sizeof(void *) && !handler; i++)
        handler = handler_in(tables[i], stem);
    if (!handler && !is_harmless(stem))
        handler = handler_in(unknown_handlers, stem);
    return (struct call){.handler = handler, .name = name, .per_thread = suffix != NULL};
}

// A tool that finds CUPTI's functions by itself can end the callbacks without a word.
static void check_that_callbacks_lasted(void)
{
    if (!link_is_up() || is_own_call || !sharing_is_open())
        return;
    is_own_call = true;
    called_back = false;
    if (driver.cuDeviceGetCount(&(int){0}) == CUDA_SUCCESS && !called_back)
        report_gap("another tool took CUPTI away, and the rest of the run is unchecked");
    is_own_call = false;
}

// A CUPTI that lacks one of these would miss launches or code in silence.
static bool is_essential(const char *name)
{
    return strcmp(name, "cuLaunchKernel") == 0 || strcmp(name, "cuLaunchKernelEx") == 0 ||
           strcmp(name, "cuLibraryLoadData") == 0;
}

// Returns NULL, or why the program cannot be watched.
static const char *follow_calls(void)
{
    enum { ESSENTIAL_CALLS = 3 };
    const char *problem = subscribe();
    if (problem)
        return problem;
    stacks_open();
    atexit(deferred_settle);
    at_sudden_exit(deferred_abandon);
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

// The driver calls this as it starts. It would take a 0 as its own failure.
__attribute__((visibility("default"))) int InitializeInjection(void)
{
    int saved_errno = errno;
    torch_report_empty_with(transfers_report_empty);
    const char *problem = start_watching() ? follow_calls() : NULL;
    was_started = true;
    follows = !problem && link_is_up();
    if (problem)
        report_gap("%s", problem);
    else if (follows)
        torch_attach();
    errno = saved_errno;
    return 1;
}

__attribute__((visibility("default"))) int fpwatch_control(int command)
{
    deferred_settle();
    int saved_errno = errno, findings = command == FPWATCH_CHECK ? (int)link_ask(MESSAGE_CHECK, (struct iovec){0}) : 0;
    if (command == FPWATCH_PAUSE || command == FPWATCH_RESUME)
        budget_pause(command == FPWATCH_PAUSE);
    errno = saved_errno;
    return findings;
}

// For the Python module. Gives report.json as it stands, to be freed; or NULL before the driver has started. Returns
// whether that failed, since the process is not being watched.
__attribute__((visibility("default"))) int fpwatch_report(char **text)
{
    deferred_settle();
    int saved_errno = errno;
    *text = follows ? link_ask_text(MESSAGE_REPORT) : NULL;
    errno = saved_errno;
    return was_started && !*text;
}
