// The advice for fast_power.cu, applied.
// expect: none
#include "case.h"

__global__ void raise(const float *in, float exponent, float *out) {
  out[threadIdx.x] = powf(in[threadIdx.x], exponent);
}

int main() {
  float *out = filled(32, 0.f);
  raise<<<1, 32>>>(filled(32, -2.f), 3, out);
  printf("gpu=%g\n", first(out));
}
