// One load takes the first array's end and then the second's start, which follows it. Both pointers count from 1.
// expect: none
#include "case.h"

__global__ void join(const float *a, const float *b, int count, float *out) {
  int i = threadIdx.x + 1;
  out[threadIdx.x] = *(i <= count ? a + i : b + (i - count));
}

__global__ void add(const float *__restrict__ a, const float *__restrict__ b, int count, float *__restrict__ out) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) out[i] += a[i] + b[i];
}

int main() {
  float *out = filled(256, 0.f), *a = filled(128, 1.f), *b = filled(128, 2.f);
  join<<<1, 256>>>(a - 1, b - 1, 128, out);
  add<<<1, 8>>>(a, b, 128, out);
  printf("gpu=%g wanted=4\n", first(out));
}
