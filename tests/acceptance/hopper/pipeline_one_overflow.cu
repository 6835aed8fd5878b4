// The product is too large to replay whole, and one of its outputs exceeds 65504. The scan sees it, and its tile is replayed.
// expect: inf-born
// at most: 1
// says: exact 82944,
// flags: -gencode arch=compute_90a,code=[sm_90a,compute_90a]
#include "pipeline.h"

constexpr int N = 1024, ROW = 613, COLUMN = 421;

struct Round {
  __device__ __half2 operator()(float x, float y) const { return __floats2half2_rn(x, y); } // <- here
};

int main() {
  auto a = noise<__half>(N * N, -1, 1), b = noise<__half>(N * N, -1, 1, 8);
  for (int k = 0; k < N; k++) a[ROW * N + k] = b[COLUMN * N + k] = 9.f;
  printf("gpu=%g host=82944\n", float(product(upload(a), upload(b), N, N, N, Round())[ROW * N + COLUMN]));
}
