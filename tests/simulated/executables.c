// The driver's calls that make, change and launch executable graphs.
#include "tests/simulated/callbacks.h"
#include "tests/simulated/device.h"
#include "tests/simulated/graphs.h"

#include <pthread.h>
#include <stdlib.h>

// Launches of one graph share its nodes' marks.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static CUresult instantiate(CUgraphExec *executable, const struct graph *graph)
{
    if (graph)
        *executable = graph_clone(HANDLE_EXECUTABLE, graph)->handle;
    return graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    REPORTED(cuGraphInstantiateWithFlags, instantiate(executable, handle_object(graph, HANDLE_GRAPH)), executable,
             graph, flags);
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

// A capturing stream gets the nodes one after another.
static CUresult submit_graph(struct graph *graph, CUstream stream)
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
            result = node->child ? submit_graph(node->child, node->stream)
                                 : stream_submit(node->stream, work_clone(&node->work));
        node->end = stream_end(node->stream);
        node->submitted = true;
    }
    for (size_t branch = 1; !result && branch < used; branch++)
        result = stream_follow(stream, stream_end(graph->branches.items[branch - 1]));
    if (!captured)
        graph->end = stream_end(stream);
    return result;
}

static CUresult launch_graph(struct graph *graph, CUstream stream)
{
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&lock);
    CUresult result = submit_graph(graph, stream);
    pthread_mutex_unlock(&lock);
    return result;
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
    if (!graph || !other || graph->nodes.count != other->nodes.count)
        return graph == other;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct node *a = graph->nodes.items[i], *b = other->nodes.items[i];
        if (a->work.kind != b->work.kind || a->inputs.count != b->inputs.count || !has_same_shape(a->child, b->child))
            return false;
    }
    return true;
}

static void take_work(struct graph *graph, const struct graph *from)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        node_set_work(node, work_clone(&from->nodes.items[i]->work));
        if (node->child)
            take_work(node->child, from->nodes.items[i]->child);
    }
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
    return update(node ? node->child : NULL, handle_object(child, HANDLE_GRAPH));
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
