// No test of the index: the last threads store past the newest allocation, on a page that none has. It does not fault.
// expect: out-of-bounds
// flags: -gencode arch=compute_90,code=sm_90 -lineinfo
// at most: 1
#include "case.h"

__global__ void number(int *out) { out[blockIdx.x * blockDim.x + threadIdx.x] = blockIdx.x + 1; } // <- here

int main() {
  int *out = filled(1024, 0);
  number<<<6, 192>>>(out);
  printf("gpu=%d wanted=1\n", first(out));
}
