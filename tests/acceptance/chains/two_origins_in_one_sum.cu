// Two lines make NaNs, which meet in one sum.
// expect: nan-born
// lines: all
// severity: error
// at most: 2
#include "case.h"

__global__ void ratio(const float *a, const float *b, float *out) { out[threadIdx.x] = a[threadIdx.x] / b[threadIdx.x]; } // <- here

__global__ void root(float *out) { *out = sqrtf(-*out); } // <- here

__global__ void add_up(const float *in, float *sum) {
  for (int i = 0; i < 32; i++) *sum += in[i];
}

int main() {
  auto a = noise<float>(32, 1, 2), b = a;
  a[5] = b[5] = 0;
  float *terms = filled(32, 0.f), *sum = filled(1, 0.f);
  ratio<<<1, 32>>>(upload(a), upload(b), terms);
  root<<<1, 1>>>(terms + 9);
  add_up<<<1, 1>>>(terms, sum);
  printf("%g\n", first(sum));
}
