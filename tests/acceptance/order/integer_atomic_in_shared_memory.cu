// A block takes the maximum of negative floats through an integer atomic, so the lowest wins.
// expect: order-dependent
// at most: 1
#include "case.h"

__global__ void highest(const float *in, float *out) {
  __shared__ float best;
  float x = in[blockIdx.x * blockDim.x + threadIdx.x] - 20;
  if (!threadIdx.x) best = x;
  __syncthreads();
  atomicMax((int *)&best, __float_as_int(x)); // <- here
  __syncthreads();
  if (!threadIdx.x) out[blockIdx.x] = best;
}

int main() {
  float *out = filled(2, 0.f);
  highest<<<2, 64>>>(upload(noise<float>(128, 1, 9)), out);
  printf("gpu=%g\n", first(out));
}
