#include "cupti/sharing.h"
#include "interpose/host.h"

#include <dlfcn.h>
#include <pthread.h>

enum { DOMAINS = 16 };

#define CUPTI_FUNCTIONS(X) \
    X(cuptiSubscribe) X(cuptiUnsubscribe) X(cuptiEnableCallback) X(cuptiEnableDomain) X(cuptiGetCallbackName)

static struct {
#define X(name) __typeof__(name) *(name);
    CUPTI_FUNCTIONS(X)
#undef X
} cupti;

// CUPTI leaves it to its callers to change a subscription in turn. Subscribing may start the driver, and so fpwatch.
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static CUpti_SubscriberHandle subscriber;
static _Atomic(driver_callback *) our_callback;
static _Atomic(CUpti_CallbackFunc) their_callback;
static void *their_data;
static bool ours[CALLBACK_IDS];
static _Atomic(runtime_callback *) ours_in_runtime[CALLBACK_IDS];
static atomic_bool theirs[DOMAINS][CALLBACK_IDS];
static atomic_uint recorded_kinds;

static void dispatch(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *payload)
{
    (void)unused;
    driver_callback *watch = our_callback;
    bool visible = !watch || watch(domain == CUPTI_CB_DOMAIN_DRIVER_API ? id : 0, payload);
    if (watch && domain == CUPTI_CB_DOMAIN_RUNTIME_API && id < CALLBACK_IDS && ours_in_runtime[id])
        ours_in_runtime[id](id);
    CUpti_CallbackFunc forward = their_callback;
    if (visible && forward && ((unsigned)domain >= DOMAINS || id >= CALLBACK_IDS || theirs[domain][id]))
        forward(their_data, domain, id, payload);
}

static CUptiResult subscribe(void *library)
{
    bool complete = library;
#define X(name) complete = complete && (cupti.name = (__typeof__(name) *)dlsym(library, #name));
    CUPTI_FUNCTIONS(X)
#undef X
    CUpti_SubscriberHandle handle = NULL;
    CUptiResult result = complete ? cupti.cuptiSubscribe(&handle, dispatch, NULL) : CUPTI_ERROR_NOT_SUPPORTED;
    subscriber = result == CUPTI_SUCCESS ? handle : subscriber;
    return result;
}

bool sharing_has_library(void)
{
    return subscriber;
}

const char *sharing_open(void *library, driver_callback *callback)
{
    pthread_mutex_lock(&lock);
    CUptiResult result = subscriber ? CUPTI_SUCCESS : subscribe(library);
    our_callback = callback;
    pthread_mutex_unlock(&lock);
    return result == CUPTI_SUCCESS                                    ? NULL
           : result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED ? "another tool is already using CUPTI"
           : result == CUPTI_ERROR_NOT_SUPPORTED                      ? "the CUPTI library lacks the callback interface"
                                                 : "CUPTI did not start; it may not match the driver";
}

bool sharing_is_open(void)
{
    return our_callback;
}

const char *sharing_name(CUpti_CallbackId id)
{
    const char *name = NULL;
    return cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS ? name : NULL;
}

bool sharing_follow(CUpti_CallbackId id)
{
    pthread_mutex_lock(&lock);
    ours[id] = cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id) == CUPTI_SUCCESS;
    pthread_mutex_unlock(&lock);
    return ours[id];
}

bool sharing_follow_runtime(CUpti_CallbackId id, runtime_callback *callback)
{
    pthread_mutex_lock(&lock);
    if (!ours_in_runtime[id] &&
        cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, id) == CUPTI_SUCCESS)
        ours_in_runtime[id] = callback;
    pthread_mutex_unlock(&lock);
    return ours_in_runtime[id];
}

bool sharing_is_profiling(void)
{
    return recorded_kinds;
}

static CUptiResult enable_callback(bool enable, CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    bool known = (unsigned)domain < DOMAINS && id < CALLBACK_IDS;
    bool needed =
        known && (domain == CUPTI_CB_DOMAIN_DRIVER_API ? ours[id]
                                                       : domain == CUPTI_CB_DOMAIN_RUNTIME_API && ours_in_runtime[id]);
    CUptiResult result = needed ? CUPTI_SUCCESS : cupti.cuptiEnableCallback(enable, subscriber, domain, id);
    if (known && result == CUPTI_SUCCESS)
        theirs[domain][id] = enable;
    return result;
}

static CUptiResult enable_domain(bool enable, CUpti_CallbackDomain domain)
{
    bool one_by_one = !enable && domain == CUPTI_CB_DOMAIN_DRIVER_API;
    CUptiResult result = one_by_one ? CUPTI_SUCCESS : cupti.cuptiEnableDomain(enable, subscriber, domain);
    for (CUpti_CallbackId id = 0; id < CALLBACK_IDS && (unsigned)domain < DOMAINS && result == CUPTI_SUCCESS; id++) {
        if (one_by_one && theirs[domain][id] && id && sharing_name(id))
            enable_callback(false, domain, id);
        if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && ours_in_runtime[id])
            cupti.cuptiEnableCallback(1, subscriber, domain, id);
        theirs[domain][id] = enable;
    }
    return result;
}

