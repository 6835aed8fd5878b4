// Of 300,000 differences of roots, only the last block's cancel. They have an array of their own.
// expect: cancellation
// options: blocks=all
#include "case.h"

enum { BLOCKS = 1200, THREADS = 256 };

__global__ void stage(const float *in, float *out, float *last) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  float *place = blockIdx.x == BLOCKS - 1 ? last + threadIdx.x : out + i;
  *place = sqrtf(in[i] + 1) - sqrtf(in[i]); // <- here
}

int main() {
  auto values = noise<float>(BLOCKS * THREADS, 1, 2);
  for (int i = 1; i <= THREADS; i++) values[BLOCKS * THREADS - i] *= 4e6f;
  float *last = filled(THREADS, 0.f);
  stage<<<BLOCKS, THREADS>>>(upload(values), filled(BLOCKS * THREADS, 0.f), last);
  printf("gpu=%.3g host=%.3g\n", first(last), 0.5 / sqrt(values[(BLOCKS - 1) * THREADS]));
}
