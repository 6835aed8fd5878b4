// The cures for the usual cancellations, with the inputs that would need them.
// expect: none
#include "case.h"

__global__ void stage(const float *small, const float *large, float *out) {
  int i = threadIdx.x;
  float x = small[i], y = large[i], u = 1 + x, half = sinf(x / 2);
  out[i] = expm1f(x);
  out[64 + i] = u == 1 ? x : logf(u) * x / (u - 1);
  out[128 + i] = 2 * half * half / (x * x);
  out[192 + i] = 1 / (sqrtf(y + 1) + sqrtf(y));
  out[256 + i] = (expf(x) - 1) / logf(expf(x));
  out[320 + i] = y - (float)(int)y;
}

int main() {
  float *out = filled(384, 0.f);
  stage<<<1, 64>>>(upload(noise<float>(64, 2e-7, 9e-7)), upload(noise<float>(64, 1e6, 2e6)), out);
  printf("gpu=%.4g\n", first(out));
}
