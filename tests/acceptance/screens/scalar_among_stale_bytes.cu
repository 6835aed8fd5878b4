// A reduction that has no scout stores one float into a block of a pool that is full of old integers. In launch 12 it
// is a NaN.
// expect: nan-born
// severity: error
// at most: 1
#include "case.h"

enum { COUNT = 1 << 21, THREADS = 256, BLOCKS = 64 };

__global__ void norm(const float *in, float *parts, unsigned *ended, float offset, float *out) {
  __shared__ bool is_last;
  float part = 0;
  for (int i = blockIdx.x * THREADS + threadIdx.x; i < COUNT; i += BLOCKS * THREADS) part += in[i] * in[i];
  parts[blockIdx.x * THREADS + threadIdx.x] = part;
  __threadfence();
  __syncthreads();
  if (!threadIdx.x) is_last = atomicInc(ended, BLOCKS - 1) == BLOCKS - 1;
  __syncthreads();
  if (!is_last || threadIdx.x) return;
  float total = offset;
  for (int i = 0; i < BLOCKS * THREADS; i += THREADS) total += ((volatile float *)parts)[i];
  *out = sqrtf(total);
}

int main() {
  float *values = filled(COUNT, 1.f), *parts = filled(BLOCKS * THREADS, 0.f), *out = (float *)filled(128, 7);
  unsigned *ended = filled(1, 0u);
  for (int step = 1; step <= 12; step++) norm<<<BLOCKS, THREADS>>>(values, parts, ended, step == 12 ? -1e6f : 0, out);
  printf("%g\n", first(out));
}
