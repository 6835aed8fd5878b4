// The runtime's calls that build and change graphs.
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

// clang-format off
FORWARD(cudaGraphCreate, (cudaGraph_t *graph, unsigned flags), cuGraphCreate(graph, flags))
FORWARD(cudaGraphInstantiate, (cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags),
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
#else
FORWARD(cudaGraphAddDependencies,
        (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, size_t count),
        cuGraphAddDependencies_v2(graph, from, to, NULL, count))
#endif
// clang-format on
