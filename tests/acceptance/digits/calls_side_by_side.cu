// Two calls of one function, whose arguments are nearly the same or share their code, and a power with a constant.
// expect: cancellation
// lines: all
// at most: 4
#include "case.h"

__global__ void roots(const float *in, float *out) {
  float x = in[threadIdx.x];
  out[threadIdx.x] = powf(x + 1, 1 / 3.f) - powf(x, 1 / 3.f); // <- here
}

__global__ void growth(const float *in, float *out) {
  float x = 1e-7f * in[threadIdx.x];
  out[threadIdx.x] = (expf(x) - expf(-x)) / 2; // <- here
}

__global__ void radius(const float *in, float *out) {
  float u = 1e-8f * in[threadIdx.x];
  out[threadIdx.x] = sqrtf(-logf(1 - u)); // <- here
}

__global__ void waves(const double *in, double *out) {
  double x = 1e-9 * in[threadIdx.x];
  out[threadIdx.x] = (x - sin(x)) / tan(x); // <- here
}

int main() {
  float *in = upload(noise<float>(64, 1, 2)), *out[] = {filled(64, 0.f), filled(64, 0.f), filled(64, 0.f)};
  double *wide = filled(64, 0.0);
  roots<<<1, 64>>>(upload(noise<float>(64, 1e7, 2e7)), out[0]);
  growth<<<1, 64>>>(in, out[1]);
  radius<<<1, 64>>>(in, out[2]);
  waves<<<1, 64>>>(upload(noise<double>(64, 1, 2)), wide);
  printf("gpu=%.3g,%.3g,%.3g,%.3g\n", first(out[0]), first(out[1]), first(out[2]), first(wide));
}
