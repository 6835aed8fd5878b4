// wmma in every type and shape, in both layouts, from global and from shared memory. The host checks each product.
// expect: none
// flags: -std=c++17 -gencode arch=compute_90,code=[sm_90,compute_90]
#include "case.h"
#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;

enum { PITCH = 32, ELEMENTS = PITCH * PITCH };

template <class T> __device__ T *staged(T *global, T *shared, bool stages) {
  for (int i = threadIdx.x; stages && i < ELEMENTS; i += 32) shared[i] = global[i];
  __syncwarp();
  return stages ? shared : global;
}

template <int M, int N, int K, class Factor, class Element, class Sum, bool FLIPPED>
__global__ void multiply(Element *a, Element *b, Sum *c) {
  __shared__ __align__(128) Element shared_a[ELEMENTS], shared_b[ELEMENTS];
  __shared__ __align__(128) Sum shared_c[ELEMENTS];
  fragment<matrix_a, M, N, K, Factor, std::conditional_t<FLIPPED, col_major, row_major>> left;
  fragment<matrix_b, M, N, K, Factor, std::conditional_t<FLIPPED, row_major, col_major>> right;
  fragment<accumulator, M, N, K, Sum> sums;
  load_matrix_sync(left, staged(a, shared_a, FLIPPED), PITCH);
  load_matrix_sync(right, staged(b, shared_b, !FLIPPED), PITCH);
  load_matrix_sync(sums, staged(c, shared_c, FLIPPED), PITCH, mem_row_major);
  mma_sync(sums, left, right, sums);
  store_matrix_sync(c, sums, PITCH, mem_col_major);
}

// Small whole numbers, so that every type has the exact product.
template <class T> std::vector<T> whole_numbers(unsigned seed) {
  std::vector<T> values;
  for (float value : noise<float>(ELEMENTS, std::is_unsigned_v<T> ? 0 : -6, 6, seed)) values.push_back(T(truncf(value)));
  return values;
}

template <int M, int N, int K, class Factor, class Element, class Sum, bool FLIPPED> int wrong_in() {
  auto a = whole_numbers<Element>(1), b = whole_numbers<Element>(2);
  auto c = whole_numbers<Sum>(3);
  Sum *sums = upload(c);
  multiply<M, N, K, Factor, Element, Sum, FLIPPED><<<1, 32>>>(upload(a), upload(b), sums);
  auto gpu = download(sums, ELEMENTS);
  auto at = [](int line, int k) { return FLIPPED ? k * PITCH + line : line * PITCH + k; };
  int wrong = 0;
  for (int row = 0; row < M; row++)
    for (int column = 0; column < N; column++) {
      float sum = c[row * PITCH + column];
      for (int k = 0; k < K; k++) sum += float(a[at(row, k)]) * float(b[at(column, k)]);
      wrong += sum != float(gpu[column * PITCH + row]);
    }
  return wrong;
}

template <int M, int N, int K, class Factor, class Element, class Sum> int wrong_in_layouts() {
  return wrong_in<M, N, K, Factor, Element, Sum, false>() + wrong_in<M, N, K, Factor, Element, Sum, true>();
}

template <class Factor, class Sum> int wrong_in_shapes() {
  return wrong_in_layouts<16, 16, 16, Factor, Factor, Sum>() + wrong_in_layouts<32, 8, 16, Factor, Factor, Sum>() +
         wrong_in_layouts<8, 32, 16, Factor, Factor, Sum>();
}

int main() {
  int wrong = wrong_in_shapes<half, float>() + wrong_in_shapes<half, half>() + wrong_in_shapes<__nv_bfloat16, float>() +
              wrong_in_shapes<signed char, int>() + wrong_in_shapes<unsigned char, int>() +
              wrong_in_layouts<16, 16, 8, precision::tf32, float, float>() +
              wrong_in_layouts<8, 8, 4, double, double, double>();
  printf("wrong=%d\n", wrong);
  return wrong != 0;
}
