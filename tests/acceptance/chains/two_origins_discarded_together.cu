// Two lines make NaNs, which meet in a product that a later kernel discards.
// expect: none
#include "case.h"

__global__ void root(const float *in, float *out) { out[threadIdx.x] = sqrtf(in[threadIdx.x]); }

__global__ void logarithm(const float *in, float *out) { out[threadIdx.x] = logf(in[threadIdx.x]); }

__global__ void multiply(const float *a, const float *b, float *out) { out[threadIdx.x] = a[threadIdx.x] * b[threadIdx.x]; }

__global__ void where_positive(const float *in, const float *term, float *out) {
  out[threadIdx.x] = in[threadIdx.x] > 0 ? term[threadIdx.x] : 0;
}

int main() {
  float *given = upload(noise<float>(32, -1, 1)), *roots = filled(32, 0.f), *logs = filled(32, 0.f);
  float *products = filled(32, 0.f), *out = filled(32, 0.f);
  root<<<1, 32>>>(given, roots);
  logarithm<<<1, 32>>>(given, logs);
  multiply<<<1, 32>>>(roots, logs, products);
  where_positive<<<1, 32>>>(given, products, out);
  printf("%g\n", download(out, 32)[31]);
}
