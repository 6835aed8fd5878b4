// A 16-bit count stalls where 1 rounds away, and there is only machine code.
// expect: accuracy-loss
// at most: 1
// flags: -gencode arch=compute_90,code=sm_90
#include "case.h"
#include <cuda_fp16.h>

__global__ void count(__half *total) { atomicAdd(total, __half(1.f)); } // <- here

int main() {
  __half *total = filled(2, __half(0.f));
  count<<<128, 32>>>(total);
  printf("gpu=%g host=4096\n", float(first(total)));
}
