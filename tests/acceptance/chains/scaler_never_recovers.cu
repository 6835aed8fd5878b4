// The gradient of a square root at 0 is infinite at any loss scale, so every step is skipped.
// expect: inf-born
// at most: 1
#include "case.h"
#include <cuda_fp16.h>

__global__ void backward(const float *gap, float scale, __half *out) {
  out[threadIdx.x] = scale * 0.001f / (2 * sqrtf(gap[threadIdx.x])); // <- here
}

__global__ void unscale(const __half *scaled, float scale, float *gradient, int *skip) {
  float value = scaled[threadIdx.x];
  if (!isfinite(value)) *skip = 1;
  gradient[threadIdx.x] = value / scale;
}

int main() {
  auto gaps = noise<float>(32, 1, 2);
  gaps[9] = 0;
  float *gap = upload(gaps), *gradient = filled(32, 0.f), scale = 65536;
  __half *scaled = filled(32, __half(0.f));
  int *skip = filled(1, 0);
  for (int step = 0; step < 30; step++) {
    must(cudaMemset(skip, 0, sizeof *skip));
    backward<<<1, 32>>>(gap, scale, scaled);
    unscale<<<1, 32>>>(scaled, scale, gradient, skip);
    scale /= first(skip) ? 2 : 1;
  }
  printf("scale=%g\n", scale);
}
