// The usual pair of integer atomics orders floats rightly, but its maximum starts from a memset's 0.
// expect: reduction-identity
// at most: 1
#include "case.h"

__global__ void highest(const float *in, float *best) {
  float x = in[threadIdx.x] - 20;
  if (x >= 0) atomicMax((int *)best, __float_as_int(x));
  else atomicMin((unsigned *)best, __float_as_uint(x)); // <- here
}

int main() {
  float *best = filled(1, 1.f);
  must(cudaMemset(best, 0, sizeof *best));
  highest<<<1, 128>>>(upload(noise<float>(128, 1, 9)), best);
  printf("gpu=%g\n", first(best));
}