static CUptiResult enable_all_domains(bool enable)
{
    for (unsigned domain = CUPTI_CB_DOMAIN_DRIVER_API; domain < CUPTI_CB_DOMAIN_SIZE; domain++)
        enable_domain(enable, (CUpti_CallbackDomain)domain);
    return CUPTI_SUCCESS;
}

static CUptiResult let_them_go(void)
{
    their_callback = NULL;
    return enable_all_domains(false);
}

static void *library_of(const void *function)
{
    Dl_info info;
    return dladdr(function, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static CUptiResult take_their_subscription(void *library, const uintptr_t arguments[4])
{
    CUpti_SubscriberHandle *handle = (CUpti_SubscriberHandle *)arguments[0];
    if (their_callback)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    CUptiResult result = !handle ? CUPTI_ERROR_INVALID_PARAMETER : subscriber ? CUPTI_SUCCESS : subscribe(library);
    if (result != CUPTI_SUCCESS && !(handle && subscriber))
        return result;
    *handle = subscriber;
    their_data = (void *)arguments[2];
    their_callback = (CUpti_CallbackFunc)arguments[1];
    return CUPTI_SUCCESS;
}

// Two copies of CUPTI cannot both work, and the program's comes first.
static void step_aside(void)
{
    cupti.cuptiUnsubscribe(subscriber);
    subscriber = NULL;
    if (atomic_exchange(&our_callback, NULL))
        report_gap("the program subscribed to another copy of CUPTI, and the rest of the run is unchecked; name that "
                   "copy with the option cupti=FILE");
}

static CUptiResult change_subscription(enum shared_call call, shared_function *real, const uintptr_t arguments[4])
{
    bool enable = (uint32_t)arguments[0];
    CUpti_CallbackDomain domain = (CUpti_CallbackDomain)arguments[2];
    CUpti_CallbackId id = (CUpti_CallbackId)arguments[3];
    if (call == SHARED_cuptiSubscribe || call == SHARED_cuptiSubscribe_v2) {
        void *library = library_of((void *)real);
        if (subscriber && !their_callback && library != library_of((void *)cupti.cuptiSubscribe))
            step_aside();
        return take_their_subscription(library, arguments);
    }
    if (!their_callback || arguments[call != SHARED_cuptiUnsubscribe] != (uintptr_t)subscriber)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (call == SHARED_cuptiGetCallbackState) {
        CUptiResult result = real(arguments[0], arguments[1], arguments[2], arguments[3]);
        if (result == CUPTI_SUCCESS && (unsigned)domain < DOMAINS && id < CALLBACK_IDS)
            *(uint32_t *)arguments[0] = theirs[domain][id];
        return result;
    }
    return call == SHARED_cuptiEnableCallback ? enable_callback(enable, domain, id)
           : call == SHARED_cuptiEnableDomain ? enable_domain(enable, domain)
           : call == SHARED_cuptiUnsubscribe  ? let_them_go()
                                              : enable_all_domains(enable);
}

// Finalising would end fpwatch's callbacks too, so it ends only what the program began.
static CUptiResult finalise(shared_function *real)
{
    shared_function *disable = (shared_function *)dlsym(library_of((void *)real), "cuptiActivityDisable");
    for (uintptr_t kind = CUPTI_ACTIVITY_KIND_MEMCPY; disable && kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
        disable(kind, 0, 0, 0);
    recorded_kinds = 0;
    return let_them_go();
}

static CUptiResult change_activity(bool enable, shared_function *real, uintptr_t argument)
{
    CUpti_ActivityKind kind = (CUpti_ActivityKind)argument;
    unsigned bit = kind == CUPTI_ACTIVITY_KIND_KERNEL ? 1 : kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? 2 : 0;
    CUptiResult result = real(argument, 0, 0, 0);
    if (result == CUPTI_SUCCESS && enable)
        recorded_kinds |= bit;
    else if (result == CUPTI_SUCCESS)
        recorded_kinds &= ~bit;
    return result;
}

CUptiResult sharing_call(enum shared_call call, shared_function *real, const uintptr_t arguments[4])
{
    if (call >= SHARED_cuptiActivityEnable && call <= SHARED_cuptiActivityDisable)
        return change_activity(call != SHARED_cuptiActivityDisable, real, arguments[0]);
    pthread_mutex_lock(&lock);
    CUptiResult result;
    if (call != SHARED_cuptiFinalize) {
        result = change_subscription(call, real, arguments);
    } else if (subscriber && our_callback) {
        result = finalise(real);
    } else {
        subscriber = NULL;
        their_callback = NULL;
        recorded_kinds = 0;
        result = real(0, 0, 0, 0);
    }
    pthread_mutex_unlock(&lock);
    return result;
}
