// The memset counts elements and not bytes, so most of a histogram from the stream's pool is not cleared.
// expect: uninitialised
// flags: -g
// varies: what the memory held
// at most: 1
#include "case.h"

__global__ void count(const int *keys, int *bins) { atomicAdd(&bins[keys[threadIdx.x]], 1); } // <- here

int main() {
  std::vector<int> keys(128);
  for (int i = 0; i < 128; i++) keys[i] = i % 64;
  int *on_device = upload(keys), *bins;
  must(cudaMallocAsync(&bins, 64 * sizeof(int), nullptr));
  must(cudaMemset(bins, 0, 64));
  count<<<1, 128>>>(on_device, bins);
  printf("gpu=%d wanted=2\n", download(bins, 64)[63]);
}
