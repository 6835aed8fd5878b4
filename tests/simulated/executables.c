// The driver's calls that make, change and launch executable graphs.
#include "tests/simulated/callbacks.h"
#include "tests/simulated/device.h"
#include "tests/simulated/graphs.h"
#include "tests/simulated/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// Launches of one graph share its nodes' marks.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(struct point) memory_users; // the ends of the launches that allocate

static CUresult instantiate(CUgraphExec *handle, const struct graph *graph, unsigned long long flags)
{
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    struct graph *executable = graph_clone(HANDLE_EXECUTABLE, graph);
    size_t size = (graph->handles.count + 1) * sizeof *executable->conditions;
    executable->flags = flags;
    if (graph->handles.count)
        executable->conditions = memset((void *)memory_allocate(size, MEMORY_VARIABLE), 0, size);
    *handle = executable->handle;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    REPORTED(cuGraphInstantiateWithFlags, instantiate(executable, handle_object(graph, HANDLE_GRAPH), flags),
             executable, graph, flags);
}

CUresult cuGraphExecGetFlags(CUgraphExec executable, cuuint64_t *flags)
{
    const struct graph *graph = handle_object(executable, HANDLE_EXECUTABLE);
    *flags = graph ? graph->flags : 0;
    return graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static bool is_ready(const struct node *node)
{
    LIST_EACH(input, node->inputs)
        if (!(*input)->submitted)
            return false;
    return !node->submitted;
}

// NULL once all have been submitted.
static struct node *next_node(const struct graph *graph)
{
    LIST_EACH(node, graph->nodes)
        if (is_ready(*node))
            return *node;
    return NULL;
}

static bool follows(const struct node *node, const struct node *earlier)
{
    LIST_EACH(input, node->inputs)
        if (*input == earlier)
            return true;
    return false;
}

// A node continues the stream of an input that nothing has followed yet, or else starts a branch.
static CUstream choose_stream(struct graph *graph, const struct node *node, CUstream launching, size_t *used)
{
    LIST_EACH(input, node->inputs) {
        bool is_last = true;
        LIST_EACH(other, graph->nodes)
            is_last &= !((*other)->submitted && (*other)->stream == (*input)->stream && follows(*other, *input));
        if (is_last)
            return (*input)->stream;
    }
    size_t branch = (*used)++;
    if (branch > graph->branches.count)
        LIST_ADD(graph->branches, stream_open(CU_STREAM_NON_BLOCKING));
    return branch ? graph->branches.items[branch - 1] : launching;
}

static CUresult submit_graph(struct graph *graph, CUstream stream, uint32_t *conditions);

// A conditional node in a queue, with its bodies as they were at the launch.
struct choice {
    struct work work;
    uint32_t *conditions;
    LIST(struct graph *) bodies;
};

// In its stream's thread.
static void choose(void *argument)
{
    struct choice *choice = argument;
    CUgraphConditionalNodeType type = choice->work.conditional.type;
    cuCtxSetCurrent(context_primary());
    CUstream stream = stream_open(CU_STREAM_NON_BLOCKING);
    for (bool again = true; again && !context_fault(); again = again && type == CU_GRAPH_COND_TYPE_WHILE) {
        uint32_t value = choice->conditions[choice->work.conditional.handle];
        uint32_t body = type > CU_GRAPH_COND_TYPE_WHILE ? value : !value;
        again = body < choice->bodies.count && !submit_graph(choice->bodies.items[body], stream, choice->conditions);
        stream_await(stream_end(stream));
    }
    stream_close(stream);
    LIST_EACH(body, choice->bodies)
        graph_free(*body);
    free((void *)choice->bodies.items);
    free(choice);
}

static CUresult submit_node(const struct node *node, uint32_t *conditions)
{
    if (node->work.kind == WORK_CONDITIONAL) {
        struct choice *choice = allocate(1, sizeof *choice);
        *choice = (struct choice){node->work, .conditions = conditions};
        LIST_EACH(body, node->bodies)
            LIST_ADD(choice->bodies, graph_clone(HANDLE_GRAPH, *body));
        return stream_submit(node->stream, (struct work){WORK_HOST, .host = {choose, choice}});
    }
    if (node->bodies.count)
        return submit_graph(node->bodies.items[0], node->stream, conditions);
    struct work work = work_clone(&node->work);
    if (work.kind == WORK_KERNEL)
        work.kernel.conditions = conditions;
    return stream_submit(node->stream, work);
}

// A capturing stream gets the nodes one after another.
static CUresult submit_graph(struct graph *graph, CUstream stream, uint32_t *conditions)
{
    bool captured = stream_is_capturing(stream);
    size_t used = 0;
    CUresult result = captured ? CUDA_SUCCESS : stream_follow(stream, graph->end);
    struct point start = stream_end(stream);
    LIST_EACH(node, graph->nodes)
        (*node)->submitted = false;
    for (struct node *node; !result && (node = next_node(graph));) {
        node->stream = captured ? stream : choose_stream(graph, node, stream, &used);
        if (node->stream != stream)
            result = stream_follow(node->stream, start);
        LIST_EACH(input, node->inputs)
            if ((*input)->stream != node->stream)
                result = result ?: stream_follow(node->stream, (*input)->end);
        if (!result && !node->disabled)
            result = submit_node(node, conditions);
        node->end = stream_end(node->stream);
        node->submitted = true;
    }
    for (size_t branch = 1; !result && branch < used; branch++)
        result = stream_follow(stream, stream_end(graph->branches.items[branch - 1]));
    if (!captured)
        graph->end = stream_end(stream);
    return result;
}

enum memory_step { MEMORY_CHECK, MEMORY_MAP, MEMORY_HAND_OVER };

// Returns false for an allocation that is still in use. Nodes are taken in the order in which they were made.
static bool visit_memory(const struct graph *graph, enum memory_step step)
{
    bool valid = true;
    LIST_EACH(node, graph->nodes) {
        const struct work *work = &(*node)->work;
        LIST_EACH(body, (*node)->bodies)
            valid &= visit_memory(*body, step);
        if (work->kind != WORK_ALLOCATE && work->kind != WORK_FREE)
            continue;
        bool allocates = work->kind == WORK_ALLOCATE, in_use = memory_find(work->allocation.address).size;
        valid &= !allocates || !in_use;
        if (step == MEMORY_HAND_OVER || (step == MEMORY_MAP && allocates && !in_use))
            memory_set_kind(work->allocation.address,
                            allocates && step == MEMORY_HAND_OVER ? MEMORY_DEVICE : MEMORY_OF_GRAPH);
    }
    return valid;
}

static CUresult upload(const struct graph *graph)
{
    if (graph)
        visit_memory(graph, MEMORY_MAP);
    return graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream)
{
    REPORTED(cuGraphUpload, upload(handle_object(executable, HANDLE_EXECUTABLE)), executable, stream);
}

static CUresult assign_defaults(const struct graph *graph, CUstream stream)
{
    CUresult result = graph->handles.count ? stream_follow(stream, graph->end) : CUDA_SUCCESS;
    for (size_t i = 0; !result && i < graph->handles.count; i++) {
        CUDA_MEMSET_NODE_PARAMS fill = {
            (uintptr_t)&graph->conditions[i + 1], 0, graph->handles.items[i].value, sizeof(uint32_t), 1, 1};
        if (graph->handles.items[i].assigned)
            result = stream_submit(stream, (struct work){WORK_FILL, .fill = fill});
    }
    return result;
}

static CUresult launch_graph(struct graph *graph, CUstream stream)
{
    if (!graph ||
        !(graph->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH || visit_memory(graph, MEMORY_CHECK)))
        return CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&lock);
    visit_memory(graph, MEMORY_HAND_OVER);
    CUresult result = assign_defaults(graph, stream) ?: submit_graph(graph, stream, graph->conditions);
    if (graph_has(graph, WORK_ALLOCATE))
        LIST_ADD(memory_users, graph->end);
    pthread_mutex_unlock(&lock);
    return result;
}

