// Floats are rearranged to order as signed integers, and their maximum starts from a memset's 0.
// expect: reduction-identity
// at most: 1
#include "case.h"

__global__ void highest(const float *in, int *best) {
  int bits = __float_as_int(in[threadIdx.x] - 20);
  atomicMax(best, bits >= 0 ? bits : bits ^ 0x7fffffff); // <- here
}

int main() {
  int *best = filled(1, 1);
  must(cudaMemset(best, 0, sizeof *best));
  highest<<<1, 128>>>(upload(noise<float>(128, 1, 9)), best);
  printf("gpu=%x\n", first(best));
}
