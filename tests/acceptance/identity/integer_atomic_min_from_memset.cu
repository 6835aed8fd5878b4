// A minimum of positive floats through an integer atomic starts from a memset's 0.
// expect: reduction-identity
// at most: 1
#include "case.h"

__global__ void lowest(const float *in, float *best) {
  atomicMin((int *)best, __float_as_int(in[threadIdx.x])); // <- here
}

int main() {
  float *best = filled(1, 1.f);
  must(cudaMemset(best, 0, sizeof *best));
  lowest<<<1, 128>>>(upload(noise<float>(128, 1, 9)), best);
  printf("gpu=%g\n", first(best));
}
