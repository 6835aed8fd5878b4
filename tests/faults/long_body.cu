// A graph's loop makes three turns through more kernels than could each have a private graph.
#include <cstdio>

void queue_steps(float *x, cudaStream_t stream);

__device__ int turns;
__global__ void count(cudaGraphConditionalHandle again) { cudaGraphSetConditional(again, ++turns < 3); }

int main()
{
    float *x, first;
    cudaStream_t stream;
    cudaGraph_t graph, body;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    cudaMalloc(&x, 32 * sizeof *x), cudaMemset(x, 0, 32 * sizeof *x);
    cudaStreamCreate(&stream), cudaGraphCreate(&graph, 0);
    cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault);
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
#if CUDART_VERSION >= 13000
    cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop);
#else
    cudaGraphAddNode(&node, graph, nullptr, 0, &loop);
#endif
    cudaStreamBeginCaptureToGraph(stream, *loop.conditional.phGraph_out, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal);
    queue_steps(x, stream);
    count<<<1, 1, 0, stream>>>(loop.conditional.handle);
    cudaStreamEndCapture(stream, &body);
    cudaGraphInstantiate(&executable, graph), cudaGraphLaunch(executable, stream);
    cudaError_t status = cudaMemcpy(&first, x, sizeof first, cudaMemcpyDefault);
    printf("%g %s\n", first, cudaGetErrorName(status));
}
