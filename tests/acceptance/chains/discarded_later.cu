// p log p is a NaN where p is 0, and the next kernel loads only the other terms.
// expect: none
#include "case.h"

__global__ void terms(const float *p, float *out) { out[threadIdx.x] = p[threadIdx.x] * logf(p[threadIdx.x]); }

__global__ void where_positive(const float *p, const float *term, const float *otherwise, float *out) {
  out[threadIdx.x] = *(p[threadIdx.x] > 0 ? term + threadIdx.x : otherwise);
}

int main() {
  auto chances = noise<float>(64, 0.1, 0.9);
  chances[3] = chances[40] = 0;
  float *p = upload(chances), *term = filled(64, 0.f), *out = filled(64, 0.f);
  terms<<<1, 64>>>(p, term);
  where_positive<<<1, 64>>>(p, term, filled(1, 0.f), out);
  printf("%g\n", first(out + 3));
}
