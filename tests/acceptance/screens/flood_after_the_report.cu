// Every other element is a NaN, and the program carries on long after it has read one. That stays one finding, and a
// later fault in other memory is still another.
// expect: nan-born inf-born
// severity: error
// lines: all
// at most: 2
#include "case.h"

constexpr int BLOCKS = 2048, THREADS = 128;

__global__ void root(float *out) { out[blockIdx.x * THREADS + threadIdx.x] = sqrtf(threadIdx.x % 2 - 0.5f); } // <- here

__global__ void halve(float *values) { values[blockIdx.x * THREADS + threadIdx.x] /= 2; }

__global__ void sample(const float *values, float *out) { out[threadIdx.x] = 3 * values[threadIdx.x]; }

__global__ void square(float *value) { *value *= *value; } // <- here

int main() {
  float *values = filled(BLOCKS * THREADS, 0.f), *logged = filled(32, 0.f), *other = filled(1, 3e19f);
  root<<<BLOCKS, THREADS>>>(values);
  for (int round = 0; round < 6; round++) halve<<<BLOCKS, THREADS>>>(values);
  for (int step = 0; step < 200; step++) {
    sample<<<1, 32>>>(values + step * 32, logged);
    printf("%f\n", first(logged));
  }
  square<<<1, 1>>>(other);
  printf("%f\n", first(other));
}
