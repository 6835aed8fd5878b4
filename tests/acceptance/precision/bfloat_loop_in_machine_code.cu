// A 16-bit count in a loop stalls where 1 rounds away, and there is only machine code.
// expect: accuracy-loss
// at most: 1
// flags: -gencode arch=compute_90,code=sm_90
#include "case.h"
#include <cuda_bf16.h>

__global__ void count(const int *keep, int size, __nv_bfloat16 *total) {
  __nv_bfloat16 sum = 0.f;
  for (int i = 0; i < size; i++)
    if (keep[i]) sum = __hadd(sum, __nv_bfloat16(1.f)); // <- here
  *total = sum;
}

int main() {
  __nv_bfloat16 *total = filled(2, __nv_bfloat16(0.f));
  count<<<1, 1>>>(filled(4096, 1), 4096, total);
  printf("gpu=%g host=4096\n", float(first(total)));
}
