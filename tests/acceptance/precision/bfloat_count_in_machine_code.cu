// A 16-bit count stalls where 1 rounds away, and there is only machine code.
// expect: accuracy-loss
// at most: 1
// flags: -gencode arch=compute_90,code=sm_90
#include "case.h"
#include <cuda_bf16.h>

__global__ void count(__nv_bfloat16 *total) { atomicAdd(total, __nv_bfloat16(1.f)); } // <- here

int main() {
  __nv_bfloat16 *total = filled(2, __nv_bfloat16(0.f));
  count<<<128, 32>>>(total);
  printf("gpu=%g host=4096\n", float(first(total)));
}