// What a graph's launch uses must stay, so this waits for those. It knows nothing of other work in that memory.
static CUresult trim(void)
{
    pthread_mutex_lock(&lock);
    LIST_EACH(end, memory_users)
        stream_await(*end);
    memory_users.count = 0;
    memory_trim();
    pthread_mutex_unlock(&lock);
    return context_fault();
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    REPORTED(cuDeviceGraphMemTrim, trim(), device);
}

// Like the real driver, this launches the graph that the subscriber leaves among the parameters.
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    REPORTED(cuGraphLaunch, launch_graph(handle_object(given.hGraph, HANDLE_EXECUTABLE), stream), executable, stream);
}

static struct node *node_in(CUgraphExec executable, CUgraphNode original)
{
    return graph_find_clone(handle_object(executable, HANDLE_EXECUTABLE), original);
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    REPORTED(cuGraphExecKernelNodeSetParams, node_set_kernel(node_in(executable, node), parameters), executable, node,
             parameters);
}

static bool has_same_shape(const struct graph *graph, const struct graph *other)
{
    if (graph->nodes.count != other->nodes.count || graph->handles.count != other->handles.count)
        return false;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct node *a = graph->nodes.items[i], *b = other->nodes.items[i];
        if (a->work.kind == WORK_ALLOCATE && a->work.allocation.address != b->work.allocation.address)
            return false;
        if (a->work.kind != b->work.kind || a->inputs.count != b->inputs.count || a->bodies.count != b->bodies.count)
            return false;
        for (size_t body = 0; body < a->bodies.count; body++)
            if (!has_same_shape(a->bodies.items[body], b->bodies.items[body]))
                return false;
    }
    return true;
}

