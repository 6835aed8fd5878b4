// A block of 40 x 40 threads is refused in every step, and the wait after it returns no error.
// expect: failed-launch
// names: message=*1600?threads*
// flags: -g -O2
// at most: 1
#include "case.h"

__global__ void bump(float *values) { values[threadIdx.y * blockDim.x + threadIdx.x] += 1; }

int main() {
  float *values = filled(1600, 0.f);
  for (int step = 0; step < 30; step++) {
    bump<<<1, dim3(40, 40)>>>(values); // <- here
    must(cudaDeviceSynchronize());
  }
  float result;
  must(cudaMemcpy(&result, values, sizeof result, cudaMemcpyDeviceToHost));
  printf("gpu=%g wanted=30\n", result);
}
