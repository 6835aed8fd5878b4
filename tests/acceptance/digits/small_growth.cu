// Four formulas that take 1 from something next to it, in the open or inside a function, in float and in double.
// expect: cancellation
// lines: all
// at most: 4
#include "case.h"

__global__ void stage(const float *in, float *a, float *b, float *c, double *d) {
  float x = in[threadIdx.x];
  a[threadIdx.x] = (1 - expf(-x)) / x; // <- here
  b[threadIdx.x] = logf(1 + x);        // <- here
  c[threadIdx.x] = acosf(cosf(1000 * x)); // <- here
  double y = 1e-9 * x;
  d[threadIdx.x] = (exp(y) - 1) / y; // <- here
}

int main() {
  float *a = filled(64, 0.f), *b = filled(64, 0.f), *c = filled(64, 0.f);
  double *d = filled(64, 0.0);
  stage<<<1, 64>>>(upload(noise<float>(64, 1e-7, 4e-7)), a, b, c, d);
  printf("gpu=%.3g,%.3g,%.3g,%.3g\n", first(a), first(b), first(c), first(d));
}
