// A correction too small for half becomes 0, and the next kernel adds it to values that it could not have moved.
// expect: none
#include "case.h"
#include <cuda_fp16.h>

__global__ void decay(const float *in, float rate, __half *out) { out[threadIdx.x] = in[threadIdx.x] * rate; }

__global__ void apply(const float *in, const __half *corrections, float *out) {
  out[threadIdx.x] = in[threadIdx.x] - float(corrections[threadIdx.x]);
}

int main() {
  float *in = upload(noise<float>(64, 1, 2)), *out = filled(64, 0.f);
  __half *corrections = filled(64, __half(1.f));
  decay<<<1, 64>>>(in, 1e-9f, corrections);
  apply<<<1, 64>>>(in, corrections, out);
  printf("gpu=%.4f\n", first(out));
}
