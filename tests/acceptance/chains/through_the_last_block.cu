// A NaN is summed by one block, and the block that ends last adds up the parts. The blocks are too long to follow all.
// expect: nan-born
// severity: error
// at most: 1
#include "case.h"

enum { COUNT = 1 << 22, THREADS = 256, BLOCKS = 2 };

__global__ void root(float *values) { values[threadIdx.x] = sqrtf(values[threadIdx.x]); } // <- here

__global__ void add_up(const float *in, float *parts, unsigned *ended, float *sum) {
  __shared__ bool is_last;
  float part = 0;
  for (int i = blockIdx.x * THREADS + threadIdx.x; i < COUNT; i += BLOCKS * THREADS) part += in[i];
  parts[blockIdx.x * THREADS + threadIdx.x] = part;
  __threadfence();
  __syncthreads();
  if (!threadIdx.x) is_last = atomicAdd(ended, 1) == BLOCKS - 1;
  __syncthreads();
  if (!is_last || threadIdx.x) return;
  float total = 0;
  for (int i = 0; i < BLOCKS * THREADS; i++) total += ((volatile float *)parts)[i];
  *sum = total;
}

__global__ void halve(const float *sum, float *out) { *out = *sum / 2; }

int main() {
  std::vector<float> host(COUNT, 1.f);
  host[77] = -1;
  float *values = upload(host), *parts = filled(BLOCKS * THREADS, 0.f), *sum = filled(1, 0.f), *half = filled(1, 0.f);
  unsigned *ended = filled(1, 0u);
  root<<<1, THREADS>>>(values);
  add_up<<<BLOCKS, THREADS>>>(values, parts, ended, sum);
  halve<<<1, 1>>>(sum, half);
  printf("%g\n", first(half));
}
