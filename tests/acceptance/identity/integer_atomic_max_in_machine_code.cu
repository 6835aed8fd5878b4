// A maximum of negative floats through an integer atomic starts from a memset's 0.
// expect: reduction-identity
// at most: 1
// flags: -gencode arch=compute_90,code=sm_90
#include "case.h"

__global__ void highest(const float *in, float *best) {
  atomicMax((int *)best, __float_as_int(in[threadIdx.x])); // <- here
}

int main() {
  float *best = filled(1, 1.f);
  must(cudaMemset(best, 0, sizeof *best));
  highest<<<1, 128>>>(upload(noise<float>(128, -9, -1)), best);
  printf("gpu=%g\n", first(best));
}
