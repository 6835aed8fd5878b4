// No flag gives a negative base a root.
// expect: nan-born
// at most: 1
// flags: -use_fast_math
#include "case.h"

__global__ void raise(const float *in, float exponent, float *out) {
  out[threadIdx.x] = powf(in[threadIdx.x], exponent); // <- here
}

int main() {
  float *out = filled(32, 0.f);
  raise<<<1, 32>>>(filled(32, -2.f), 0.5f, out);
  printf("gpu=%g\n", first(out));
}
