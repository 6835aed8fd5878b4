// A quotient is used two lines below its division, in machine code.
// expect: integer-fault
// at most: 1
// flags: -gencode arch=compute_90,code=sm_90
#include "case.h"

__global__ void mean(const int *sum, const int *count, const int *offset, int *out) {
  int s = sum[threadIdx.x], n = count[threadIdx.x];
  int quotient = s / n; // <- here
  int shift = offset[threadIdx.x];
  out[threadIdx.x] = quotient + shift;
}

int main() {
  int *out = filled(32, 0);
  mean<<<1, 32>>>(filled(32, 7), filled(32, 0), filled(32, 3), out);
  printf("gpu=%d\n", first(out));
}
