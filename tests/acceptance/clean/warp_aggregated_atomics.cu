// The assembler reduces a warp's operands before it makes one atomic of them, and replay has to do the same.
// expect: none
// flags: -gencode arch=compute_90,code=sm_90
#include "case.h"

__global__ void highest(const float *in, float *best) { atomicMax((int *)best, __float_as_int(in[threadIdx.x])); }

__global__ void lowest(const float *in, float *best) {
  float x = in[threadIdx.x] - 1.5f;
  if (x >= 0) atomicMin((int *)best, __float_as_int(x));
  else atomicMax((unsigned *)best, __float_as_uint(x));
}

int main() {
  auto values = noise<float>(64, 1, 2);
  values[7] = 50;
  values[9] = -6.5f;
  float *best = filled(1, 0.f), *least = filled(1, INFINITY);
  lowest<<<1, 64>>>(upload(values), least);
  highest<<<1, 64>>>(upload(values), best);
  printf("gpu=%g\n", first(best));
  return first(best) != 50 || first(least) != -8;
}
