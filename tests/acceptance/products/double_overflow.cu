// One term of a product of doubles overflows on the tensor cores.
// expect: inf-born
// severity: error
// at most: 1
// flags: -gencode arch=compute_90,code=[sm_90,compute_90]
#include "case.h"
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void multiply(const double *a, const double *b, double *c) {
  fragment<matrix_a, 8, 8, 4, double, row_major> left;
  fragment<matrix_b, 8, 8, 4, double, col_major> right;
  fragment<accumulator, 8, 8, 4, double> sums;
  fill_fragment(sums, 0.0);
  load_matrix_sync(left, a, 4);
  load_matrix_sync(right, b, 4);
  mma_sync(sums, left, right, sums); // <- here
  store_matrix_sync(c, sums, 8, mem_row_major);
}

int main() {
  auto a = noise<double>(32, 1, 2), b = noise<double>(32, 1, 2, 2);
  a[5 * 4 + 2] = b[3 * 4 + 2] = 1e200;
  double *c = filled(64, 0.0);
  multiply<<<1, 32>>>(upload(a), upload(b), c);
  printf("%g\n", download(c, 64)[5 * 8 + 3]);
}
