// Every step takes logarithms of negative numbers, and the next kernel discards them. Their block of the pool is then
// used again, by another kernel. In step 12 that one meets a negative number, and its NaN is summed.
// expect: nan-born
// severity: error
// at most: 1
#include "case.h"

enum { COUNT = 1 << 18, BLOCKS = COUNT / 256, ODD = 177777 };
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void masked_log(const float *in, float *out) { out[INDEX] = logf(in[INDEX]); }

__global__ void surprise(const float *in, float *out) { out[INDEX] = logf(in[INDEX]); } // <- here

__global__ void where_positive(const float *in, const float *term, float *out) { out[INDEX] = in[INDEX] > 0 ? term[INDEX] : 0; }

__global__ void add_up(const float *in, float *sum) {
  float part = in[INDEX];
  for (int lanes = 16; lanes; lanes /= 2) part += __shfl_down_sync(~0u, part, lanes);
  if (threadIdx.x % 32 == 0) atomicAdd(sum, part);
}

int main() {
  std::vector<float> host(4 * COUNT + 128, 1.f);
  for (int i = 0; i < COUNT; i++) host[i] = i % 2 ? 1 : -3.5f;
  float *pool = upload(host), *given = pool, *chances = pool + COUNT, *spare = pool + 2 * COUNT, *masked = pool + 3 * COUNT;
  float *sum = pool + 4 * COUNT;
  const float negative = -0.25f;
  for (int step = 1; step <= 12; step++) {
    masked_log<<<BLOCKS, 256>>>(given, spare);
    where_positive<<<BLOCKS, 256>>>(given, spare, masked);
    if (step == 12) must(cudaMemcpy(chances + ODD, &negative, sizeof negative, cudaMemcpyHostToDevice));
    surprise<<<BLOCKS, 256>>>(chances, spare);
    add_up<<<BLOCKS, 256>>>(masked, sum);
    add_up<<<BLOCKS, 256>>>(spare, sum);
    printf("sum=%g\n", first(sum));
  }
}
