// An ordinary TF32 product of signed values: three good digits, and fewer in the few sums that fall near zero.
// expect: none
// flags: -gencode arch=compute_90,code=[sm_90,compute_90]
#include "case.h"
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void stage(const float *a, const float *b, int depth, float *out) {
  fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> left;
  fragment<matrix_b, 16, 16, 8, precision::tf32, col_major> right;
  fragment<accumulator, 16, 16, 8, float> sum;
  fill_fragment(sum, 0.f);
  for (int k = 0; k < depth; k += 8) {
    load_matrix_sync(left, a + k, depth);
    load_matrix_sync(right, b + k, depth);
    for (int i = 0; i < left.num_elements; i++) left.x[i] = __float_to_tf32(left.x[i]);
    for (int i = 0; i < right.num_elements; i++) right.x[i] = __float_to_tf32(right.x[i]);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(out, sum, 16, mem_row_major);
}

int main() {
  auto a = noise<float>(16 * 64, -1, 1), b = noise<float>(16 * 64, -1, 1, 8);
  float *out = filled(256, 0.f);
  stage<<<1, 32>>>(upload(a), upload(b), 64, out);
  double host = 0;
  for (int k = 0; k < 64; k++) host += double(a[k]) * b[k];
  printf("gpu=%.3f host=%.3f\n", first(out), host);
}
