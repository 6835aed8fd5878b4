// A launch that is only sampled fills its buffers through a table of pointers, and so do later ones that are skipped.
// expect: none
#include "case.h"

__global__ void fill(float **table, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int j = 1; j < 40; j++) sum += 1.f / (j + i);
  table[i / count][i % count] = sum;
}

__global__ void put(float *out) { out[threadIdx.x] = 3; }

__global__ void twice(const float *in, float *out) { out[threadIdx.x] = 2 * in[threadIdx.x]; }

int main() {
  const int count = 1 << 13;
  std::vector<float *> buffers(64), small(40);
  for (float *&buffer : buffers) must(cudaMalloc(&buffer, count * sizeof(float)));
  float **table = upload(buffers), *out = filled(64, 0.f);
  fill<<<64 * count / 256, 256>>>(table, count);
  twice<<<1, 64>>>(buffers[37] + 4000, out);
  printf("gpu=%g\n", first(out));
  for (float *&buffer : small) must(cudaMalloc(&buffer, 64 * sizeof(float)));
  for (float *buffer : small) put<<<1, 64>>>(buffer);
  twice<<<1, 64>>>(small[27], out);
  printf("gpu=%g wanted=6\n", first(out));
}
