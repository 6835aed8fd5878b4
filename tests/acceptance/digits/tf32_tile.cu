// A tensor core takes the steps between readings near 1000. TF32 keeps only halves there, so steps of 0.05 are 0 or 0.5.
// expect: narrowing
// at most: 1
// flags: -gencode arch=compute_90,code=[sm_90,compute_90]
#include "case.h"
#include <mma.h>
using namespace nvcuda::wmma;

__global__ void stage(const float *readings, const float *stencil, float *out) {
  fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> left;
  fragment<matrix_b, 16, 16, 8, precision::tf32, col_major> right;
  fragment<accumulator, 16, 16, 8, float> steps;
  load_matrix_sync(left, readings, 8);
  load_matrix_sync(right, stencil, 8);
  for (int i = 0; i < left.num_elements; i++) left.x[i] = __float_to_tf32(left.x[i]); // <- here
  for (int i = 0; i < right.num_elements; i++) right.x[i] = __float_to_tf32(right.x[i]);
  fill_fragment(steps, 0.f);
  mma_sync(steps, left, right, steps); // <- here
  store_matrix_sync(out, steps, 16, mem_row_major);
}

int main() {
  std::vector<float> readings(16 * 8), stencil(16 * 8, 0.f);
  for (int i = 0; i < 16 * 8; i++) readings[i] = 1000 + 0.05f * i;
  for (int column = 0; column < 16; column++) {
    stencil[column * 8 + column % 7] = -1;
    stencil[column * 8 + column % 7 + 1] = 1;
  }
  float *out = filled(256, -1.f);
  stage<<<1, 32>>>(upload(readings), upload(stencil), out);
  printf("gpu=%.3g host=%.3g\n", first(out), readings[1] - readings[0]);
}
