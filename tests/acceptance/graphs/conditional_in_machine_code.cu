// A graph's while node runs ten steps. In the seventh, one store runs out and its root is a NaN.
// Here the program has only machine code.
// expect: nan-born
// flags: -gencode arch=compute_90,code=sm_90
// slow: the simulated GPU sets a condition only from PTX
#include "case.h"

__global__ void spend(float *store, float *rate) {
  store[threadIdx.x] -= 1;
  rate[threadIdx.x] = sqrtf(store[threadIdx.x]); // <- here
}

__global__ void count_down(int *left, cudaGraphConditionalHandle again) { cudaGraphSetConditional(again, --*left > 0); }

int main() {
  std::vector<float> stores(64, 100.f);
  stores[41] = 6.5f;
  float *store = upload(stores), *rate = filled(64, 0.f);
  int *left = filled(1, 10);
  cudaStream_t stream;
  cudaGraph_t graph, body;
  cudaGraphNode_t node;
  cudaGraphExec_t solve;
  cudaGraphConditionalHandle again;
  must(cudaStreamCreate(&stream));
  must(cudaGraphCreate(&graph, 0));
  must(cudaGraphConditionalHandleCreate(&again, graph, 1, cudaGraphCondAssignDefault));
  cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
  loop.conditional.handle = again;
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  must(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  must(cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0, cudaStreamCaptureModeRelaxed));
  spend<<<1, 64, 0, stream>>>(store, rate);
  count_down<<<1, 1, 0, stream>>>(left, again);
  must(cudaStreamEndCapture(stream, &body));
  must(cudaGraphInstantiate(&solve, graph));
  must(cudaGraphLaunch(solve, stream));
  must(cudaStreamSynchronize(stream));
  printf("gpu=%g left=%d\n", first(rate + 41), first(left));
}
