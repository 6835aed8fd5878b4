#include "tests/simulated/graphs.h"
#include "tests/simulated/callbacks.h"
#include "tests/simulated/handles.h"
#include "tests/simulated/modules.h"
#include "tests/simulated/streams.h"

#include <stdlib.h>
#include <string.h>

struct node {
    CUgraphNode handle;
    CUgraphNode original; // that it is a clone of, or NULL
    struct graph *graph;
    struct work work;
    void **arguments; // pointers into the work's bytes, once they have been asked for
};

// An executable graph is a clone with another kind of handle.
struct graph {
    LIST(struct node *) nodes;
};

static void add_node(struct graph *graph, struct work work, CUgraphNode original)
{
    struct node *node = allocate(1, sizeof *node);
    *node = (struct node){handle_create(HANDLE_NODE, node), original, graph, work, NULL};
    LIST_ADD(graph->nodes, node);
}

static void free_node(struct node *node)
{
    handle_destroy(node->handle);
    free(node->work.bytes);
    free(node->arguments);
    free(node);
}

static size_t position_of(const struct node *node)
{
    size_t position = 0;
    while (node->graph->nodes.items[position] != node)
        position++;
    return position;
}

CUgraph graph_create(void)
{
    return handle_create(HANDLE_GRAPH, allocate(1, sizeof(struct graph)));
}

CUresult graph_append(CUgraph handle, struct work work)
{
    struct graph *graph = handle_object(handle, HANDLE_GRAPH);
    if (graph)
        add_node(graph, work, NULL);
    else
        free(work.bytes);
    return graph ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

// NULL for a bad handle.
static void *clone_as(enum handle_kind kind, CUgraph handle)
{
    const struct graph *original = handle_object(handle, HANDLE_GRAPH);
    if (!original)
        return NULL;
    struct graph *clone = allocate(1, sizeof *clone);
    LIST_EACH(node, original->nodes)
        add_node(clone, work_clone(&(*node)->work), (*node)->handle);
    return handle_create(kind, clone);
}

static CUresult destroy(enum handle_kind kind, const void *handle)
{
    struct graph *graph = handle_object(handle, kind);
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    handle_destroy(handle);
    LIST_EACH(node, graph->nodes)
        free_node(*node);
    free(graph->nodes.items);
    free(graph);
    return CUDA_SUCCESS;
}

static CUresult launch_graph(const struct graph *graph, CUstream stream)
{
    CUresult result = graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; !result && i < graph->nodes.count; i++)
        result = stream_submit(stream, work_clone(&graph->nodes.items[i]->work));
    return result;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    REPORTED(cuGraphCreate, (*graph = graph_create(), CUDA_SUCCESS), graph, flags);
}

CUresult cuGraphClone(CUgraph *clone, CUgraph graph)
{
    REPORTED(cuGraphClone, (*clone = clone_as(HANDLE_GRAPH, graph)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE, clone,
             graph);
}

CUresult cuGraphDestroy(CUgraph graph)
{
    REPORTED(cuGraphDestroy, destroy(HANDLE_GRAPH, graph), graph);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    REPORTED(cuGraphInstantiateWithFlags,
             (*executable = clone_as(HANDLE_EXECUTABLE, graph)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE, executable,
             graph, flags);
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    REPORTED(cuGraphExecDestroy, destroy(HANDLE_EXECUTABLE, executable), executable);
}

// Like the real driver, this launches the graph that the subscriber leaves among the parameters.
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    REPORTED(cuGraphLaunch, launch_graph(handle_object(given.hGraph, HANDLE_EXECUTABLE), stream), executable, stream);
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    const struct graph *graph = handle_object(handle, HANDLE_GRAPH);
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    *count = nodes ? MIN(*count, graph->nodes.count) : graph->nodes.count;
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = graph->nodes.items[i]->handle;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeFindInClone(CUgraphNode *found, CUgraphNode original, CUgraph handle)
{
    const struct graph *clone = handle_object(handle, HANDLE_GRAPH);
    for (size_t i = 0; clone && i < clone->nodes.count; i++)
        if (clone->nodes.items[i]->original == original) {
            *found = clone->nodes.items[i]->handle;
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphDestroyNode(CUgraphNode handle)
{
    struct node *node = handle_object(handle, HANDLE_NODE);
    if (!node)
        return CUDA_ERROR_INVALID_VALUE;
    struct graph *graph = node->graph;
    for (size_t position = position_of(node); position + 1 < graph->nodes.count; position++)
        graph->nodes.items[position] = graph->nodes.items[position + 1];
    graph->nodes.count--;
    free_node(node);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type)
{
    static const CUgraphNodeType types[] = {
        [WORK_NOTHING] = CU_GRAPH_NODE_TYPE_EMPTY, [WORK_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
        [WORK_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,   [WORK_FILL] = CU_GRAPH_NODE_TYPE_MEMSET,
        [WORK_HOST] = CU_GRAPH_NODE_TYPE_HOST,     [WORK_AWAIT_VALUE] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP};
    const struct node *node = handle_object(handle, HANDLE_NODE);
    if (node)
        *type = types[node->work.kind];
    return node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode handle, CUgraphNode *inputs, CUgraphEdgeData *edges, size_t *count)
{
    const struct node *node = handle_object(handle, HANDLE_NODE);
    if (!node)
        return CUDA_ERROR_INVALID_VALUE;
    size_t position = position_of(node);
    *count = position && (!inputs || *count);
    if (*count && inputs)
        *inputs = node->graph->nodes.items[position - 1]->handle;
    if (*count && edges)
        *edges = (CUgraphEdgeData){0};
    return CUDA_SUCCESS;
}

// NULL unless the handle is of a node that does such work.
static struct node *node_doing(enum work_kind kind, CUgraphNode handle)
{
    struct node *node = handle_object(handle, HANDLE_NODE);
    return node && node->work.kind == kind ? node : NULL;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS *parameters)
{
    struct node *node = node_doing(WORK_KERNEL, handle);
    const struct function *function = node ? function_of(node->work.kernel.function) : NULL;
    if (!function)
        return CUDA_ERROR_INVALID_VALUE;
    if (!node->arguments)
        node->arguments = allocate(function->parameters.count, sizeof(void *));
    for (size_t i = 0; i < function->parameters.count; i++)
        node->arguments[i] = (char *)node->work.bytes + function->parameters.items[i].offset;
    const uint32_t *grid = node->work.kernel.grid, *block = node->work.kernel.block;
    *parameters = (CUDA_KERNEL_NODE_PARAMS){function->as_function,
                                            grid[0],
                                            grid[1],
                                            grid[2],
                                            block[0],
                                            block[1],
                                            block[2],
                                            node->work.kernel.shared_size,
                                            node->arguments,
                                            .kern = function->owner->as_library ? function->as_kernel : NULL};
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode handle, CUkernelNodeAttrID attribute, CUkernelNodeAttrValue *value)
{
    const struct node *node = node_doing(WORK_KERNEL, handle);
    memset(value, 0, sizeof *value);
    if (node && attribute == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        value->cooperative = node->work.kernel.cooperative;
    return node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode handle, CUDA_MEMCPY3D *parameters)
{
    const struct node *node = node_doing(WORK_COPY, handle);
    if (node)
        *parameters = node->work.copy;
    return node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode handle, CUDA_MEMSET_NODE_PARAMS *parameters)
{
    const struct node *node = node_doing(WORK_FILL, handle);
    if (node)
        *parameters = node->work.fill;
    return node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
