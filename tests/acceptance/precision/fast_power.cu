// Fast math takes a power through a logarithm, which a negative base does not have.
// expect: approximation
// at most: 1
// names: message=*powf(-2,?3)*not?-8 fix=*without?-use_fast_math*
// flags: -use_fast_math
#include "case.h"

__global__ void raise(const float *in, float exponent, float *out) {
  out[threadIdx.x] = powf(in[threadIdx.x], exponent); // <- here
}

int main() {
  float *out = filled(32, 0.f);
  raise<<<1, 32>>>(filled(32, -2.f), 3, out);
  printf("gpu=%g\n", first(out));
}
