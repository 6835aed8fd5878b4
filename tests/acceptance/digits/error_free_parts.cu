// Code that takes rounding errors out on purpose: two-sum, two-product, Neumaier's sum, a split into two halves, a
// quantiser's own error, and rounding by a magic constant.
// expect: none
#include "case.h"
#include <cuda_bf16.h>

__global__ void parts(const float *a, const float *b, float *out) {
  int i = threadIdx.x;
  float sum = a[i] + b[i], part = sum - a[i], product = __fmul_rn(a[i], b[i]);
  out[i] = (a[i] - (sum - part)) + (b[i] - part);
  out[64 + i] = fmaf(a[i], b[i], -product);
  out[128 + i] = a[i] - float(__float2bfloat16(a[i]));
  out[192 + i] = __fadd_rn(b[i] * 3.3f, 12582912.f) - 12582912.f;
  out[256 + i] = b[i] - rintf(b[i] * 12.7f) / 12.7f;
}

__global__ void neumaier(const float *terms, float *totals, float *lost) {
  int i = threadIdx.x;
  float next = totals[i] + terms[i];
  lost[i] += (totals[i] - next) + terms[i];
  totals[i] = next;
}

int main() {
  float *a = upload(noise<float>(64, 1000, 2000)), *b = upload(noise<float>(64, 0.1, 0.4, 3)), *out = filled(320, 0.f);
  float *totals = filled(64, 1e7f), *lost = filled(64, 0.f);
  parts<<<1, 64>>>(a, b, out);
  for (int step = 0; step < 300; step++) neumaier<<<1, 64>>>(b, totals, lost);
  printf("gpu=%.3g,%.0f\n", first(out), double(first(totals)) + first(lost));
}
