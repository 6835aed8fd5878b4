// A graph's if node guards a root against negative numbers, and its else branch runs for them.
// expect: none
#include "case.h"

__global__ void test(const float *x, cudaGraphConditionalHandle positive) { cudaGraphSetConditional(positive, *x >= 0); }
__global__ void root(float *x) { *x = sqrtf(*x) - 3; }
__global__ void restart(float *x) { *x = 400; }

int main() {
  float *x = filled(1, 400.f);
  cudaStream_t stream;
  cudaGraph_t graph, body;
  cudaGraphNode_t tested, chosen;
  cudaGraphExec_t step;
  cudaGraphConditionalHandle positive;
  must(cudaStreamCreate(&stream));
  must(cudaGraphCreate(&graph, 0));
  must(cudaGraphConditionalHandleCreate(&positive, graph));
  void *arguments[] = {&x, &positive};
  cudaKernelNodeParams testing = {(void *)test, 1, 1, 0, arguments};
  must(cudaGraphAddKernelNode(&tested, graph, nullptr, 0, &testing));
  cudaGraphNodeParams branch = {cudaGraphNodeTypeConditional};
  branch.conditional = {positive, cudaGraphCondTypeIf, 2};
  must(cudaGraphAddNode(&chosen, graph, &tested, nullptr, 1, &branch));
  for (int side = 0; side < 2; side++) {
    must(cudaStreamBeginCaptureToGraph(stream, branch.conditional.phGraph_out[side], nullptr, nullptr, 0, cudaStreamCaptureModeRelaxed));
    (side ? restart : root)<<<1, 1, 0, stream>>>(x);
    must(cudaStreamEndCapture(stream, &body));
  }
  must(cudaGraphInstantiate(&step, graph));
  for (int i = 0; i < 30; i++) must(cudaGraphLaunch(step, stream));
  must(cudaStreamSynchronize(stream));
  printf("gpu=%g\n", first(x));
}
