#include "cupti/graph_run.h"
#include "cupti/budget.h"
#include "cupti/deferred.h"
#include "cupti/graph_memory.h"
#include "cupti/launches.h"
#include "cupti/order.h"
#include "cupti/serve.h"

// A loop may be waiting for something that the host does once the launch has returned. So after this many turns, and
// this many deadlines, the rest of it is left to the GPU. Under an overhead budget that can be sooner.
enum { LEAST_TURNS = 1024, LOOP_DEADLINES = 5, LEAST_TURNS_ON_A_BUDGET = 8, MILLION = 1000000 };

// One launch.
struct run {
    struct graph_plan *plan;
    const struct call *call;
    CUcontext context;
    const struct aids *aids; // NULL for a graph with neither memory nor conditional nodes
    uint64_t start, turns, number;
    enum problem impatience; // why conditional nodes are no longer waited for
};

void graph_plan_make(struct graph_plan *plan, CUgraph graph)
{
    plan->copy = conditions_of_graph(graph, &plan->wrapping.conditions) ? graph_copy_make(graph, NULL) : NULL;
    if (plan->copy && !lease_survey(&plan->lease, plan->copy))
        graph_plan_release(plan, true, true);
}

void graph_plan_release(struct graph_plan *plan, bool in_driver, bool idle)
{
    graph_copy_free(plan->copy, in_driver);
    wrapping_release(&plan->wrapping, in_driver && idle);
    *plan = (struct graph_plan){.outlasted = plan->outlasted};
}

// In a graph, pageable memory is read and written when the node runs; outside, when the call is made.
static bool is_in_place(CUmemorytype type, const void *host, CUdeviceptr device)
{
    return type != CU_MEMORYTYPE_ARRAY && find_allocation(type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device).size;
}

// Whether a stream has a call that does exactly what the node does.
static bool is_a_call(const struct graph_node *node, CUcontext context)
{
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    const CUDA_MEMCPY3D *copy = &node->copy;
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return driver.cuGraphKernelNodeGetParams(node->own, &kernel) == CUDA_SUCCESS &&
               (!kernel.ctx || kernel.ctx == context);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return is_in_place(copy->srcMemoryType, copy->srcHost, copy->srcDevice) &&
               is_in_place(copy->dstMemoryType, copy->dstHost, copy->dstDevice);
    case CU_GRAPH_NODE_TYPE_MEMSET: return node->fill.height == 1;
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE: return true;
    default: return false;
    }
}

// Any other node runs as a graph of its own.
static bool isolate(const struct graph_copy *copy, struct graph_node *node)
{
    CUgraph alone;
    if (node->alone || !node->own || (!copy->cloned && node->attribute_count) ||
        driver.cuGraphClone(&alone, copy->own) != CUDA_SUCCESS)
        return node->alone;
    bool isolated = true;
    for (size_t i = copy->count; isolated && i--;) {
        CUgraphNode other;
        isolated = copy->order[i] == node || !copy->order[i]->own ||
                   (driver.cuGraphNodeFindInClone(&other, copy->order[i]->own, alone) == CUDA_SUCCESS &&
                    driver.cuGraphDestroyNode(other) == CUDA_SUCCESS);
    }
    if (isolated && driver.cuGraphInstantiateWithFlags(&node->alone, alone, 0) != CUDA_SUCCESS)
        node->alone = NULL;
    driver.cuGraphDestroy(alone);
    return node->alone;
}

