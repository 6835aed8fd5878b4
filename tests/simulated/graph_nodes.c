// The driver's calls that add a node of each type to a graph, and that read and change what it does.
#include "cupti/driver.h"
#include "tests/simulated/callbacks.h"
#include "tests/simulated/graphs.h"
#include "tests/simulated/launches.h"
#include "tests/simulated/memory.h"
#include "tests/simulated/modules.h"

#include <string.h>

CUresult cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type)
{
    static const CUgraphNodeType types[] = {[WORK_NOTHING] = CU_GRAPH_NODE_TYPE_EMPTY,
                                            [WORK_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
                                            [WORK_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
                                            [WORK_FILL] = CU_GRAPH_NODE_TYPE_MEMSET,
                                            [WORK_HOST] = CU_GRAPH_NODE_TYPE_HOST,
                                            [WORK_AWAIT_VALUE] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
                                            [WORK_ALLOCATE] = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                                            [WORK_FREE] = CU_GRAPH_NODE_TYPE_MEM_FREE,
                                            [WORK_CONDITIONAL] = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    const struct node *node = handle_object(handle, HANDLE_NODE);
    if (node)
        *type = node->bodies.count && !node->work.kind ? CU_GRAPH_NODE_TYPE_GRAPH : types[node->work.kind];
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
    if (node && attribute == CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN && node->work.kernel.remote)
        value->memSyncDomain = CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE;
    if (node && attribute == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
        const uint8_t *size = node->work.kernel.cluster;
        *value = (CUkernelNodeAttrValue){.clusterDim = {size[0], size[1], size[2]}};
    }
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

static CUresult add_kernel(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, size_t count,
                           const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    struct work work;
    return describe_kernel(parameters, false, &work) ?: graph_add(graph, inputs, count, work, added);
}

CUresult cuGraphAddKernelNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    REPORTED(cuGraphAddKernelNode, add_kernel(added, graph, inputs, count, parameters), added, graph, inputs, count,
             parameters);
}

// The real driver refuses only what another graph both allocates and frees.
static bool is_another_graphs(uint64_t address)
{
    return memory_find_of_graph(address).size && !memory_find(address).size;
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, size_t count,
                              const CUDA_MEMCPY3D *copy, CUcontext context)
{
    if (is_another_graphs(copy_source(copy)) || is_another_graphs(copy_destination(copy)))
        return CUDA_ERROR_INVALID_VALUE;
    return context ? graph_add(graph, inputs, count, (struct work){WORK_COPY, .copy = *copy}, added)
                   : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuGraphAddMemsetNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, size_t count,
                              const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context)
{
    return context && !is_another_graphs(fill->dst)
               ? graph_add(graph, inputs, count, (struct work){WORK_FILL, .fill = *fill}, added)
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphAddEmptyNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, size_t count)
{
    return graph_add(graph, inputs, count, (struct work){0}, added);
}

CUresult cuGraphAddHostNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, size_t count,
                            const CUDA_HOST_NODE_PARAMS *host)
{
    return graph_add(graph, inputs, count, (struct work){WORK_HOST, .host = *host}, added);
}

CUresult cuGraphHostNodeGetParams(CUgraphNode handle, CUDA_HOST_NODE_PARAMS *host)
{
    const struct node *node = node_doing(WORK_HOST, handle);
    if (node)
        *host = node->work.host;
    return node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode handle, CUDA_MEM_ALLOC_NODE_PARAMS *parameters)
{
    const struct node *node = node_doing(WORK_ALLOCATE, handle);
    if (node)
        *parameters = (CUDA_MEM_ALLOC_NODE_PARAMS){.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                                                   .bytesize = node->work.allocation.size,
                                                   .dptr = node->work.allocation.address};
    return node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode handle, CUdeviceptr *address)
{
    const struct node *node = node_doing(WORK_FREE, handle);
    if (node)
        *address = node->work.allocation.address;
    return node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// A child that is moved is cloned too, and the program's handle is left alone.
CUresult cuGraphAddChildGraphNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, size_t count,
                                  CUgraph handle)
{
    const struct graph *child = handle_object(handle, HANDLE_GRAPH);
    if (!child || handle == graph || graph_has(child, WORK_CONDITIONAL))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = graph_add(graph, inputs, count, (struct work){0}, added);
    struct node *node = result ? NULL : node_doing(WORK_NOTHING, *added);
    if (node)
        LIST_ADD(node->bodies, graph_clone(HANDLE_GRAPH, child));
    return result;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode handle, CUgraph *child)
{
    const struct node *node = node_doing(WORK_NOTHING, handle);
    if (!node || !node->bodies.count)
        return CUDA_ERROR_INVALID_VALUE;
    *child = node->bodies.items[0]->handle;
    return CUDA_SUCCESS;
}

static struct graph *outermost(struct graph *graph)
{
    while (graph && graph->outer)
        graph = graph->outer;
    return graph;
}

static CUresult add_handle(CUgraphConditionalHandle *handle, struct graph *graph, struct handle_default initial)
{
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    LIST_ADD(graph->handles, initial);
    *handle = graph->handles.count;
    return CUDA_SUCCESS;
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph, CUcontext context,
                                        unsigned value, unsigned flags)
{
    struct handle_default initial = {value, flags & CU_GRAPH_COND_ASSIGN_DEFAULT};
    REPORTED(cuGraphConditionalHandleCreate, add_handle(handle, outermost(handle_object(graph, HANDLE_GRAPH)), initial),
             handle, graph, context, value, flags);
}

static bool has_node_for(const struct graph *graph, CUgraphConditionalHandle handle)
{
    bool found = false;
    LIST_EACH(node, graph->nodes) {
        found |= (*node)->work.kind == WORK_CONDITIONAL && (*node)->work.conditional.handle == handle;
        LIST_EACH(body, (*node)->bodies)
            found |= has_node_for(*body, handle);
    }
    return found;
}

static CUresult add_conditional(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, size_t count,
                                CUDA_CONDITIONAL_NODE_PARAMS *given)
{
    const struct graph *whole = outermost(handle_object(graph, HANDLE_GRAPH));
    if (!whole || !given->size || given->handle - 1 >= whole->handles.count || has_node_for(whole, given->handle))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = graph_add(graph, inputs, count,
                                (struct work){WORK_CONDITIONAL, .conditional = {given->handle, given->type}}, added);
    if (result)
        return result;
    struct node *node = node_doing(WORK_CONDITIONAL, *added);
    given->phGraph_out = node->body_handles = allocate(given->size, sizeof(CUgraph));
    for (unsigned i = 0; i < given->size; i++) {
        struct graph *body = graph_create(HANDLE_GRAPH);
        body->outer = node->graph;
        node->body_handles[i] = body->handle;
        LIST_ADD(node->bodies, body);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphAddNode_v2(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, const CUgraphEdgeData *edges,
                           size_t count, CUgraphNodeParams *node)
{
    REPORTED(cuGraphAddNode_v2,
             node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL
                 ? add_conditional(added, graph, inputs, count, &node->conditional)
             : node->type == CU_GRAPH_NODE_TYPE_KERNEL
                 ? add_kernel(added, graph, inputs, count, (const CUDA_KERNEL_NODE_PARAMS *)&node->kernel)
             : node->type == CU_GRAPH_NODE_TYPE_GRAPH
                 ? cuGraphAddChildGraphNode(added, graph, inputs, count, node->graph.graph)
                 : CUDA_ERROR_NOT_SUPPORTED,
             added, graph, inputs, edges, count, node);
}
