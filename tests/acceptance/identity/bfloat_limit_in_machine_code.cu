// A 16-bit minimum starts from the type's largest number, and there is only machine code.
// expect: reduction-identity
// at most: 1
// flags: -gencode arch=compute_90,code=sm_90
#include "case.h"
#include <cuda_bf16.h>

__global__ void lowest(const __nv_bfloat16 *in, int count, __nv_bfloat16 *out) {
  __nv_bfloat16 best = 3.3895314e38f;
  for (int i = threadIdx.x; i < count; i += 32) best = __hmin(best, in[i]); // <- here
  for (int step = 16; step; step /= 2) best = __hmin(best, __shfl_down_sync(~0u, best, step)); // <- here
  if (!threadIdx.x) *out = best;
}

int main() {
  __nv_bfloat16 *out = filled(1, __nv_bfloat16(0.f));
  lowest<<<1, 32>>>(filled(256, __nv_bfloat16(INFINITY)), 256, out);
  printf("gpu=%g host=inf\n", float(first(out)));
}