static bool have_event(CUevent *event)
{
    return *event || driver.cuEventCreate(event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS;
}

static bool prepare_nodes(struct graph_copy *copy, CUcontext context)
{
    bool ready = copy->lane_count <= 1 || have_event(&copy->meeting);
    for (unsigned lane = 1; ready && lane < copy->lane_count; lane++)
        ready =
            copy->streams[lane] || driver.cuStreamCreate(&copy->streams[lane], CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS;
    for (struct graph_node *node = copy->nodes; ready && node < copy->nodes + copy->count; node++) {
        ready = (!node->awaited || have_event(&node->done)) &&
                (node->type == CU_GRAPH_NODE_TYPE_GRAPH || node->boxed || node->alone || is_a_call(node, context) ||
                 isolate(copy, node));
        for (unsigned body = 0; ready && body < node->body_count; body++)
            ready = prepare_nodes(node->bodies[body], context);
    }
    return ready;
}

// Makes all that the run needs, so that nothing can stop it halfway.
static enum problem prepare(struct run *run, CUstream stream)
{
    struct graph_plan *plan = run->plan;
    bool conditional = plan->wrapping.conditions.count, leases = plan->lease.allocations || plan->lease.foreign_frees;
    if (conditional || leases) {
        run->aids = aids_get(run->context, conditional ? AID_CONDITIONS : AID_BOX);
        if (!run->aids || (plan->lease.needs_launch && !plan->has_originals) ||
            (leases && !lease_prepare(&plan->lease, plan->copy, run->aids)) ||
            (conditional && !wrapping_prepare(&plan->wrapping, plan->copy, run->aids, run->context)))
            return PROBLEM_GRAPH;
        if (!office_await_stream(run->aids->office, stream, 0, NULL))
            return PROBLEM_BUSY;
    }
    return prepare_nodes(plan->copy, run->context) && wrapping_assign(&plan->wrapping, stream) ? PROBLEM_NONE
                                                                                               : PROBLEM_GRAPH;
}

struct kernel_launch {
    CUlaunchConfig config;
    CUfunction function;
    void **arguments, **extra;
    CUcontext context;
};

static struct kernel_launch launch_of(struct graph_node *node, CUstream stream)
{
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    driver.cuGraphKernelNodeGetParams(node->own, &kernel);
    // Only the library's handle leads to the kernel's code.
    return (struct kernel_launch){{kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ, kernel.blockDimX,
                                   kernel.blockDimY, kernel.blockDimZ, kernel.sharedMemBytes, stream, node->attributes,
                                   node->attribute_count},
                                  kernel.kern ? (CUfunction)kernel.kern : kernel.func,
                                  kernel.kernelParams,
                                  kernel.kernelParams ? NULL : kernel.extra,
                                  kernel.ctx};
}

static CUresult make_call(struct graph_node *node, CUstream stream)
{
    const CUDA_MEMSET_NODE_PARAMS *fill = &node->fill;
    struct kernel_launch launch;
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        launch = launch_of(node, stream);
        return driver.cuLaunchKernelEx(&launch.config, launch.function, launch.arguments, launch.extra);
    case CU_GRAPH_NODE_TYPE_MEMCPY: return driver.cuMemcpy3DAsync(&node->copy, stream);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return fill->elementSize == sizeof(uint8_t)
                   ? driver.cuMemsetD8Async(fill->dst, (uint8_t)fill->value, fill->width, stream)
               : fill->elementSize == sizeof(uint16_t)
                   ? driver.cuMemsetD16Async(fill->dst, (uint16_t)fill->value, fill->width, stream)
                   : driver.cuMemsetD32Async(fill->dst, fill->value, fill->width, stream);
    case CU_GRAPH_NODE_TYPE_MEM_FREE: return driver.cuMemFreeAsync(node->allocation.base, stream);
    default: return CUDA_SUCCESS;
    }
}

// A kernel is watched around its private graph, unless its scout would have to run in another context.
static CUresult run_alone(const struct run *run, struct graph_node *node, CUstream stream)
{
    static struct queued_work other_work;
    if (node->type != CU_GRAPH_NODE_TYPE_KERNEL) {
        order_note_unseen();
        patience_queue(&other_work, stream, node->type <= CU_GRAPH_NODE_TYPE_MEMSET);
        return driver.cuGraphLaunch(node->alone, stream);
    }
    struct kernel_launch launch = launch_of(node, stream);
    struct attempt attempt = launch_attempt(&launch.config, launch.function, launch.arguments, launch.extra);
    if (launch.context && launch.context != run->context &&
        context_whole(launch.context) != context_whole(run->context))
        attempt.shape.obstacle = PROBLEM_GRAPH;
    launch_begin(run->call, &attempt);
    CUresult result = driver.cuGraphLaunch(node->alone, stream);
    launch_end(run->call, result == CUDA_SUCCESS);
    return result;
}

static CUresult run_boxed(const struct run *run, const struct graph_node *node, CUstream stream)
{
    const CUDA_MEMSET_NODE_PARAMS *fill = &node->fill;
    if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY) {
        transfers_report_copy(run->call, &node->copy);
        return box_launch(run->aids, box_of_copy(&node->copy), stream);
    }
    transfers_report(run->call, (struct transfer){.kind = TRANSFER_FILL,
                                                  .destination = fill->dst,
                                                  .size = fill->width * fill->elementSize,
                                                  .rows = fill->height,
                                                  .destination_pitch = fill->pitch});
    return box_launch(run->aids, box_of_fill(fill), stream);
}

static CUresult run_memory_node(const struct run *run, const struct graph_node *node)
{
    bool allocates = node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
    if (allocates)
        graph_memory_add(node->allocation);
    struct allocation allocation = allocates ? node->allocation : graph_memory_remove(node->allocation.base);
    transfers_report(run->call, (struct transfer){.kind = allocates ? TRANSFER_ALLOCATE : TRANSFER_FREE,
                                                  .destination = allocation.base,
                                                  .size = allocation.size,
                                                  .rows = 1});
    return CUDA_SUCCESS;
}

