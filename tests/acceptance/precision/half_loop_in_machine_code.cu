// A 16-bit count in a loop stalls where 1 rounds away, and there is only machine code.
// expect: accuracy-loss
// at most: 1
// flags: -gencode arch=compute_90,code=sm_90
#include "case.h"
#include <cuda_fp16.h>

__global__ void count(const int *keep, int size, __half *total) {
  __half sum = 0.f;
  for (int i = 0; i < size; i++)
    if (keep[i]) sum = __hadd(sum, __half(1.f)); // <- here
  *total = sum;
}

int main() {
  __half *total = filled(2, __half(0.f));
  count<<<1, 1>>>(filled(4096, 1), 4096, total);
  printf("gpu=%g host=4096\n", float(first(total)));
}
