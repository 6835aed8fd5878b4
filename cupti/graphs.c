// Keeps a copy of each executable graph up to date. A launch that is to be watched runs the copy's nodes, and the
// driver is handed an empty graph in place of the program's.
#include "cupti/budget.h"
#include "cupti/graph_changes.h"
#include "cupti/graph_pointers.h"
#include "cupti/graph_run.h"
#include "cupti/launches.h"
#include "cupti/order.h"
#include "cupti/turn.h"
#include "interpose/host.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

struct executable {
    CUgraphExec handle;
    struct graph_plan plan;
    bool toggled; // nodes have been enabled or disabled
    bool watched;
    atomic_bool busy;
    // The few that other graphs' calls have to find.
    struct executable *next_listed;
    CUgraph source;      // that it was made from, while its plan needs that; else NULL
    bool source_is_ours; // the program has destroyed it, as far as it knows
    bool for_device;     // kernels may launch it
    bool knows_pointers;
    struct graph_pointers pointers;
    // From its first launch on.
    struct context_identity owner;
    CUgraphExec empty;
    CUevent finished; // its latest launch
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *executables;
static struct executable *listed;
// A kernel can launch a graph only from inside one, and which kernels do is not known.
static atomic_bool device_launches;
static _Thread_local void *trial_substitute;
static _Thread_local enum problem passed_over;
static _Thread_local bool watched_whole;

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

// The graph's user objects may own memory that the copy's nodes are still using. Returns whether those have ended.
static bool await_nodes(const struct executable *executable)
{
    uint64_t deadline = deadline_from_now();
    bool ended = !executable->watched;
    while (!ended && !streams_are_capturing()) {
        ended = driver.cuEventQuery(executable->finished) != CUDA_ERROR_NOT_READY;
        if (!ended && !pause_until(deadline))
            break;
    }
    return ended;
}

static void forget(struct executable *executable)
{
    if (!executable)
        return;
    pthread_mutex_lock(&lock);
    tdelete(executable, &executables, compare_executables);
    struct executable **link = &listed;
    while (*link && *link != executable)
        link = &(*link)->next_listed;
    if (*link)
        *link = executable->next_listed;
    pthread_mutex_unlock(&lock);
    bool launched = executable->owner.context, in_driver = !launched || context_lives(executable->owner);
    graph_plan_release(&executable->plan, in_driver, in_driver && await_nodes(executable));
    if (in_driver && launched) {
        driver.cuGraphExecDestroy(executable->empty);
        driver.cuEventDestroy(executable->finished);
    }
    if (in_driver && executable->source_is_ours)
        driver.cuGraphDestroy(executable->source);
    free(executable);
}

static void note_pointers(struct executable *executable)
{
    struct graph_pointers pointers;
    graph_pointers_find(&pointers, executable->plan.copy);
    pthread_mutex_lock(&lock);
    executable->pointers = pointers;
    executable->knows_pointers = true;
    pthread_mutex_unlock(&lock);
}

static void note_change(struct executable *executable)
{
    executable->knows_pointers = false;
    if (executable->for_device)
        note_pointers(executable);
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
    executable->for_device = flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
    graph_plan_make(&executable->plan, made->hGraph);
    executable->plan.has_originals = executable->plan.lease.needs_launch;
    executable->source = executable->plan.lease.needs_launch ? made->hGraph : NULL;
    note_change(executable);
    pthread_mutex_lock(&lock);
    bool kept = tsearch(executable, &executables, compare_executables);
    if (kept && (executable->source || executable->for_device)) {
        executable->next_listed = listed;
        listed = executable;
    }
    pthread_mutex_unlock(&lock);
    if (!kept)
        forget(executable);
}

static bool may_allocate(const struct executable *executable)
{
    return !executable || !executable->plan.copy || executable->plan.lease.allocations;
}

static void uploading(struct call *call)
{
    if (may_allocate(subject_of(call)))
        lease_outwait(&(CUstream){call_stream(call)});
}

static void trimming(struct call *call)
{
    (void)call;
    lease_outwait(NULL);
}

static void destroying(struct call *call)
{
    struct executable *executable = subject_of(call);
    order_forget_event((CUevent)executable);
    if (executable && executable->watched && may_allocate(executable))
        lease_outwait(NULL);
    forget(executable);
}

// CUPTI does not promise that the driver heeds a changed parameter, so that is tried once for each call: on no graph.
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

static bool can_substitute_in_destroy(void)
{
    static _Atomic CUresult outcome = CUDA_ERROR_NOT_READY;
    CUgraph empty;
    if (outcome == CUDA_ERROR_NOT_READY && driver.cuGraphCreate(&empty, 0) == CUDA_SUCCESS) {
        trial_substitute = empty;
        struct call outer = calls_stand_in_for_program();
        outcome = driver.cuGraphDestroy(NULL);
        calls_resume(&outer);
        trial_substitute = NULL;
    }
    return outcome == CUDA_SUCCESS;
}

// A node is disabled by its original, so a graph whose lease needs a launch lasts as long as its executable graph.
static void destroying_graph(struct call *call)
{
    cuGraphDestroy_params *destroy = (cuGraphDestroy_params *)call->parameters;
    CUgraph graph = destroy->hGraph, empty;
    if (trial_substitute)
        destroy->hGraph = trial_substitute;
    if (!graph)
        return;
    conditions_forget(graph);
    pthread_mutex_lock(&lock);
    struct executable *executable = listed;
    while (executable && executable->source != graph)
        executable = executable->next_listed;
    pthread_mutex_unlock(&lock);
    bool keeps = executable && can_substitute_in_destroy() && driver.cuGraphCreate(&empty, 0) == CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    for (executable = executable ? listed : NULL; executable; executable = executable->next_listed) {
        if (executable->source != graph)
            continue;
        destroy->hGraph = keeps ? empty : graph;
        executable->source_is_ours = keeps;
        executable->source = keeps ? graph : NULL;
        executable->plan.has_originals &= keeps;
    }
    pthread_mutex_unlock(&lock);
}

static void lose(struct executable *executable)
{
    graph_plan_release(&executable->plan, true, !executable->watched);
}

static void updated(struct call *call)
{
    struct executable *executable = subject_of(call);
    if (!executable || !call->succeeded)
        return;
    struct graph_plan *plan = &executable->plan;
    graph_plan_release(plan, true, await_nodes(executable));
    graph_plan_make(plan, ((const cuGraphExecUpdate_v2_params *)call->parameters)->hGraph);
    if (plan->lease.allocations ||
        (plan->copy && executable->toggled && !graph_copy_ask_enabled(plan->copy, executable->handle)))
        lose(executable);
    note_change(executable);
}

// The calls that change one node start with the graph, the node, and what it is to become.
struct change {
    CUgraphExec executable;
    CUgraphNode node;
    void *to;
};

// A change that cannot be made to the copy leaves the graph unchecked.
static void changed(struct call *call)
{
    const struct change *change = call->parameters;
    struct executable *executable = call->succeeded ? subject_of(call) : NULL;
    struct graph_plan *plan = executable ? &executable->plan : NULL;
    if (!plan || !plan->copy)
        return;
    struct graph_node *node = graph_copy_find(plan->copy, change->node);
    if (!node || !graph_node_change(node, call->name, change->to) ||
        (node->body_count && !lease_survey(&plan->lease, plan->copy)))
        lose(executable);
    else
        plan->has_originals &= !node->body_count;
    note_change(executable);
}

static void toggled(struct call *call)
{
    const cuGraphNodeSetEnabled_params *toggle = call->parameters;
    struct executable *executable = call->succeeded ? subject_of(call) : NULL;
    if (!executable)
        return;
    struct graph_node *node = executable->plan.copy ? graph_copy_find(executable->plan.copy, toggle->hNode) : NULL;
    executable->toggled = true;
    if (!node) {
        lose(executable);
    } else if (node->disabled != !toggle->isEnabled) {
        node->disabled = !toggle->isEnabled;
        graph_node_changed(node);
    }
}

static bool settle_in(struct executable *executable, CUcontext context)
{
    CUgraph nothing;
    if (executable->owner.context || driver.cuGraphCreate(&nothing, 0) != CUDA_SUCCESS)
        return executable->owner.context == context;
    if (driver.cuGraphInstantiateWithFlags(&executable->empty, nothing, 0) == CUDA_SUCCESS &&
        driver.cuEventCreate(&executable->finished, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS &&
        driver.cuCtxGetId(context, &executable->owner.id) == CUDA_SUCCESS)
        executable->owner.context = context;
    driver.cuGraphDestroy(nothing);
    return executable->owner.context;
}

static enum problem run_nodes(struct executable *executable, struct call *call, CUcontext context)
{
    CUstream stream = call_stream(call);
    if (!settle_in(executable, context))
        return PROBLEM_GRAPH;
    // Launches of one graph follow each other, whatever their streams.
    driver.cuStreamWaitEvent(stream, executable->finished, 0);
    enum problem problem = budget_open_tab(executable->watched);
    if (problem)
        return problem;
    problem = can_substitute(executable->empty, stream)
                  ? graph_run(&executable->plan, executable->handle, call, context)
                  : PROBLEM_GRAPH;
    if (!problem) {
        ((cuGraphLaunch_params *)call->parameters)->hGraph = executable->empty;
        driver.cuEventRecord(executable->finished, stream);
        executable->watched = true;
    }
    budget_close_tab();
    return problem;
}

// As one launch, whose arguments are the pointers of the graph and of all that it could launch.
static void watch_whole(struct executable *executable, const struct call *call)
{
    if (!executable->knows_pointers)
        note_pointers(executable);
    pthread_mutex_lock(&lock);
    struct graph_pointers pointers = executable->pointers;
    for (const struct executable *other = listed; other; other = other->next_listed)
        graph_pointers_add(&pointers, other->pointers.words, other->for_device ? other->pointers.count : 0);
    pthread_mutex_unlock(&lock);
    size_t size = pointers.count * sizeof *pointers.words;
    void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, pointers.words, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                      CU_LAUNCH_PARAM_END};
    launch_begin(call, &(struct attempt){NULL,
                                         call_stream(call),
                                         NULL,
                                         packed,
                                         {.grid = {1, 1, 1}, .block = {1, 1, 1}},
                                         .afar = PROBLEM_DEVICE_LAUNCH});
}

static void launching(struct call *call)
{
    CUcontext context = NULL;
    struct executable *executable = subject_of(call);
    if (trial_substitute)
        ((cuGraphLaunch_params *)call->parameters)->hGraph = trial_substitute;
    else if (may_allocate(executable))
        lease_outwait(&(CUstream){call_stream(call)});
    passed_over = trial_substitute ? PROBLEM_NONE : streams_are_capturing() ? PROBLEM_CAPTURING : PROBLEM_GRAPH;
    watched_whole = passed_over == PROBLEM_GRAPH && executable && (!executable->plan.copy || device_launches);
    if (watched_whole && device_launches)
        watch_whole(executable, call);
    else if (watched_whole)
        launch_begin(call, &(struct attempt){NULL, call_stream(call), .shape.obstacle = PROBLEM_GRAPH});
    if (passed_over != PROBLEM_GRAPH || !executable || watched_whole ||
        driver.cuStreamGetCtx(call_stream(call), &context) != CUDA_SUCCESS || atomic_exchange(&executable->busy, true))
        return;
    bool pushed = context_enter(context);
    // Its launches follow each other, as if it were an event.
    order_follow((CUevent)executable, &(CUstream){call_stream(call)});
    passed_over = run_nodes(executable, call, context);
    order_record((CUevent)executable, call_stream(call));
    context_leave(pushed);
    executable->busy = false;
}

static void order_unseen_graph(const struct executable *executable, CUstream stream)
{
    if (!executable || !executable->plan.copy)
        order_lose();
    order_follow((CUevent)executable, &stream);
    order_enqueue(stream);
    order_note_unseen();
    order_record((CUevent)executable, stream);
}

static void launched(struct call *call)
{
    CUstream stream = call_stream(call);
    const struct executable *executable = subject_of(call);
    if (watched_whole)
        launch_end(call, call->succeeded);
    if (passed_over && !stream_is_capturing(stream))
        order_unseen_graph(executable, stream);
    // A captured launch only adds a node to another graph.
    if (watched_whole || !passed_over || !call->succeeded || stream_is_capturing(stream))
        return;
    if (executable && executable->owner.context)
        driver.cuEventRecord(executable->finished, stream);
    if (executable && executable->plan.copy)
        graph_count(executable->plan.copy, call, passed_over);
    else
        launch_count(call, NULL, stream, passed_over);
}

static void added_kernel(struct call *call)
{
    if (call->succeeded)
        graph_name_added_kernel(*((const cuGraphAddKernelNode_v2_params *)call->parameters)->phGraphNode);
}

const struct handler graph_handlers[] = {
    {"cuGraphAddKernelNode_v2", 0, NULL, added_kernel, 0},
    {"cuGraphInstantiate*", CALL_USES_GPU | CALL_TAKES_MEMORY, NULL, instantiated, 0},
    {"cuGraphExecDestroy", CALL_USES_GPU, destroying, NULL, 0},
    {"cuGraphDestroy", CALL_USES_GPU, destroying_graph, NULL, 0},
    {"cuGraphExecUpdate*", CALL_USES_GPU | CALL_TAKES_MEMORY, NULL, updated, 0},
    {"cuGraphExec*Set*", 0, NULL, changed, 0},
    {"cuGraphNodeSetEnabled", 0, NULL, toggled, 0},
    {"cuGraphLaunch", CALL_USES_GPU | CALL_TAKES_MEMORY, launching, launched, STREAM_OF(cuGraphLaunch)},
    {"cuGraphUpload", CALL_USES_GPU | CALL_TAKES_MEMORY, uploading, NULL, STREAM_OF(cuGraphUpload)},
    {"cuDeviceGraphMemTrim", CALL_USES_GPU | CALL_TAKES_MEMORY, trimming, NULL, 0},
    {0},
};
