// The residual and the last step of Newton's iteration after each launch, on to where both are rounding error.
// expect: none
#include "case.h"

__global__ void improve(const float *a, float *x, float *steps) {
  int i = threadIdx.x;
  float next = 0.5f * (x[i] + a[i] / x[i]);
  steps[i] = next - x[i];
  x[i] = next;
}

__global__ void residual(const float *a, const float *x, float *out) {
  out[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x] - a[threadIdx.x];
}

int main() {
  float *a = upload(noise<float>(64, 1.9, 2.1)), *x = filled(64, 1.f), *steps = filled(64, 0.f), *out = filled(64, 0.f);
  for (int turn = 0; turn < 8; turn++) {
    improve<<<1, 64>>>(a, x, steps);
    residual<<<1, 64>>>(a, x, out);
    printf("gpu=%.0e,%.0e\n", first(steps), first(out));
  }
}
