// The input ends exactly where the output starts, so the stray read lands in another argument's allocation.
// expect: out-of-bounds
// varies: what the memory held
// at most: 1
#include "case.h"

__global__ void differences(const float *in, float *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i + 1024] = in[i + 1] - in[i]; // <- here
}

int main() {
  float *in = filled(1024, 6.f), *out = filled(2048, 0.f);
  differences<<<4, 256>>>(in, out);
  printf("gpu=%g wanted=0\n", first(out + 2047));
}
