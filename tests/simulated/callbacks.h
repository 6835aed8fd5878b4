// How the driver tells CUPTI of the program's calls. The driver never calls its own entry points, so none nests.
#pragma once
#include <cupti.h>
#include <stdbool.h>

// These two are all that libcupti.so needs of libcuda.so.
typedef void callback_listener(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data);
void simulated_listen(callback_listener *listener);
// NULL for a call that the driver does not report.
const char *simulated_callback_name(CUpti_CallbackId id);

// For libcudart.so, which reports only the entry to a few calls.
void simulated_report_runtime(CUpti_CallbackId id);

struct callback {
    CUpti_CallbackId id;
    const char *name;
};

struct call {
    CUpti_CallbackId id;
    CUpti_CallbackData data;
    uint64_t correlation;
    CUresult result;
};

// Makes the thread's next reported call its twin, in which stream 0 is the thread's own.
void call_become(const struct callback *twin);
bool call_is_per_thread(void);

// False, with the call's result set, when the driver has not started.
bool call_enter(struct call *call, const struct callback *callback, void *parameters);
// Returns the result, which the subscriber may have changed.
CUresult call_leave(struct call *call);

// The body of an entry point that CUPTI reports. `work` gives its result, and can read the parameters as the subscriber
// left them from `given`. The linker gathers the names. The extra step lets <cuda.h> add the version to `name`.
#define REPORTED(name, work, ...) REPORTED_VERSION(name, work, __VA_ARGS__)
#define REPORTED_VERSION(name, work, ...) \
    name##_params given = {__VA_ARGS__}; \
    REPORTED_WITH(name, work, &given)
#define CALLBACK_OF(name) \
    __attribute__((section("callbacks"), used)) static const struct callback callback = { \
        CUPTI_DRIVER_TRACE_CBID_##name, #name}
#define REPORTED_WITH(name, work, parameters) \
    CALLBACK_OF(name); \
    struct call call; \
    if (call_enter(&call, &callback, parameters)) \
        call.result = (work); \
    return call_leave(&call)
