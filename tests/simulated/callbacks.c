#include "tests/simulated/callbacks.h"
#include "tests/simulated/device.h"

#include <stdatomic.h>
#include <stdlib.h>

extern const struct callback __start_callbacks[], __stop_callbacks[];

static callback_listener *_Atomic listening;
static _Thread_local const struct callback *next_twin;
static _Thread_local bool per_thread; // never while the subscriber runs, whose calls are its own

void simulated_listen(callback_listener *listener)
{
    listening = listener;
}

const char *simulated_callback_name(CUpti_CallbackId id)
{
    for (const struct callback *callback = __start_callbacks; callback < __stop_callbacks; callback++)
        if (callback->id == id)
            return id == CUPTI_DRIVER_TRACE_CBID_cuMemsetD8_v2 && getenv("SIMULATED_LATER_CALL") ? "cuMemsetD8_v9"
                                                                                                 : callback->name;
    return NULL;
}

static void notify(struct call *call, CUpti_ApiCallbackSite site)
{
    callback_listener *listener = listening;
    call->data.callbackSite = site;
    call->data.context = context_current();
    if (listener && device_is_started())
        listener(CUPTI_CB_DOMAIN_DRIVER_API, call->id, &call->data);
}

void simulated_report_runtime(CUpti_CallbackId id)
{
    callback_listener *listener = listening;
    if (listener)
        listener(CUPTI_CB_DOMAIN_RUNTIME_API, id, &(CUpti_CallbackData){.callbackSite = CUPTI_API_ENTER});
}

void call_become(const struct callback *twin)
{
    next_twin = twin;
}

bool call_is_per_thread(void)
{
    return per_thread;
}

bool call_enter(struct call *call, const struct callback *callback, void *parameters)
{
    static _Atomic uint32_t calls;
    bool is_twin = next_twin;
    callback = is_twin ? next_twin : callback;
    next_twin = NULL;
    *call = (struct call){.id = callback->id,
                          .data = {.functionName = callback->name,
                                   .functionParams = parameters,
                                   .functionReturnValue = &call->result,
                                   .correlationData = &call->correlation,
                                   .correlationId = ++calls},
                          .result = device_is_started() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED};
    notify(call, CUPTI_API_ENTER);
    per_thread = is_twin;
    return call->result == CUDA_SUCCESS;
}

CUresult call_leave(struct call *call)
{
    per_thread = false;
    notify(call, CUPTI_API_EXIT);
    return call->result;
}
