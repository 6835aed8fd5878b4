// Of 200,000 row minima, taken 50 times, one is over infinities alone, and only from the 40th time on.
// expect: reduction-identity
// at most: 1
// slow: the simulated GPU takes minutes over its ten million blocks
#include "case.h"

__global__ void nearest(const float *distance, float *out) {
  float best = fminf(FLT_MAX, distance[blockIdx.x * 32 + threadIdx.x]);                              // <- here
  for (int lane = 16; lane; lane /= 2) best = fminf(best, __shfl_xor_sync(~0u, best, lane)); // <- here
  if (threadIdx.x == 0) out[blockIdx.x] = best;
}

int main() {
  const int rows = 200000, odd = 123457;
  float *distance = upload(noise<float>(rows * 32, 1, 100)), *out = filled(rows, 0.f);
  std::vector<float> unreachable(32, INFINITY);
  for (int round = 1; round <= 50; round++) {
    if (round == 40) must(cudaMemcpy(distance + odd * 32, unreachable.data(), 128, cudaMemcpyHostToDevice));
    nearest<<<rows, 32>>>(distance, out);
  }
  printf("gpu=%g host=inf\n", first(out + odd));
}
