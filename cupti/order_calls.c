// The driver's calls that only order work, or that let something other than CUDA's work write device memory.
#include "cupti/order.h"
#include "cupti/turn.h"

static CUevent event_of(const struct call *call)
{
    return *(const CUevent *)call->parameters;
}

// In a capture these make a graph's edges, and hold up nothing now.
static void recorded(struct call *call)
{
    if (call->succeeded && !stream_is_capturing(call_stream(call)))
        order_record(event_of(call), call_stream(call));
}

static void stream_waits(struct call *call)
{
    if (call->succeeded && !stream_is_capturing(call_stream(call)))
        order_follow(((const cuStreamWaitEvent_params *)call->parameters)->hEvent, &(CUstream){call_stream(call)});
}

static void event_was_reached(struct call *call)
{
    if (call->succeeded)
        order_follow(event_of(call), NULL);
}

// Both events are complete when there is an answer.
static void timed(struct call *call)
{
    const cuEventElapsedTime_params *span = call->parameters;
    if (call->succeeded) {
        order_follow(span->hStart, NULL);
        order_follow(span->hEnd, NULL);
    }
}

static void stream_was_idle(struct call *call)
{
    if (call->succeeded)
        order_await(call_stream(call));
}

static void destroying_event(struct call *call)
{
    order_forget_event(event_of(call));
}

static void destroying_stream(struct call *call)
{
    order_forget_stream(call_stream(call));
}

static void ordering_unseen(struct call *call)
{
    (void)call;
    order_lose();
}

static void exposing(struct call *call)
{
    (void)call;
    order_note_outsider();
}

enum { FIRST_PARAMETER = 1 };

const struct handler order_handlers[] = {
    {"cuEventRecord", 0, NULL, recorded, STREAM_OF(cuEventRecord)},
    {"cuEventRecordWithFlags", 0, NULL, recorded, STREAM_OF(cuEventRecordWithFlags)},
    {"cuStreamWaitEvent", 0, NULL, stream_waits, FIRST_PARAMETER},
    {"cuEventQuery", 0, NULL, event_was_reached, 0},
    {"cuEventElapsedTime*", 0, NULL, timed, 0},
    {"cuStreamQuery", 0, NULL, stream_was_idle, FIRST_PARAMETER},
    {"cuEventDestroy*", 0, destroying_event, NULL, 0},
    {"cuStreamDestroy_v2", 0, destroying_stream, NULL, FIRST_PARAMETER},
    {"cu*Ctx*Event", 0, ordering_unseen, NULL, 0},
    {"cuIpcGetEventHandle", 0, ordering_unseen, NULL, 0},
    {"cuSignalExternalSemaphoresAsync", 0, ordering_unseen, NULL, 0},
    // Another process, a network card or a disk. GPUDirect RDMA's guide has drivers set a pointer's attribute first.
    {"cuIpcGetMemHandle", 0, exposing, NULL, 0},
    {"cuMemPoolExport*", 0, exposing, NULL, 0},
    {"cuMemExportToShareableHandle", 0, exposing, NULL, 0},
    {"cuMemGetHandleForAddressRange", 0, exposing, NULL, 0},
    {"cuPointerSetAttribute", 0, exposing, NULL, 0},
    {0},
};
