// Adam in float on a bowl, until the gradients are rounding error and the updates no longer land.
// expect: none
#include "case.h"

__global__ void slope(const float *w, const float *best, float *g) { g[threadIdx.x] = 2 * (w[threadIdx.x] - best[threadIdx.x]); }

__global__ void adam(const float *g, int step, float rate, float *m, float *v, float *w) {
  int i = threadIdx.x;
  m[i] = 0.9f * m[i] + 0.1f * g[i];
  v[i] = 0.999f * v[i] + 0.001f * g[i] * g[i];
  w[i] -= rate * m[i] / (1 - powf(0.9f, step)) / (sqrtf(v[i] / (1 - powf(0.999f, step))) + 1e-8f);
}

int main() {
  auto wanted = noise<float>(64, -2, 2);
  float *best = upload(wanted), *w = filled(64, 0.5f), *g = filled(64, 0.f), *m = filled(64, 0.f), *v = filled(64, 0.f);
  for (int step = 1; step <= 600; step++) {
    slope<<<1, 64>>>(w, best, g);
    adam<<<1, 64>>>(g, step, 0.05f, m, v, w);
  }
  printf("gpu=%.4f wanted=%.4f\n", first(w), wanted[0]);
}
