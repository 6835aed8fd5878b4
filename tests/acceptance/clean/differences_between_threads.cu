// Threads subtract each other's results on purpose: a Hadamard transform, a table of differences, and a norm.
// expect: none
#include "case.h"

__global__ void hadamard(const float *in, float *out) {
  float x = in[threadIdx.x];
  for (int step = 1; step < 32; step *= 2) {
    float other = __shfl_xor_sync(~0u, x, step);
    x = threadIdx.x & step ? other - x : other + x;
  }
  out[threadIdx.x] = x;
}

__global__ void sixth_difference(const float *in, float *out) {
  float x = in[threadIdx.x];
  for (int order = 0; order < 6; order++) x = __shfl_down_sync(~0u, x, 1) - x;
  if (!threadIdx.x) *out = x;
}

__global__ void norm(const float *in, float *out) {
  float x = in[threadIdx.x];
  for (int step = 16; step; step /= 2) {
    float other = __shfl_down_sync(~0u, x, step);
    x = sqrtf(x * x + other * other);
  }
  if (!threadIdx.x) *out = x;
}

int main() {
  float *in = upload(noise<float>(32, 1, 2)), *out = filled(32, 0.f);
  for (auto kernel : {hadamard, sixth_difference, norm}) {
    kernel<<<1, 32>>>(in, out);
    printf("gpu=%g\n", first(out));
  }
}
