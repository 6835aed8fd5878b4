// A half-precision moving average with a brisk rate stops a few steps short of its target, which is as near as it gets.
// expect: none
#include "case.h"
#include <cuda_fp16.h>

__global__ void stage(const float *weights, __half *average) {
  average[threadIdx.x] = 0.9f * float(average[threadIdx.x]) + 0.1f * weights[threadIdx.x];
}

int main() {
  auto values = noise<float>(64, 2, 3);
  float *weights = upload(values);
  __half *average = filled(64, __half(0.f));
  for (int step = 0; step < 1100; step++) stage<<<1, 64>>>(weights, average);
  printf("gpu=%.2f host=%.2f\n", float(first(average)), values[0]);
}
