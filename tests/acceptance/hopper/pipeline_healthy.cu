// A healthy product whose edges leave partial tiles on every side. The host checks every output.
// expect: none
// flags: -gencode arch=compute_90a,code=[sm_90a,compute_90a]
#include "pipeline.h"

constexpr int M = 300, N = 216, K = 328;

struct Round {
  __device__ __half2 operator()(float x, float y) const { return __floats2half2_rn(x, y); }
};

int main() {
  auto a = noise<__half>(M * K, -1, 1), b = noise<__half>(N * K, -1, 1, 8);
  auto gpu = product(upload(a), upload(b), M, N, K, Round());
  int wrong = 0;
  for (int i = 0; i < M * N; i++) {
    double host = 0;
    for (int k = 0; k < K; k++) host += double(float(a[i / N * K + k])) * float(b[i % N * K + k]);
    wrong += !(fabs(float(gpu[i]) - host) < 0.02);
  }
  printf("gpu=%g wrong=%d\n", float(gpu[0]), wrong);
  return wrong != 0;
}
