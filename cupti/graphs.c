// Keeps a copy of each executable graph up to date. A launch that is to be watched runs the copy's nodes, and the
// driver is handed an empty graph in place of the program's, which is never changed.
#include "cupti/budget.h"
#include "cupti/graph_run.h"
#include "cupti/launches.h"
#include "cupti/turn.h"
#include "interpose/host.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct executable {
    CUgraphExec handle;
    struct graph_copy *copy; // NULL when what it would run is not known
    bool toggled;            // nodes have been enabled or disabled
    bool watched;
    atomic_bool busy;
    // From its first launch on.
    CUcontext context;
    unsigned long long context_id;
    CUgraphExec empty;
    CUevent finished; // its latest launch
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *executables;
// A kernel can launch a graph only from inside one, and which kernels do is not known.
static atomic_bool device_launches;
static _Thread_local CUgraphExec trial_substitute;
static _Thread_local enum problem passed_over;

static int compare_executables(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t)((const struct executable *)first)->handle,
              b = (uintptr_t)((const struct executable *)second)->handle;
    return (a > b) - (a < b);
}

static struct executable *find(CUgraphExec handle)
{
    pthread_mutex_lock(&lock);
    struct executable **found = tfind(&(struct executable){.handle = handle}, &executables, compare_executables);
    struct executable *executable = found ? *found : NULL;
    pthread_mutex_unlock(&lock);
    return executable;
}

// Every call on an executable graph has it as its first parameter.
static struct executable *subject_of(const struct call *call)
{
    return find(*(const CUgraphExec *)call->parameters);
}

// The graph's user objects may own memory that the copy's nodes are still using.
static void await_nodes(const struct executable *executable)
{
    uint64_t deadline = deadline_from_now();
    while (executable->watched && !streams_are_capturing() &&
           driver.cuEventQuery(executable->finished) == CUDA_ERROR_NOT_READY && pause_until(deadline))
        continue;
}

static void forget(struct executable *executable)
{
    if (!executable)
        return;
    pthread_mutex_lock(&lock);
    tdelete(executable, &executables, compare_executables);
    pthread_mutex_unlock(&lock);
    bool in_driver =
        !executable->context || context_lives((struct context_identity){executable->context, executable->context_id});
    if (in_driver && executable->context) {
        await_nodes(executable);
        driver.cuGraphExecDestroy(executable->empty);
        driver.cuEventDestroy(executable->finished);
    }
    graph_copy_free(executable->copy, in_driver);
    free(executable);
}

static void instantiated(struct call *call)
{
    const cuGraphInstantiateWithFlags_params *made = call->parameters; // the others start alike
    cuuint64_t flags = 0;
    struct executable *executable = call->succeeded ? calloc(1, sizeof *executable) : NULL;
    if (call->succeeded) {
        forget(find(*made->phGraphExec));
        driver.cuGraphExecGetFlags(*made->phGraphExec, &flags);
    }
    device_launches = device_launches || flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
    if (!executable)
        return;
    executable->handle = *made->phGraphExec;
    pthread_mutex_lock(&lock);
    bool kept = tsearch(executable, &executables, compare_executables);
    pthread_mutex_unlock(&lock);
    if (kept)
        executable->copy = graph_copy_make(made->hGraph);
    else
        free(executable);
}

static void destroying(struct call *call)
{
    forget(subject_of(call));
}

static void lose(struct executable *executable)
{
    graph_copy_free(executable->copy, true);
    executable->copy = NULL;
}

static void updated(struct call *call)
{
    struct executable *executable = subject_of(call);
    if (!executable || !call->succeeded)
        return;
    await_nodes(executable);
    lose(executable);
    executable->copy = graph_copy_make(((const cuGraphExecUpdate_v2_params *)call->parameters)->hGraph);
    if (executable->copy && executable->toggled && !graph_copy_ask_enabled(executable->copy, executable->handle))
        lose(executable);
}

// The calls that change one node start with the graph, the node, and what it is to become.
struct change {
    CUgraphExec executable;
    CUgraphNode node;
    void *to;
};

static bool set_child(struct graph_node *node, CUgraph child)
{
    graph_copy_free(node->child, true);
    node->child = graph_copy_make(child);
    return node->child;
}

static bool apply(const char *name, struct graph_node *node, void *to)
{
    CUDA_KERNEL_NODE_PARAMS widened = {0};
    if (strcmp(name, "cuGraphExecKernelNodeSetParams") == 0)
        return driver.cuGraphKernelNodeSetParams(node->own, memcpy(&widened, to, sizeof(CUDA_KERNEL_NODE_PARAMS_v1))) ==
               CUDA_SUCCESS;
    if (strcmp(name, "cuGraphExecKernelNodeSetParams_v2") == 0)
        return driver.cuGraphKernelNodeSetParams(node->own, to) == CUDA_SUCCESS;
    if (strcmp(name, "cuGraphExecMemcpyNodeSetParams") == 0)
        return driver.cuGraphMemcpyNodeSetParams(node->own, to) == CUDA_SUCCESS;
    if (strcmp(name, "cuGraphExecMemsetNodeSetParams") == 0)
        return driver.cuGraphMemsetNodeSetParams(node->own, to) == CUDA_SUCCESS;
    if (strcmp(name, "cuGraphExecHostNodeSetParams") == 0)
        return driver.cuGraphHostNodeSetParams(node->own, to) == CUDA_SUCCESS;
    if (strcmp(name, "cuGraphExecEventRecordNodeSetEvent") == 0)
        return driver.cuGraphEventRecordNodeSetEvent(node->own, to) == CUDA_SUCCESS;
    if (strcmp(name, "cuGraphExecEventWaitNodeSetEvent") == 0)
        return driver.cuGraphEventWaitNodeSetEvent(node->own, to) == CUDA_SUCCESS;
    if (strcmp(name, "cuGraphExecChildGraphNodeSetParams") == 0)
        return set_child(node, to);
    if (strcmp(name, "cuGraphExecNodeSetParams") == 0)
        return node->child ? set_child(node, ((CUgraphNodeParams *)to)->graph.graph)
                           : driver.cuGraphNodeSetParams(node->own, to) == CUDA_SUCCESS;
    return false;
}

