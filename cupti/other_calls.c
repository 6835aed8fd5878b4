// The driver's calls that have to do with streams or graphs and need no handler, and those that fpwatch does not know.
// tests/faults/test_calls.py holds these tables, with the handlers', to the driver's header.
#include "cupti/order.h"
#include "cupti/turn.h"

const char *const harmless_calls[] = {
    // These only ask.
    "cuGraphDebugDotPrint",
    "cuGraphExecGet*",
    "cuGraphGet*",
    "cuGraph*NodeGet*",
    "cuGraphNodeFindInClone",
    "cuDeviceGetGraphMemAttribute",
    "cuStreamGet*",
    "cuStreamIsCapturing",
    // These build a graph, which is read when it is instantiated.
    "cuGraphAdd*Node",
    "cuGraphAddDependencies_v2",
    "cuGraphClone",
    "cuGraphCreate",
    "cuGraphKernelNodeCopyAttributes",
    "cuGraph*NodeSet*",
    "cuGraphRemoveDependencies_v2",
    "cuGraphRe*UserObject",
    "cuStreamUpdateCaptureDependencies_v2",
    "cuThreadExchangeStreamCaptureMode",
    // These order work, or change how it is scheduled.
    "cuDeviceSetGraphMemAttribute",
    "cuGreenCtxStreamCreate",
    "cuStreamCopyAttributes",
    "cuStreamCreate",
    "cuStreamCreateWithPriority",
    "cuStreamSetAttribute",
    // These move or map memory, and change no value in it.
    "cuGraphics*mapResources",
    "cuGraphicsMapResources",
    "cuMemMapArrayAsync",
    "cuMemPrefetchAsync_v2",
    "cuMemPrefetchBatchAsync",
    "cuStreamAttachMemAsync",
    NULL,
};

static void unfollowed(struct call *call)
{
    static const char *_Atomic reported;
    order_note_unseen();
    if (call->succeeded && atomic_exchange(&reported, call->name) != call->name)
        report_gap("the program called %s, which fpwatch does not follow", call->name);
}

// Nothing tells when it ends, and a wait for the GPU would break it.
static void began_unknown_capture(struct call *call)
{
    turn_count_captures(call->succeeded);
    unfollowed(call);
}

static void ended_graphics_capture(struct call *call)
{
    turn_count_captures(-call->succeeded);
}

const struct handler other_handlers[] = {
    // A graphics API runs what these capture, with no call to the driver.
    {"cuStreamBeginCaptureToCig", CALL_USES_GPU, NULL, began_unknown_capture, 0},
    {"cuStreamEndCaptureToCig", CALL_USES_GPU, NULL, ended_graphics_capture, 0},
    // The other end is in no address space.
    {"cuFabricCpyBatchAsync", CALL_USES_GPU, NULL, unfollowed, 0},
    {0},
};

const struct handler unknown_handlers[] = {
    {"cuStreamBegin*", CALL_USES_GPU, NULL, began_unknown_capture, 0},
    {"cuLaunch*", CALL_USES_GPU, NULL, unfollowed, 0},
    {"cuGraphLaunch*", CALL_USES_GPU, NULL, unfollowed, 0},
    {"cuMemcpy*", CALL_USES_GPU, NULL, unfollowed, 0},
    {"cuMemset*", CALL_USES_GPU, NULL, unfollowed, 0},
    {0},
};
