// Programs ask how well two values agree: a sweep with the last, a series with its function, a direction with itself.
// That they agree to rounding is the answer, although it has no good digit.
// expect: none
#include "case.h"

enum { POINTS = 256 };

__global__ void start(float *heat) { heat[threadIdx.x] = 300 + 10 * sinf(0.006f * threadIdx.x); }

__global__ void sweep(const float *heat, float *next) {
  int i = threadIdx.x;
  next[i] = i && i < POINTS - 1 ? heat[i] + 0.25f * (heat[i - 1] - 2 * heat[i] + heat[i + 1]) : heat[i];
}

__global__ void changes(const float *heat, const float *next, float *sizes, float *squares, float *shares) {
  int i = threadIdx.x;
  float change = next[i] - heat[i];
  sizes[i] = fabsf(change);
  squares[i] = change * change;
  shares[i] = fabsf(change / heat[i]);
}

__global__ void series_error(const float *angles, float *out) {
  float x = angles[threadIdx.x];
  out[threadIdx.x] = fabsf(sinf(x) - (x - x * x * x / 6 + x * x * x * x * x / 120));
}

__global__ void angle_with_itself(const float2 *vectors, float *out) {
  float2 v = vectors[threadIdx.x];
  float scale = rsqrtf(v.x * v.x + v.y * v.y), x = v.x * scale, y = v.y * scale;
  out[threadIdx.x] = acosf(fminf(x * x + y * y, 1));
}

int main() {
  float *heat = filled(POINTS, 0.f), *next = filled(POINTS, 0.f), *out[5];
  for (float *&each : out) each = filled(POINTS, 0.f);
  start<<<1, POINTS>>>(heat);
  for (int step = 0; step < 4; step++, std::swap(heat, next)) {
    sweep<<<1, POINTS>>>(heat, next);
    changes<<<1, POINTS>>>(heat, next, out[0], out[1], out[2]);
  }
  series_error<<<1, POINTS>>>(upload(noise<float>(POINTS, 0, 0.1)), out[3]);
  angle_with_itself<<<1, POINTS>>>((float2 *)upload(noise<float>(2 * POINTS, -1, 1)), out[4]);
  for (float *each : out) printf("%d", first(each) < 1e-3);
  printf(" wanted=11111\n");
}
