// Gradients of 1e-8 go to half two at a time without a loss scale, and all become 0.
// expect: narrowing
// at most: 1
// says: tested with the values on their way in float
#include "case.h"
#include <cuda_fp16.h>

__global__ void pack(const float2 *in, __half2 *out) {
  out[threadIdx.x] = __float22half2_rn(in[threadIdx.x]); // <- here
}

__global__ void step(const __half *gradients, float rate, float *out) { out[threadIdx.x] = rate * float(gradients[threadIdx.x]); }

int main() {
  auto values = noise<float>(128, -2e-8, 2e-8);
  __half *packed = filled(128, __half(1.f));
  float *out = filled(128, 1.f);
  pack<<<1, 64>>>((float2 *)upload(values), (__half2 *)packed);
  step<<<1, 128>>>(packed, 1e6f, out);
  printf("gpu=%.3g host=%.3g\n", first(out), 1e6 * values[0]);
}
