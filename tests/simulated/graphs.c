// The driver's calls that make, copy and free graphs, and that read and change their shape.
#include "tests/simulated/graphs.h"
#include "tests/simulated/callbacks.h"

#include <stdlib.h>

static struct node *add_node(struct graph *graph, struct work work)
{
    struct node *node = allocate(1, sizeof *node);
    *node = (struct node){.handle = handle_create(HANDLE_NODE, node), .graph = graph, .work = work};
    LIST_ADD(graph->nodes, node);
    return node;
}

void node_set_work(struct node *node, struct work work)
{
    free(node->work.bytes);
    free((void *)node->arguments);
    node->arguments = NULL;
    node->work = work;
}

static void free_node(struct node *node)
{
    handle_destroy(node->handle);
    node_set_work(node, (struct work){0});
    LIST_EACH(body, node->bodies)
        graph_free(*body);
    free((void *)node->bodies.items);
    free((void *)node->body_handles);
    free((void *)node->inputs.items);
    free(node);
}

static size_t position_of(const struct node *node)
{
    size_t position = 0;
    while (node->graph->nodes.items[position] != node)
        position++;
    return position;
}

struct graph *graph_create(enum handle_kind kind)
{
    struct graph *graph = allocate(1, sizeof *graph);
    graph->handle = handle_create(kind, graph);
    return graph;
}

struct graph *graph_clone(enum handle_kind kind, const struct graph *original)
{
    struct graph *clone = graph_create(kind);
    LIST_EACH(node, original->nodes) {
        struct node *copy = add_node(clone, work_clone(&(*node)->work));
        copy->original = (*node)->handle;
        copy->disabled = (*node)->disabled;
        LIST_EACH(body, (*node)->bodies)
            LIST_ADD(copy->bodies, graph_clone(HANDLE_GRAPH, *body));
    }
    LIST_EACH(handle, original->handles)
        LIST_ADD(clone->handles, *handle);
    LIST_EACH(copy, clone->nodes) {
        const struct node *node = handle_object((*copy)->original, HANDLE_NODE);
        LIST_EACH(input, node->inputs)
            LIST_ADD((*copy)->inputs, clone->nodes.items[position_of(*input)]);
    }
    return clone;
}

void graph_free(struct graph *graph)
{
    if (!graph)
        return;
    handle_destroy(graph->handle);
    LIST_EACH(node, graph->nodes)
        free_node(*node);
    LIST_EACH(branch, graph->branches)
        stream_close(*branch);
    free((void *)graph->nodes.items);
    free((void *)graph->branches.items);
    free(graph->handles.items);
    free(graph);
}

// NULL unless the handle is of one of the graph's nodes.
static struct node *node_of(const struct graph *graph, CUgraphNode handle)
{
    struct node *node = handle_object(handle, HANDLE_NODE);
    return node && node->graph == graph ? node : NULL;
}

CUresult graph_add(CUgraph handle, const CUgraphNode *inputs, size_t count, struct work work, CUgraphNode *added)
{
    struct graph *graph = handle_object(handle, HANDLE_GRAPH);
    for (size_t i = 0; graph && i < count; i++)
        graph = node_of(graph, inputs[i]) ? graph : NULL;
    if (!graph) {
        free(work.bytes);
        return CUDA_ERROR_INVALID_VALUE;
    }
    struct node *node = add_node(graph, work);
    for (size_t i = 0; i < count; i++)
        LIST_ADD(node->inputs, node_of(graph, inputs[i]));
    *added = node->handle;
    return CUDA_SUCCESS;
}

struct node *graph_find_clone(const struct graph *graph, CUgraphNode original)
{
    struct node *found = NULL;
    for (size_t i = 0; graph && !found && i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        found = node->original == original ? node : NULL;
        LIST_EACH(body, node->bodies)
            found = found ?: graph_find_clone(*body, original);
    }
    return found;
}

bool graph_has(const struct graph *graph, enum work_kind kind)
{
    bool found = false;
    LIST_EACH(node, graph->nodes) {
        found |= (*node)->work.kind == kind;
        LIST_EACH(body, (*node)->bodies)
            found |= graph_has(*body, kind);
    }
    return found;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    REPORTED(cuGraphCreate, (*graph = graph_create(HANDLE_GRAPH)->handle, CUDA_SUCCESS), graph, flags);
}

static CUresult make_clone(CUgraph *clone, const struct graph *graph)
{
    if (graph && (graph->outer || graph_has(graph, WORK_ALLOCATE) || graph_has(graph, WORK_FREE) ||
                  graph_has(graph, WORK_CONDITIONAL)))
        return CUDA_ERROR_NOT_SUPPORTED;
    if (graph)
        *clone = graph_clone(HANDLE_GRAPH, graph)->handle;
    return graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph graph)
{
    REPORTED(cuGraphClone, make_clone(clone, handle_object(graph, HANDLE_GRAPH)), clone, graph);
}

static CUresult destroy(enum handle_kind kind, const void *handle)
{
    struct graph *graph = handle_object(handle, kind);
    CUresult result = graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    graph_free(graph);
    return result;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    REPORTED(cuGraphDestroy, destroy(HANDLE_GRAPH, given.hGraph), graph);
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    REPORTED(cuGraphExecDestroy, destroy(HANDLE_EXECUTABLE, executable), executable);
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

CUresult cuGraphNodeFindInClone(CUgraphNode *found, CUgraphNode original, CUgraph clone)
{
    const struct node *node = graph_find_clone(handle_object(clone, HANDLE_GRAPH), original);
    if (node)
        *found = node->handle;
    return node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static void remove_from(struct node **nodes, size_t *count, const struct node *removed)
{
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (nodes[i] != removed)
            nodes[kept++] = nodes[i];
    *count = kept;
}

CUresult cuGraphDestroyNode(CUgraphNode handle)
{
    struct node *node = handle_object(handle, HANDLE_NODE);
    if (!node)
        return CUDA_ERROR_INVALID_VALUE;
    remove_from(node->graph->nodes.items, &node->graph->nodes.count, node);
    LIST_EACH(other, node->graph->nodes)
        remove_from((*other)->inputs.items, &(*other)->inputs.count, node);
    free_node(node);
    return CUDA_SUCCESS;
}

// An edge's data can only let its nodes overlap, which they never do here.
CUresult cuGraphAddDependencies_v2(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edges, size_t count)
{
    (void)edges;
    const struct graph *graph = handle_object(handle, HANDLE_GRAPH);
    for (size_t i = 0; i < count; i++) {
        struct node *earlier = node_of(graph, from[i]), *later = node_of(graph, to[i]);
        if (!earlier || !later)
            return CUDA_ERROR_INVALID_VALUE;
        LIST_ADD(later->inputs, earlier);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode handle, CUgraphNode *inputs, CUgraphEdgeData *edges, size_t *count)
{
    const struct node *node = handle_object(handle, HANDLE_NODE);
    if (!node)
        return CUDA_ERROR_INVALID_VALUE;
    *count = inputs ? MIN(*count, node->inputs.count) : node->inputs.count;
    for (size_t i = 0; inputs && i < *count; i++) {
        inputs[i] = node->inputs.items[i]->handle;
        if (edges)
            edges[i] = (CUgraphEdgeData){0};
    }
    return CUDA_SUCCESS;
}
