// A kernel in one graph launches another graph, which takes the root of a negative number.
// expect: nan-born
// names: message=*graph?s?output
// slow: the simulated GPU cannot launch from the device
#include "case.h"

__global__ void side_of(const float *area, float *side) { side[threadIdx.x] = sqrtf(area[threadIdx.x]); }
__global__ void relay(cudaGraphExec_t inner) { cudaGraphLaunch(inner, cudaStreamGraphTailLaunch); }

int main() {
  std::vector<float> areas(64, 4.f);
  areas[9] = -1;
  float *area = upload(areas), *side = filled(64, 0.f);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t inner, outer;
  must(cudaStreamCreate(&stream));
  must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  side_of<<<1, 64, 0, stream>>>(area, side);
  must(cudaStreamEndCapture(stream, &graph));
  must(cudaGraphInstantiate(&inner, graph, cudaGraphInstantiateFlagDeviceLaunch));
  must(cudaGraphUpload(inner, stream));
  must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  relay<<<1, 1, 0, stream>>>(inner);
  must(cudaStreamEndCapture(stream, &graph));
  must(cudaGraphInstantiate(&outer, graph));
  must(cudaGraphLaunch(outer, stream));
  must(cudaStreamSynchronize(stream));
  printf("gpu=%g\n", first(side + 9));
}
