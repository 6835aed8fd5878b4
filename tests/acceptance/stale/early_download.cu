// cudaMemcpy() does not wait for a stream that was made non-blocking.
// expect: stream-race
// severity: error
// flags: -g
// varies: the race
// at most: 1
#include "case.h"

__global__ void produce(float *values) { values[threadIdx.x] = 5; }

int main() {
  cudaStream_t stream;
  must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  float *values = filled(64, 1.f), result;
  must(cudaDeviceSynchronize());
  produce<<<1, 64, 0, stream>>>(values);
  must(cudaMemcpy(&result, values, sizeof result, cudaMemcpyDeviceToHost)); // <- here
  printf("gpu=%g wanted=5\n", result);
}
