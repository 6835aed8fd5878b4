// The machine code was compiled for an older target than the PTX beside it, and its source says so.
// expect: none
// flags: -gencode arch=compute_80,code=sm_90 -gencode arch=compute_90,code=compute_90
#include "case.h"

__global__ void scale(const float *in, float *out) {
#ifdef __CUDA_ARCH__
  out[threadIdx.x] = in[threadIdx.x] * __CUDA_ARCH__;
#endif
}

int main() {
  float *out = filled(32, 0.f);
  scale<<<1, 32>>>(filled(32, 1.f), out);
  printf("gpu=%g\n", first(out));
}
