// A pipeline over two GPUs: the first takes roots, and the second doubles them.
// usage: two_gpus blocking|queued|unified [bad]   `bad` gives a late step a negative input
#include "../acceptance/case.h"

#include <cstring>

enum { COUNT = 256, BYTES = COUNT * sizeof(float), STEPS = 24, BAD_STEP = 21 };

__global__ void take_roots(const float *in, float *out) { out[threadIdx.x] = sqrtf(in[threadIdx.x]); }
__global__ void add_twice(const float *in, float *total) { total[threadIdx.x] += 2 * in[threadIdx.x]; }

int main(int argc, char **argv) {
  auto values = noise<float>(COUNT, 1, 100);
  float *good = upload(values), *roots = filled(COUNT, 0.f);
  values[17] = argc > 2 ? -1 : 1;
  float *late = upload(values);
  must(cudaSetDevice(1));
  float *received = filled(COUNT, 0.f), *total = filled(COUNT, 0.f);
  for (int step = 0; step < STEPS; step++) {
    must(cudaSetDevice(0));
    take_roots<<<1, COUNT>>>(step == BAD_STEP ? late : good, roots);
    if (!strcmp(argv[1], "blocking"))
      must(cudaMemcpyPeer(received, 1, roots, 0, BYTES));
    else if (!strcmp(argv[1], "queued"))
      must(cudaMemcpyPeerAsync(received, 1, roots, 0, BYTES));
    else
      must(cudaMemcpy(received, roots, BYTES, cudaMemcpyDefault));
    must(cudaDeviceSynchronize());
    must(cudaSetDevice(1));
    add_twice<<<1, COUNT>>>(received, total);
    must(cudaDeviceSynchronize());
  }
  printf("%g\n", download(total, COUNT)[17]);
}
