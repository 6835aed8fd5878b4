// CUPTI takes one subscriber. fpwatch holds that place for itself and for the program, whose profiler gets the
// callbacks that it asks for as if it were alone.
#pragma once
#include <cupti.h>
#include <stdbool.h>

enum { CALLBACK_IDS = 2048 };

// The calls that interpose/ takes from the program. Each has at most four arguments, all in integer registers.
#define SHARED_CALLS(X) \
    X(cuptiSubscribe) \
    X(cuptiSubscribe_v2) \
    X(cuptiUnsubscribe) \
    X(cuptiEnableCallback) \
    X(cuptiEnableDomain) \
    X(cuptiEnableAllDomains) \
    X(cuptiGetCallbackState) \
    X(cuptiActivityEnable) \
    X(cuptiActivityEnableAndDump) \
    X(cuptiActivityDisable) \
    X(cuptiFinalize)

enum shared_call {
#define X(name) SHARED_##name,
    SHARED_CALLS(X)
#undef X
};

typedef CUptiResult shared_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

// Does what the program's call of `real` should.
CUptiResult sharing_call(enum shared_call call, shared_function *real, const uintptr_t arguments[4]);

// Returns whether the callback is one that the program may see too.
typedef bool driver_callback(CUpti_CallbackId id, const CUpti_CallbackData *data);

// Whether the program has chosen a CUPTI, by subscribing to it.
bool sharing_has_library(void);
// Subscribes, to `library` unless the program has chosen one. Returns NULL, or why it cannot. For a callback of
// another domain than the driver's, the id is 0.
const char *sharing_open(void *library, driver_callback *callback);
// False once fpwatch has had to give CUPTI up, which has then been reported.
bool sharing_is_open(void);
// NULL for an id that this CUPTI does not know.
const char *sharing_name(CUpti_CallbackId id);
bool sharing_follow(CUpti_CallbackId id);
// For a call of the runtime, at its entry and at its exit.
typedef void runtime_callback(CUpti_CallbackId id);
bool sharing_follow_runtime(CUpti_CallbackId id, runtime_callback *callback);
// While a profiler records kernels, fpwatch's own would show in the program's profile.
bool sharing_is_profiling(void);
