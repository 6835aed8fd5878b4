#include "tests/simulated/callbacks.h"
#include "tests/simulated/device.h"

#include <stdatomic.h>

extern const struct callback __start_callbacks[], __stop_callbacks[];

static callback_listener *_Atomic listening;

void simulated_listen(callback_listener *listener)
{
    listening = listener;
}

const char *simulated_callback_name(CUpti_CallbackId id)
{
    for (const struct callback *callback = __start_callbacks; callback < __stop_callbacks; callback++)
        if (callback->id == id)
            return callback->name;
    return NULL;
}

static void notify(struct call *call, CUpti_ApiCallbackSite site)
{
    callback_listener *listener = listening;
    call->data.callbackSite = site;
    call->data.context = context_current();
    if (listener && device_is_started())
        listener(call->id, &call->data);
}

bool call_enter(struct call *call, const struct callback *callback, void *parameters)
{
    static _Atomic uint32_t calls;
    *call = (struct call){.id = callback->id,
                          .data = {.functionName = callback->name,
                                   .functionParams = parameters,
                                   .functionReturnValue = &call->result,
                                   .correlationData = &call->correlation,
                                   .correlationId = ++calls},
                          .result = device_is_started() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED};
    notify(call, CUPTI_API_ENTER);
    return call->result == CUDA_SUCCESS;
}

CUresult call_leave(struct call *call)
{
    notify(call, CUPTI_API_EXIT);
    return call->result;
}
