// A check that an integrator keeps energy. The drift is a few roundings of the energy and has no good digit, which is
// the answer that the program hoped for.
// expect: none
#include "case.h"

__device__ float energy(float2 p, float2 v) { return 0.5f * (v.x * v.x + v.y * v.y) - rsqrtf(p.x * p.x + p.y * p.y); }

__global__ void measure(const float2 *p, const float2 *v, float *out) {
  out[threadIdx.x] = energy(p[threadIdx.x], v[threadIdx.x]);
}

__global__ void leap(float2 *places, float2 *speeds, float dt) {
  float2 p = places[threadIdx.x], v = speeds[threadIdx.x];
  p.x += dt / 2 * v.x, p.y += dt / 2 * v.y;
  float r = rsqrtf(p.x * p.x + p.y * p.y), pull = dt * r * r * r;
  v.x -= pull * p.x, v.y -= pull * p.y;
  p.x += dt / 2 * v.x, p.y += dt / 2 * v.y;
  places[threadIdx.x] = p, speeds[threadIdx.x] = v;
}

__global__ void drift(const float2 *p, const float2 *v, const float *before, float *out) {
  out[threadIdx.x] = (energy(p[threadIdx.x], v[threadIdx.x]) - before[threadIdx.x]) / before[threadIdx.x];
}

int main() {
  float *x = upload(noise<float>(128, 0.8, 1.2)), *v = upload(noise<float>(128, -0.6, 0.6, 3));
  float *before = filled(64, 0.f), *orbits = filled(64, 0.f);
  measure<<<1, 64>>>((float2 *)x, (float2 *)v, before);
  for (int step = 0; step < 3; step++) {
    leap<<<1, 64>>>((float2 *)x, (float2 *)v, 0.02f);
    drift<<<1, 64>>>((float2 *)x, (float2 *)v, before, orbits);
  }
  printf("%d wanted=1\n", fabsf(first(orbits)) < 1e-4);
}
