#include "cupti/graph_changes.h"

#include <string.h>

static bool set_child(struct graph_node *node, CUgraph child)
{
    struct graph_copy *copy = graph_copy_make(child, node);
    if (copy) {
        graph_copy_free(*node->bodies, true);
        *node->bodies = copy;
    }
    return copy;
}

static bool set_copy(struct graph_node *node, const CUDA_MEMCPY3D *copy)
{
    node->copy = *copy;
    return !node->own || driver.cuGraphMemcpyNodeSetParams(node->own, copy) == CUDA_SUCCESS;
}

static bool set_fill(struct graph_node *node, const CUDA_MEMSET_NODE_PARAMS *fill)
{
    node->fill = *fill;
    return !node->own || driver.cuGraphMemsetNodeSetParams(node->own, fill) == CUDA_SUCCESS;
}

static bool set_any(struct graph_node *node, CUgraphNodeParams *to)
{
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_GRAPH: return set_child(node, to->graph.graph);
    case CU_GRAPH_NODE_TYPE_MEMCPY: return set_copy(node, &to->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return set_fill(node, &(CUDA_MEMSET_NODE_PARAMS){to->memset.dst, to->memset.pitch, to->memset.value,
                                                         to->memset.elementSize, to->memset.width, to->memset.height});
    default: return node->own && driver.cuGraphNodeSetParams(node->own, to) == CUDA_SUCCESS;
    }
}

bool graph_node_change(struct graph_node *node, const char *name, void *to)
{
    CUDA_KERNEL_NODE_PARAMS widened = {0};
    graph_node_changed(node);
    if (strcmp(name, "cuGraphExecKernelNodeSetParams") == 0)
        return driver.cuGraphKernelNodeSetParams(node->own, memcpy(&widened, to, sizeof(CUDA_KERNEL_NODE_PARAMS_v1))) ==
               CUDA_SUCCESS;
    if (strcmp(name, "cuGraphExecKernelNodeSetParams_v2") == 0)
        return driver.cuGraphKernelNodeSetParams(node->own, to) == CUDA_SUCCESS;
    if (strcmp(name, "cuGraphExecMemcpyNodeSetParams") == 0)
        return set_copy(node, to);
    if (strcmp(name, "cuGraphExecMemsetNodeSetParams") == 0)
        return set_fill(node, to);
    if (strcmp(name, "cuGraphExecHostNodeSetParams") == 0)
        return driver.cuGraphHostNodeSetParams(node->own, to) == CUDA_SUCCESS;
    if (strcmp(name, "cuGraphExecEventRecordNodeSetEvent") == 0)
        return driver.cuGraphEventRecordNodeSetEvent(node->own, to) == CUDA_SUCCESS;
    if (strcmp(name, "cuGraphExecEventWaitNodeSetEvent") == 0)
        return driver.cuGraphEventWaitNodeSetEvent(node->own, to) == CUDA_SUCCESS;
    if (strcmp(name, "cuGraphExecChildGraphNodeSetParams") == 0)
        return set_child(node, to);
    if (strcmp(name, "cuGraphExecNodeSetParams") == 0)
        return set_any(node, to);
    return false;
}
