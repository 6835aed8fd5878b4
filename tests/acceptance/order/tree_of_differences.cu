// A tree in shared memory subtracts, and the host's loop gives something else.
// expect: order-dependent
// at most: 1
#include "case.h"

__global__ void balance(const float *in, float *out) {
  __shared__ float part[64];
  part[threadIdx.x] = in[threadIdx.x];
  for (int half = 32; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) part[threadIdx.x] -= part[threadIdx.x + half]; // <- here
  }
  if (!threadIdx.x) *out = part[0];
}

int main() {
  float *out = filled(1, 0.f);
  balance<<<1, 64>>>(upload(noise<float>(64, 1, 2)), out);
  printf("gpu=%g\n", first(out));
}