static void take_work(struct graph *graph, const struct graph *from)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        node_set_work(node, work_clone(&from->nodes.items[i]->work));
        for (size_t body = 0; body < node->bodies.count; body++)
            take_work(node->bodies.items[body], from->nodes.items[i]->bodies.items[body]);
    }
    for (size_t i = 0; i < graph->handles.count; i++)
        graph->handles.items[i] = from->handles.items[i];
}

// Nodes are paired in the order in which they were made.
static CUresult update(struct graph *graph, const struct graph *from)
{
    if (!graph || !from)
        return CUDA_ERROR_INVALID_VALUE;
    if (!has_same_shape(graph, from))
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    take_work(graph, from);
    return CUDA_SUCCESS;
}

static CUresult update_and_tell(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *outcome)
{
    CUresult result = update(handle_object(executable, HANDLE_EXECUTABLE), handle_object(graph, HANDLE_GRAPH));
    *outcome = (CUgraphExecUpdateResultInfo){.result = result ? CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED
                                                              : CU_GRAPH_EXEC_UPDATE_SUCCESS};
    return result;
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *outcome)
{
    REPORTED(cuGraphExecUpdate, update_and_tell(executable, graph, outcome), executable, graph, outcome);
}

static CUresult set_child(const struct node *node, CUgraph child)
{
    return update(node && node->bodies.count ? node->bodies.items[0] : NULL, handle_object(child, HANDLE_GRAPH));
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph child)
{
    REPORTED(cuGraphExecChildGraphNodeSetParams, set_child(node_in(executable, node), child), executable, node, child);
}

static CUresult set_enabled(struct node *node, bool enabled)
{
    if (node)
        node->disabled = !enabled;
    return node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled)
{
    REPORTED(cuGraphNodeSetEnabled, set_enabled(node_in(executable, node), enabled), executable, node, enabled);
}

CUresult cuGraphNodeGetEnabled(CUgraphExec executable, CUgraphNode handle, unsigned *enabled)
{
    const struct node *node = node_in(executable, handle);
    if (node)
        *enabled = !node->disabled;
    return node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
