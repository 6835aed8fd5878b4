// One division makes a NaN and an infinity, which meet in a sum. That is one fault.
// expect: nan-born|inf-born
// at most: 1
#include "case.h"

__global__ void divide(float *values) { values[threadIdx.x] /= 0.f * threadIdx.x; } // <- here

__global__ void add(float *values) { values[2] = values[0] + values[1]; }

int main() {
  float *values = upload(std::vector<float>{0, 1, 0});
  divide<<<1, 2>>>(values);
  add<<<1, 1>>>(values);
  printf("%g\n", first(values + 2));
}