// A change that cannot be made to the copy, as by a call of a later driver, leaves the graph unchecked.
static void changed(struct call *call)
{
    const struct change *change = call->parameters;
    struct executable *executable = call->succeeded ? subject_of(call) : NULL;
    if (!executable || !executable->copy)
        return;
    struct graph_node *node = graph_copy_find(executable->copy, change->node);
    if (node && node->alone) {
        driver.cuGraphExecDestroy(node->alone);
        node->alone = NULL;
    }
    if (!node || !apply(call->name, node, change->to))
        lose(executable);
}

static void toggled(struct call *call)
{
    const cuGraphNodeSetEnabled_params *toggle = call->parameters;
    struct executable *executable = call->succeeded ? subject_of(call) : NULL;
    if (!executable)
        return;
    struct graph_node *node = executable->copy ? graph_copy_find(executable->copy, toggle->hNode) : NULL;
    executable->toggled = true;
    if (node)
        node->disabled = !toggle->isEnabled;
    else
        lose(executable);
}

static bool settle_in(struct executable *executable, CUcontext context)
{
    CUgraph nothing;
    if (executable->context || driver.cuGraphCreate(&nothing, 0) != CUDA_SUCCESS)
        return executable->context == context;
    if (driver.cuGraphInstantiateWithFlags(&executable->empty, nothing, 0) == CUDA_SUCCESS &&
        driver.cuEventCreate(&executable->finished, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS &&
        driver.cuCtxGetId(context, &executable->context_id) == CUDA_SUCCESS)
        executable->context = context;
    driver.cuGraphDestroy(nothing);
    return executable->context;
}

// CUPTI does not promise that the driver heeds a changed parameter, so that is tried once: on a launch of no graph.
static bool can_substitute(CUgraphExec empty, CUstream stream)
{
    static _Atomic CUresult outcome = CUDA_ERROR_NOT_READY;
    if (outcome == CUDA_ERROR_NOT_READY) {
        trial_substitute = empty;
        struct call outer = calls_stand_in_for_program();
        outcome = driver.cuGraphLaunch(NULL, stream);
        calls_resume(&outer);
        trial_substitute = NULL;
    }
    return outcome == CUDA_SUCCESS;
}

static enum problem run_nodes(struct executable *executable, struct call *call, CUcontext context)
{
    CUstream stream = call_stream(call);
    if (!settle_in(executable, context))
        return PROBLEM_GRAPH;
    // Launches of one graph follow each other, whatever their streams.
    driver.cuStreamWaitEvent(stream, executable->finished, 0);
    enum problem left_out = budget_open_tab(executable->watched);
    if (left_out)
        return left_out;
    bool ready = can_substitute(executable->empty, stream) && graph_prepare(executable->copy, context);
    if (ready) {
        call->failure = graph_run(executable->copy, context, stream);
        ((cuGraphLaunch_params *)call->parameters)->hGraph = executable->empty;
        driver.cuEventRecord(executable->finished, stream);
        executable->watched = true;
    }
    budget_close_tab();
    return ready ? PROBLEM_NONE : PROBLEM_GRAPH;
}

static void launching(struct call *call)
{
    CUcontext context = NULL;
    struct executable *executable = subject_of(call);
    if (trial_substitute)
        ((cuGraphLaunch_params *)call->parameters)->hGraph = trial_substitute;
    passed_over = trial_substitute ? PROBLEM_NONE : streams_are_capturing() ? PROBLEM_CAPTURING : PROBLEM_GRAPH;
    if (passed_over != PROBLEM_GRAPH || !executable || !executable->copy || device_launches ||
        driver.cuStreamGetCtx(call_stream(call), &context) != CUDA_SUCCESS || atomic_exchange(&executable->busy, true))
        return;
    bool pushed = context_enter(context);
    passed_over = run_nodes(executable, call, context);
    context_leave(pushed);
    executable->busy = false;
}

static void launched(struct call *call)
{
    CUstream stream = call_stream(call);
    // A captured launch only adds a node to another graph.
    if (!passed_over || !call->succeeded || stream_is_capturing(stream))
        return;
    const struct executable *executable = subject_of(call);
    if (executable && executable->context)
        driver.cuEventRecord(executable->finished, stream);
    if (executable && executable->copy)
        graph_count(executable->copy, call, passed_over);
    else
        launch_count(call, NULL, stream, passed_over);
}

const struct handler graph_handlers[] = {
    {"cuGraphInstantiate*", CALL_USES_GPU, NULL, instantiated, 0},
    {"cuGraphExecDestroy", CALL_USES_GPU, destroying, NULL, 0},
    {"cuGraphExecUpdate*", CALL_USES_GPU, NULL, updated, 0},
    {"cuGraphExec*Set*", 0, NULL, changed, 0},
    {"cuGraphNodeSetEnabled", 0, NULL, toggled, 0},
    {"cuGraphLaunch", CALL_USES_GPU, launching, launched, STREAM_OF(cuGraphLaunch)},
    {0},
};
