// A policy has hardly moved, and its divergence from the last one is estimated sample by sample. Like a variance, that
// is a square left over from a subtraction. The errors lean one way, so the mean is off too; with expm1f it is good.
// expect: cancellation
// at most: 1
#include "case.h"

enum { SAMPLES = 1024 };

__global__ void estimate(const float *now, const float *before, float *out, float *cured) {
  float change = now[threadIdx.x] - before[threadIdx.x];
  out[threadIdx.x] = (expf(change) - 1) - change; // <- here
  cured[threadIdx.x] = expm1f(change) - change;
}

__global__ void average(const float *in, float *out) {
  float sum = 0;
  for (int i = 0; i < SAMPLES; i++) sum += in[i];
  *out = sum / SAMPLES;
}

int main() {
  auto before = noise<float>(SAMPLES, -3, -1), now = noise<float>(SAMPLES, -2e-3, 2e-3, 5);
  for (int i = 0; i < SAMPLES; i++) now[i] += before[i];
  float *each = filled(SAMPLES, 0.f), *cured = filled(SAMPLES, 0.f), *means = filled(2, 0.f);
  estimate<<<1, SAMPLES>>>(upload(now), upload(before), each, cured);
  average<<<1, 1>>>(each, means);
  average<<<1, 1>>>(cured, means + 1);
  printf("gpu=%.3e wanted=%.3e\n", first(means), first(means + 1));
}
