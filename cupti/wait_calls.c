// The driver's calls that wait, hold a stream, capture one, or end a context.
#include "cupti/calls.h"
#include "cupti/known.h"
#include "cupti/order.h"
#include "cupti/timing.h"
#include "cupti/turn.h"

static void count_capture(struct call *call)
{
    turn_count_captures(call->succeeded);
}

static void note_capture(struct call *call)
{
    call->remembered = stream_is_capturing(call_stream(call));
}

// A capture can end with an error, and an error can leave it open.
static void discount_capture(struct call *call)
{
    turn_count_captures(-(call->remembered && !stream_is_capturing(call_stream(call))));
}

// A release of a primary context destroys it only if that is the last.
static void may_end_context(struct call *call)
{
    (void)call;
    order_await_all();
    order_note_unseen();
    timing_drop_events();
}

// A context must not be destroyed while one of our threads is still leaving it.
static void outwait_waiters(struct call *call)
{
    may_end_context(call);
    known_forget_all();
    turn_outwait_waiters();
}

// The last release destroys the context.
static void forget_kernels(struct call *call)
{
    (void)call;
    known_forget_all();
}

static void context_is_idle(struct call *call)
{
    if (!call->succeeded)
        return;
    order_await_all();
    patience_all_is_idle(patience_begin());
    transfers_report_wait(call);
}

static void stream_is_idle(struct call *call)
{
    if (!call->succeeded)
        return;
    patience_stream_is_idle(patience_begin(), call_stream(call));
    transfers_report_wait(call);
}

static void event_has_come(struct call *call)
{
    if (!call->succeeded)
        return;
    order_follow(*(const CUevent *)call->parameters, NULL);
    transfers_report_wait(call);
}

// These can hold a stream until the host lets it go, as a kernel can.
static void holding_stream(struct call *call)
{
    static struct queued_work hold;
    order_lose();
    patience_queue(&hold, call_stream(call), false);
}

// Whatever it holds, fpwatch does not see.
static void doubt(struct call *call)
{
    (void)call;
    order_lose();
    patience_doubt();
}

static void opening_foreign_event(struct call *call)
{
    (void)call;
    order_lose();
    patience_doubt_always();
}

// The host may poll for the value.
static void writing_value(struct call *call)
{
    (void)call;
    order_lose();
    order_note_unseen();
}

enum { WAITS = CALL_USES_GPU | CALL_PRINTS, FIRST_PARAMETER = 1 };

const struct handler wait_handlers[] = {
    {"cuCtxSynchronize", WAITS, NULL, context_is_idle, 0},
    {"cuCtxSynchronize_v2", WAITS, NULL, context_is_idle, 0},
    {"cuStreamSynchronize", WAITS | CALL_AWAITS_STREAM, NULL, stream_is_idle, FIRST_PARAMETER},
    {"cuEventSynchronize", WAITS, NULL, event_has_come, 0},
    {"cuCtxDestroy_v2", WAITS, outwait_waiters, NULL, 0},
    {"cuGreenCtxDestroy", WAITS, outwait_waiters, NULL, 0},
    {"cuCtxDestroy", WAITS, outwait_waiters, NULL, 0},
    {"cuCtxDetach", 0, may_end_context, forget_kernels, 0},
    {"cuDevicePrimaryCtxRelease", 0, may_end_context, forget_kernels, 0},
    {"cuDevicePrimaryCtxRelease_v2", 0, may_end_context, forget_kernels, 0},
    {"cuDevicePrimaryCtxReset", WAITS, outwait_waiters, NULL, 0},
    {"cuDevicePrimaryCtxReset_v2", WAITS, outwait_waiters, NULL, 0},
    {"cuStreamBeginCapture", CALL_USES_GPU, NULL, count_capture, 0},
    {"cuStreamBeginCapture_v2", CALL_USES_GPU, NULL, count_capture, 0},
    {"cuStreamBeginCaptureToGraph", CALL_USES_GPU, NULL, count_capture, 0},
    {"cuStreamBeginRecaptureToGraph", CALL_USES_GPU, NULL, count_capture, 0},
    {"cuStreamEndCapture", CALL_USES_GPU, note_capture, discount_capture, FIRST_PARAMETER},
    {"cuLaunchHostFunc", WAITS, NULL, holding_stream, FIRST_PARAMETER},
    {"cuLaunchHostFunc_v2", WAITS, NULL, holding_stream, FIRST_PARAMETER},
    {"cuStreamAddCallback", WAITS, NULL, holding_stream, FIRST_PARAMETER},
    {"cuStreamWaitValue*", 0, NULL, holding_stream, FIRST_PARAMETER},
    {"cuWaitExternalSemaphoresAsync", 0, NULL, doubt, 0},
    {"cuIpcOpenEventHandle", 0, NULL, opening_foreign_event, 0},
    {"cuStreamWriteValue32_v2", CALL_USES_GPU, writing_value, NULL, 0},
    {"cuStreamWriteValue64_v2", CALL_USES_GPU, writing_value, NULL, 0},
    {"cuStreamBatchMemOp_v2", CALL_USES_GPU, writing_value, holding_stream, FIRST_PARAMETER},
    {0},
};
