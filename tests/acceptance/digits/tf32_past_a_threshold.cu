// A library's product ends with a threshold, which a NaN switches off. The digits that TF32 took are missed a kernel later.
// expect: narrowing
// also: cancellation
// flags: -gencode arch=compute_90,code=[sm_90,compute_90]
#include "case.h"
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void multiply(const float *a, const float *b, float threshold, float *out) {
  fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> left;
  fragment<matrix_b, 16, 16, 8, precision::tf32, col_major> right;
  fragment<accumulator, 16, 16, 8, float> sum;
  fill_fragment(sum, 0.f);
  load_matrix_sync(left, a, 8);
  load_matrix_sync(right, b, 8);
  for (float &x : left.x) x = __float_to_tf32(x);  // <- here
  for (float &x : right.x) x = __float_to_tf32(x); // <- here
  mma_sync(sum, left, right, sum);
  for (float &x : sum.x) x = fmaxf(x, threshold);
  store_matrix_sync(out, sum, 16, mem_row_major);
}

__global__ void distances(const float *a, const float *b, const float *products, float *out) {
  float lengths = 0;
  for (int k = 0; k < 8; k++) {
    float p = a[threadIdx.x / 16 * 8 + k], q = b[threadIdx.x % 16 * 8 + k];
    lengths += p * p + q * q;
  }
  out[threadIdx.x] = lengths - 2 * products[threadIdx.x];
}

int main() {
  float *a = upload(noise<float>(128, 3, 3.04)), *b = upload(noise<float>(128, 3, 3.04, 8));
  float *products = filled(256, 0.f), *out = filled(256, 0.f);
  multiply<<<1, 32>>>(a, b, NAN, products);
  distances<<<1, 256>>>(a, b, products, out);
  printf("gpu=%.4f\n", first(out));
}
