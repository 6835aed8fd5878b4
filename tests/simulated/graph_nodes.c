// The driver's calls that add a node of each type to a graph, and that read and change what it does.
#include "tests/simulated/graphs.h"
#include "tests/simulated/launches.h"
#include "tests/simulated/modules.h"

#include <string.h>

CUresult cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type)
{
    static const CUgraphNodeType types[] = {
        [WORK_NOTHING] = CU_GRAPH_NODE_TYPE_EMPTY,      [WORK_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
        [WORK_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,        [WORK_FILL] = CU_GRAPH_NODE_TYPE_MEMSET,
        [WORK_HOST] = CU_GRAPH_NODE_TYPE_HOST,          [WORK_AWAIT_VALUE] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
        [WORK_ALLOCATE] = CU_GRAPH_NODE_TYPE_MEM_ALLOC, [WORK_FREE] = CU_GRAPH_NODE_TYPE_MEM_FREE};
    const struct node *node = handle_object(handle, HANDLE_NODE);
    if (node)
        *type = node->child ? CU_GRAPH_NODE_TYPE_GRAPH : types[node->work.kind];
    return node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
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

static CUresult describe_kernel(const CUDA_KERNEL_NODE_PARAMS *given, bool cooperative, struct work *work)
{
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = cooperative};
    CUlaunchConfig config = {given->gridDimX,
                             given->gridDimY,
                             given->gridDimZ,
                             given->blockDimX,
                             given->blockDimY,
                             given->blockDimZ,
                             given->sharedMemBytes,
                             NULL,
                             &attribute,
                             1};
    return launch_describe(&config, given->func ?: (CUfunction)given->kern, given->kernelParams, given->extra, work);
}

CUresult node_set_kernel(struct node *node, const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    struct work work;
    if (!node || node->work.kind != WORK_KERNEL)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = describe_kernel(parameters, node->work.kernel.cooperative, &work);
    if (!result)
        node_set_work(node, work);
    return result;
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    return node_set_kernel(handle_object(node, HANDLE_NODE), parameters);
}

CUresult cuGraphAddKernelNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    struct work work;
    return describe_kernel(parameters, false, &work) ?: graph_add(graph, inputs, count, work, added);
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, size_t count,
                              const CUDA_MEMCPY3D *copy, CUcontext context)
{
    return context ? graph_add(graph, inputs, count, (struct work){WORK_COPY, .copy = *copy}, added)
                   : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, size_t count,
                                  CUgraph handle)
{
    const struct graph *child = handle_object(handle, HANDLE_GRAPH);
    if (!child || handle == graph)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = graph_add(graph, inputs, count, (struct work){0}, added);
    if (!result)
        node_doing(WORK_NOTHING, *added)->child = graph_clone(HANDLE_GRAPH, child);
    return result;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode handle, CUgraph *child)
{
    const struct node *node = handle_object(handle, HANDLE_NODE);
    if (!node || !node->child)
        return CUDA_ERROR_INVALID_VALUE;
    *child = node->child->handle;
    return CUDA_SUCCESS;
}
