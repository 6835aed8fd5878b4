// A cancelled variance comes out below 0, and the next kernel's root makes a NaN of it. The subtraction is the cause.
// expect: cancellation
// severity: error
// at most: 1
#include "case.h"

__global__ void spread(const float *in, float *out) {
  float sum = 0, squares = 0;
  for (int j = 0; j < 50; j++) sum += in[j * 32 + threadIdx.x], squares += in[j * 32 + threadIdx.x] * in[j * 32 + threadIdx.x];
  out[threadIdx.x] = squares / 50 - (sum / 50) * (sum / 50); // <- here
}

__global__ void root(const float *variances, float *out) { out[threadIdx.x] = sqrtf(variances[threadIdx.x]); }

int main() {
  float *variances = filled(32, 0.f), *out = filled(32, 0.f);
  spread<<<1, 32>>>(upload(noise<float>(50 * 32, 2999, 3001)), variances);
  root<<<1, 32>>>(variances, out);
  int nans = 0;
  for (float value : download(out, 32)) nans += value != value;
  printf("gpu=%d NaNs host=0\n", nans);
}
