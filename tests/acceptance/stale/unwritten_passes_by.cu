// One kernel copies unwritten memory, and another converts it before the real values arrive.
// expect: none
#include "case.h"

__global__ void copy(const float *in, float *out) { out[threadIdx.x] = in[threadIdx.x]; }

__global__ void widen(const float *in, double *out) { out[threadIdx.x] = in[threadIdx.x]; }

int main() {
  float *spare, *other = filled(64, 1.f), *values = filled(64, 2.f);
  double *wide = filled(64, 0.0);
  must(cudaMalloc(&spare, 64 * sizeof(float)));
  copy<<<1, 64>>>(spare, other);
  download(other, 64);
  widen<<<1, 64>>>(spare, wide);
  widen<<<1, 64>>>(values, wide);
  printf("gpu=%g wanted=2\n", first(wide));
}
