// Pressures near 1000 go to half, which keeps only halves there. Without their offset, half would do for their steps.
// expect: narrowing
// says: tested with 1000.
// names: fix=*have?in?common*
#include "case.h"
#include <cuda_fp16.h>

__global__ void steps(const float *readings, float *out) {
  __shared__ half tile[65];
  tile[threadIdx.x] = __float2half(readings[threadIdx.x]); // <- here
  __syncthreads();
  if (threadIdx.x < 64) out[threadIdx.x] = float(tile[threadIdx.x + 1]) - float(tile[threadIdx.x]);
}

int main() {
  std::vector<float> readings(65);
  for (int i = 0; i < 65; i++) readings[i] = 1000 + 0.03f * i;
  float *out = filled(64, 0.f);
  steps<<<1, 65>>>(upload(readings), out);
  printf("gpu=%.3f host=%.3f\n", first(out), readings[1] - readings[0]);
}
