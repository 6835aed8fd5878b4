// Each of 64 threads adds a tenth a million times, and its float total ends 1% too high.
// expect: accuracy-loss
// at most: 1
#include "case.h"

__global__ void total(const float *step, int count, float *out) {
  float sum = 0;
  for (int i = 0; i < count; i++) sum += step[0]; // <- here
  out[threadIdx.x] = sum;
}

int main() {
  float *out = filled(64, 0.f);
  total<<<1, 64>>>(filled(1, 0.1f), 1 << 21, out);
  printf("gpu=%g host=209715.2\n", first(out));
}
