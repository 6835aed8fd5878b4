// An earlier kernel makes one NaN in A. It comes through the copy engine and the product, into a whole row.
// expect: nan-born
// at most: 1
// flags: -gencode arch=compute_90a,code=[sm_90a,compute_90a]
#include "pipeline.h"

constexpr int M = 256, N = 64, K = 128;

__global__ void prepare(const float *in, __half *a) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  a[i] = sqrtf(in[i]); // <- here
}

struct Round {
  __device__ __half2 operator()(float x, float y) const { return __floats2half2_rn(x, y); }
};

int main() {
  auto in = noise<float>(M * K, 0, 1);
  in[201 * K + 77] = -1;
  __half *a = filled(M * K, __half(0.f));
  prepare<<<M, K>>>(upload(in), a);
  printf("gpu=%g\n", float(product(a, upload(noise<__half>(N * K, -1, 1, 8)), M, N, K, Round())[201 * N]));
}
