// Chaos loses every digit in any precision, a little in each step. No line is to blame.
// expect: none
#include "case.h"

__global__ void stage(float *out, float *waves) {
  float x = (threadIdx.x + 1) / 128.f;
  for (int step = 0; step < 20 + threadIdx.x; step++) x = 3.875f * x * (1 - x);
  out[threadIdx.x] = x - 0.5f;
  float wave = sinf(threadIdx.x * 12.9898f + 78.233f) * 43758.5453f;
  waves[threadIdx.x] = wave - floorf(wave);
}

int main() {
  float *out = filled(64, 0.f), *waves = filled(64, 0.f);
  stage<<<1, 64>>>(out, waves);
  printf("gpu=%.1f,%.1f\n", first(out), first(waves));
}
