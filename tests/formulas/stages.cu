// A variance whose mean square is rounded in one kernel, halved in a second and cancelled in a third.
#include "case.h"

__global__ void squares(const float *in, float *out) {
  float a = in[threadIdx.x], b = in[32 + threadIdx.x];
  out[threadIdx.x] = a * a + b * b;
}

__global__ void halve(const float *in, float *out) { out[threadIdx.x] = in[threadIdx.x] / 2; }

__global__ void spread(const float *in, const float *mean_square, float *out) {
  double mean = (double(in[threadIdx.x]) + in[32 + threadIdx.x]) / 2;
  out[threadIdx.x] = mean_square[threadIdx.x] - mean * mean;
}

int main() {
  float *in = upload(noise<float>(64, 2999, 3001)), *sums = filled(32, 0.f), *means = filled(32, 0.f);
  float *out = filled(32, 0.f);
  squares<<<1, 32>>>(in, sums);
  halve<<<1, 32>>>(sums, means);
  spread<<<1, 32>>>(in, means, out);
  printf("%g\n", first(out));
}
