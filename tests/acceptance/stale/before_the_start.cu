// A stencil in machine code has no left edge, and reads the end of the allocation before.
// expect: out-of-bounds
// flags: -gencode arch=compute_90,code=sm_90 -lineinfo
// at most: 1
#include "case.h"

__global__ void upwind(const double *in, double *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] - in[i - 1]; // <- here
}

int main() {
  double *out = filled(256, 0.0), *other = filled(64, 9.0), *in = filled(256, 2.0);
  upwind<<<2, 128>>>(in, out);
  printf("gpu=%g other=%g\n", first(out), first(other));
}
