// The runtime's calls that build and change graphs.
#include "cupti/driver.h"
#include "tests/simulated/runtime.h"

static int convert(const struct cudaKernelNodeParams *given, CUDA_KERNEL_NODE_PARAMS *parameters)
{
    *parameters = (CUDA_KERNEL_NODE_PARAMS){NULL,
                                            given->gridDim.x,
                                            given->gridDim.y,
                                            given->gridDim.z,
                                            given->blockDim.x,
                                            given->blockDim.y,
                                            given->blockDim.z,
                                            given->sharedMemBytes,
                                            given->kernelParams,
                                            .extra = given->extra};
    return runtime_find_kernel(given->func, &parameters->kern);
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *added, cudaGraph_t graph, const cudaGraphNode_t *inputs,
                                   size_t count, const struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS parameters;
    return THROUGH_DRIVER(convert(given, &parameters)
                              ?: (int)cuGraphAddKernelNode(added, graph, inputs, count, &parameters));
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS parameters;
    return THROUGH_DRIVER(convert(given, &parameters)
                              ?: (int)cuGraphExecKernelNodeSetParams(executable, node, &parameters));
}

// The addresses say where the memory is.
cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t *added, cudaGraph_t graph, const cudaGraphNode_t *inputs,
                                     size_t count, void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    (void)kind;
    CUcontext context = NULL;
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = (uintptr_t)from,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = (uintptr_t)to,
                          .WidthInBytes = size,
                          .Height = 1,
                          .Depth = 1};
    return THROUGH_DRIVER(cuCtxGetCurrent(&context)
                              ?: cuGraphAddMemcpyNode(added, graph, inputs, count, &copy, context));
}

// The driver's description has the context where the runtime's has nothing.
static CUresult add_node(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, size_t count,
                         struct cudaGraphNodeParams *given)
{
    CUgraphNodeParams *node = (CUgraphNodeParams *)given;
    if (node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        cuCtxGetCurrent(&node->conditional.ctx);
    return cuGraphAddNode_v2(added, graph, inputs, NULL, count, node);
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle *handle, cudaGraph_t graph, unsigned value,
                                             unsigned flags)
{
    CUcontext context = NULL;
    return THROUGH_DRIVER(
        cuCtxGetCurrent(&context)
            ?: cuGraphConditionalHandleCreate((CUgraphConditionalHandle *)handle, graph, context, value, flags));
}

// clang-format off
FORWARD(cudaStreamBeginCaptureToGraph,
        (cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t *inputs, const cudaGraphEdgeData *edges,
         size_t count, enum cudaStreamCaptureMode mode),
        cuStreamBeginCaptureToGraph(stream, graph, inputs, (const CUgraphEdgeData *)edges, count,
                                    (CUstreamCaptureMode)mode))
FORWARD(cudaGraphUpload, (cudaGraphExec_t executable, cudaStream_t stream), cuGraphUpload(executable, stream))
FORWARD(cudaDeviceGraphMemTrim, (int device), cuDeviceGraphMemTrim(device))
FORWARD(cudaGraphCreate, (cudaGraph_t *graph, unsigned flags), cuGraphCreate(graph, flags))
FORWARD(cudaGraphInstantiate, (cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags),
        cuGraphInstantiateWithFlags(executable, graph, flags))
FORWARD(cudaGraphInstantiateWithFlags, (cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags),
        cuGraphInstantiateWithFlags(executable, graph, flags))
FORWARD(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
        cuGraphGetNodes(graph, nodes, count))
FORWARD(cudaGraphDestroy, (cudaGraph_t graph), cuGraphDestroy(graph))
FORWARD(cudaGraphExecDestroy, (cudaGraphExec_t executable), cuGraphExecDestroy(executable))
FORWARD(cudaGraphAddChildGraphNode,
        (cudaGraphNode_t *added, cudaGraph_t graph, const cudaGraphNode_t *inputs, size_t count, cudaGraph_t child),
        cuGraphAddChildGraphNode(added, graph, inputs, count, child))
FORWARD(cudaGraphExecChildGraphNodeSetParams, (cudaGraphExec_t executable, cudaGraphNode_t node, cudaGraph_t child),
        cuGraphExecChildGraphNodeSetParams(executable, node, child))
FORWARD(cudaGraphExecUpdate, (cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo *outcome),
        cuGraphExecUpdate(executable, graph, (CUgraphExecUpdateResultInfo *)outcome))
FORWARD(cudaGraphNodeSetEnabled, (cudaGraphExec_t executable, cudaGraphNode_t node, unsigned enabled),
        cuGraphNodeSetEnabled(executable, node, enabled))
#if CUDART_VERSION >= 13000
FORWARD(cudaGraphAddDependencies,
        (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, const cudaGraphEdgeData *edges,
         size_t count),
        cuGraphAddDependencies_v2(graph, from, to, (const CUgraphEdgeData *)edges, count))
FORWARD(cudaGraphAddNode,
        (cudaGraphNode_t *added, cudaGraph_t graph, const cudaGraphNode_t *inputs, const cudaGraphEdgeData *edges,
         size_t count, struct cudaGraphNodeParams *node),
        edges ? CUDA_ERROR_NOT_SUPPORTED : add_node(added, graph, inputs, count, node))
FORWARD(cudaStreamGetCaptureInfo,
        (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id, cudaGraph_t *graph,
         const cudaGraphNode_t **tips, const cudaGraphEdgeData **edges, size_t *count),
        cuStreamGetCaptureInfo_v3(stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id, graph, tips,
                                  (const CUgraphEdgeData **)edges, count))
FORWARD(cudaStreamUpdateCaptureDependencies,
        (cudaStream_t stream, cudaGraphNode_t *tips, const cudaGraphEdgeData *edges, size_t count, unsigned flags),
        cuStreamUpdateCaptureDependencies_v2(stream, tips, (const CUgraphEdgeData *)edges, count, flags))
#else
FORWARD(cudaGraphAddNode,
        (cudaGraphNode_t *added, cudaGraph_t graph, const cudaGraphNode_t *inputs, size_t count,
         struct cudaGraphNodeParams *node),
        add_node(added, graph, inputs, count, node))
FORWARD(cudaStreamGetCaptureInfo,
        (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id, cudaGraph_t *graph,
         const cudaGraphNode_t **tips, size_t *count),
        cuStreamGetCaptureInfo_v3(stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id, graph, tips, NULL, count))
FORWARD(cudaStreamUpdateCaptureDependencies, (cudaStream_t stream, cudaGraphNode_t *tips, size_t count, unsigned flags),
        cuStreamUpdateCaptureDependencies_v2(stream, tips, NULL, count, flags))
FORWARD(cudaGraphAddDependencies,
        (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, size_t count),
        cuGraphAddDependencies_v2(graph, from, to, NULL, count))
#endif
// clang-format on
