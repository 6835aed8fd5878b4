// The assembler reduces a warp's operands before it makes one atomic of them, and replay has to do the same.
// expect: none
// flags: -gencode arch=compute_90,code=sm_90
#include "case.h"

__global__ void highest(const float *in, float *best) { atomicMax((int *)best, __float_as_int(in[threadIdx.x])); }

int main() {
  auto values = noise<float>(64, 1, 2);
  values[7] = 50;
  float *best = filled(1, 0.f);
  highest<<<1, 64>>>(upload(values), best);
  printf("gpu=%g\n", first(best));
  return first(best) != 50;
}
