// Layer norm with the one-pass variance, a GELU and a residual, in bfloat16 with float sums. The means are modest, so
// the variance is good, and only the elements next to the mean and GELU's far tail lose their digits.
// expect: none
#include "case.h"
#include <cuda_bf16.h>

__global__ void normalise(const __nv_bfloat16 *in, __nv_bfloat16 *out) {
  float x = in[blockIdx.x * 32 + threadIdx.x], sum = x, squares = x * x;
  for (int step = 16; step; step /= 2) {
    sum += __shfl_xor_sync(~0u, sum, step);
    squares += __shfl_xor_sync(~0u, squares, step);
  }
  float mean = sum / 32;
  out[blockIdx.x * 32 + threadIdx.x] = 3 * (x - mean) * rsqrtf(squares / 32 - mean * mean + 1e-5f);
}

__global__ void activate(const __nv_bfloat16 *in, __nv_bfloat16 *stream, float *activations) {
  int i = blockIdx.x * 32 + threadIdx.x;
  float x = in[i], gelu = 0.5f * x * (1 + erff(x * 0.70710678f));
  activations[i] = gelu;
  stream[i] += __nv_bfloat16(gelu);
}

int main() {
  __nv_bfloat16 *stream = upload(noise<__nv_bfloat16>(512, 1, 5)), *normal = filled(512, __nv_bfloat16(0.f));
  float *activations = filled(512, 0.f);
  for (int layer = 0; layer < 6; layer++) {
    normalise<<<16, 32>>>(stream, normal);
    activate<<<16, 32>>>(normal, stream, activations);
  }
  printf("gpu=%.1f,%.1f\n", float(first(stream)), first(activations));
}