static enum problem impatience_of(struct run *run)
{
    if (run->turns >= LEAST_TURNS_ON_A_BUDGET && budget_is_spent())
        return PROBLEM_BUDGET;
    bool outlasts =
        run->turns >= LEAST_TURNS &&
        (run->plan->outlasted || (nanoseconds() - run->start) / MILLION / LOOP_DEADLINES >= watch_options->deadline);
    run->plan->outlasted |= outlasts;
    return !link_is_up() ? PROBLEM_GONE : outlasts ? PROBLEM_LONG_LOOP : PROBLEM_NONE;
}

static CUresult run_nodes(struct run *run, struct graph_copy *copy, CUstream stream);

// <cuda.h>, CUDA_CONDITIONAL_NODE_PARAMS.
static CUresult run_conditional(struct run *run, struct graph_node *node, CUstream stream)
{
    CUdeviceptr word = wrapping_value(&run->plan->wrapping, node->conditional.handle);
    for (uint32_t value = 0; !run->impatience;) {
        deferred_settle();
        if (!run->aids || !office_await_stream(run->aids->office, stream, word, &value)) {
            run->impatience = PROBLEM_BUSY;
            break;
        }
        uint32_t body = (int)node->conditional.type == CONDITIONAL_SWITCH ? value : !value;
        if (body >= node->body_count)
            return CUDA_SUCCESS;
        CUresult result = run_nodes(run, node->bodies[body], stream);
        if (result != CUDA_SUCCESS || node->conditional.type != CU_GRAPH_COND_TYPE_WHILE)
            return result;
        run->turns++;
        run->impatience = run->impatience ? run->impatience : impatience_of(run);
    }
    for (unsigned body = 0; body < node->body_count && link_is_up(); body++)
        graph_count(node->bodies[body], run->call, run->impatience);
    return run_alone(run, node, stream);
}

static CUresult run_node(struct run *run, const struct graph_copy *copy, struct graph_node *node, CUstream stream)
{
    deferred_settle();
    if (node->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return run_nodes(run, *node->bodies, stream);
    if (node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return run_conditional(run, node, stream);
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
        (node->type == CU_GRAPH_NODE_TYPE_MEM_FREE && run->plan->lease.allocations))
        return run_memory_node(run, node);
    if (node->boxed)
        return run_boxed(run, node, stream);
    if (node->alone)
        return run_alone(run, node, stream);
    struct call outer = calls_stand_in_for_program();
    CUresult result = make_call(node, stream);
    calls_resume(&outer);
    return result != CUDA_SUCCESS && isolate(copy, node) ? run_alone(run, node, stream) : result;
}

static void follow(CUstream follower, CUstream leader, CUevent event)
{
    driver.cuEventRecord(event, leader);
    driver.cuStreamWaitEvent(follower, event, 0);
}

static CUresult run_nodes(struct run *run, struct graph_copy *copy, CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    copy->streams[0] = stream;
    for (unsigned lane = 1; lane < copy->lane_count; lane++)
        follow(copy->streams[lane], stream, copy->meeting);
    for (size_t position = 0; position < copy->count && result == CUDA_SUCCESS; position++) {
        struct graph_node *node = copy->order[position];
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i]->lane != node->lane)
                driver.cuStreamWaitEvent(copy->streams[node->lane], node->inputs[i]->done, 0);
        names_begin_node(node->names, run->number);
        if (!node->disabled)
            result = run_node(run, copy, node, copy->streams[node->lane]);
        names_end_node();
        if (node->awaited)
            driver.cuEventRecord(node->done, copy->streams[node->lane]);
    }
    for (unsigned lane = 1; lane < copy->lane_count; lane++)
        follow(stream, copy->streams[lane], copy->meeting);
    return result;
}

enum problem graph_run(struct graph_plan *plan, CUgraphExec executable, struct call *call, CUcontext context)
{
    static _Atomic uint64_t runs;
    struct run run = {plan, call, context, .start = nanoseconds(), .number = ++runs};
    CUstream stream = call_stream(call);
    enum problem problem = prepare(&run, stream);
    problem = problem ? problem : lease_begin(&plan->lease, plan->copy, run.aids, executable, stream);
    if (problem)
        return problem;
    order_begin_graph(stream);
    CUresult result = run_nodes(&run, plan->copy, stream);
    order_end_graph();
    lease_end(&plan->lease, run.aids, stream);
    call->failure = result;
    return PROBLEM_NONE;
}

struct tally {
    const struct call *call;
    enum problem reason;
};

static bool count_node(struct graph_node *node, void *state)
{
    const struct tally *tally = state;
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL && !node->disabled)
        launch_count(tally->call, launch_of(node, NULL).function, call_stream(tally->call), tally->reason);
    return true;
}

void graph_count(const struct graph_copy *copy, const struct call *call, enum problem reason)
{
    graph_copy_walk(copy, count_node, &(struct tally){call, reason});
}
