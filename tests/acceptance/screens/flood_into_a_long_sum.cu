// A flood of NaNs goes into a sum that is too long to follow to its store. That is no sign that the sum discards them.
// expect: nan-born
// severity: warning
// at most: 1
#include "case.h"

constexpr int ROWS = 4096, COLUMNS = 128;

__global__ void root(const float *in, float *out) { out[blockIdx.x * COLUMNS + threadIdx.x] = sqrtf(*in); } // <- here

__global__ void halve(float *values) { values[blockIdx.x * COLUMNS + threadIdx.x] /= 2; }

__global__ void sum_columns(const float *in, float *sums) {
  float sum = 0;
  for (int row = 0; row < ROWS; row++) sum += in[row * COLUMNS + threadIdx.x];
  sums[threadIdx.x] = sum;
}

int main() {
  float *a = filled(ROWS * COLUMNS, 0.f), *sums = filled(COLUMNS, 0.f);
  root<<<ROWS, COLUMNS>>>(filled(1, -1.f), a);
  for (int round = 0; round < 8; round++) halve<<<ROWS, COLUMNS>>>(a);
  sum_columns<<<1, COLUMNS>>>(a, sums);
  must(cudaDeviceSynchronize());
}
