// libcupti.so: the callback interface, for the driver's domain and a little of the runtime's. It records no activity.
#include "tests/simulated/callbacks.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_bool subscribed, enabled[CUPTI_DRIVER_TRACE_CBID_SIZE], in_runtime[CUPTI_RUNTIME_TRACE_CBID_SIZE];
static _Atomic(CUpti_CallbackFunc) subscriber;
static void *_Atomic subscriber_data;
static _Atomic uintptr_t subscriptions; // the latest one's number is its handle

static void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    CUpti_CallbackFunc callback = subscriber;
    if (callback && (domain == CUPTI_CB_DOMAIN_DRIVER_API ? enabled : in_runtime)[id])
        callback(subscriber_data, domain, id, data);
}

static bool is_current(CUpti_SubscriberHandle subscription)
{
    return subscribed && (uintptr_t)subscription == subscriptions;
}

// A CUPTI that is older than the driver does not know the driver's newer calls.
static bool is_known(CUpti_CallbackId id)
{
    bool is_new = id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx || id == CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadData;
    return id && id < CUPTI_DRIVER_TRACE_CBID_SIZE && !(is_new && getenv("SIMULATED_OLD_CUPTI"));
}

static void end_subscription(void)
{
    subscriber = NULL;
    for (CUpti_CallbackId id = 0; id < CUPTI_DRIVER_TRACE_CBID_SIZE; id++)
        enabled[id] = false;
    subscribed = false;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscription, CUpti_CallbackFunc callback, void *data)
{
    if (!subscription)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (getenv("SIMULATED_TAKEN") || atomic_exchange(&subscribed, true))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber_data = data;
    subscriber = callback;
    *subscription = (CUpti_SubscriberHandle)++subscriptions;
    simulated_listen(on_call);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscription)
{
    if (!is_current(subscription))
        return CUPTI_ERROR_INVALID_PARAMETER;
    end_subscription();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize(void)
{
    end_subscription();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscription, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id)
{
    if (!is_current(subscription) || (domain == CUPTI_CB_DOMAIN_DRIVER_API && !is_known(id)))
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        enabled[id] = enable;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && id < CUPTI_RUNTIME_TRACE_CBID_SIZE)
        in_runtime[id] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscription, CUpti_CallbackDomain domain)
{
    if (!is_current(subscription))
        return CUPTI_ERROR_INVALID_PARAMETER;
    for (CUpti_CallbackId id = 0; domain == CUPTI_CB_DOMAIN_DRIVER_API && id < CUPTI_DRIVER_TRACE_CBID_SIZE; id++)
        enabled[id] = enable && is_known(id);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableAllDomains(uint32_t enable, CUpti_SubscriberHandle subscription)
{
    return cuptiEnableDomain(enable, subscription, CUPTI_CB_DOMAIN_DRIVER_API);
}

CUptiResult cuptiGetCallbackState(uint32_t *enable, CUpti_SubscriberHandle subscription, CUpti_CallbackDomain domain,
                                  CUpti_CallbackId id)
{
    if (!enable || !is_current(subscription) || (domain == CUPTI_CB_DOMAIN_DRIVER_API && !is_known(id)))
        return CUPTI_ERROR_INVALID_PARAMETER;
    *enable = domain == CUPTI_CB_DOMAIN_DRIVER_API && enabled[id];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    *name = domain == CUPTI_CB_DOMAIN_DRIVER_API ? simulated_callback_name(id) : NULL;
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    return kind == CUPTI_ACTIVITY_KIND_INVALID ? CUPTI_ERROR_INVALID_KIND : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    return cuptiActivityEnable(kind);
}
