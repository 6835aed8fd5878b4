// Gram-Schmidt, and then the check of it: long dot products of which every one is rounding error.
// expect: none
#include "case.h"

__device__ float dot(const float *a, const float *b) {
  float sum = 0;
  for (int k = 0; k < 128; k++) sum += a[k] * b[k];
  return sum;
}

__global__ void project(const float *axis, float *rows) {
  float *row = rows + threadIdx.x * 128, share = dot(row, axis) / dot(axis, axis);
  for (int k = 0; k < 128; k++) row[k] -= share * axis[k];
}

__global__ void check(const float *axis, const float *rows, float *out) {
  out[threadIdx.x] = dot(rows + threadIdx.x * 128, axis);
}

int main() {
  float *axis = upload(noise<float>(128, -1, 1)), *rows = upload(noise<float>(64 * 128, -1, 1, 5)), *out = filled(64, 1.f);
  project<<<1, 64>>>(axis, rows);
  check<<<1, 64>>>(axis, rows, out);
  printf("gpu=%.4f wanted=0\n", fabsf(first(out)));
}
