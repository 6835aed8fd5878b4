// Each block reads its neighbour's shared memory, with no barrier after the neighbour's store.
// expect: race
// varies: it is a race
// flags: -gencode arch=compute_90a,code=[sm_90a,compute_90a]
#include "case.h"
#include <cooperative_groups.h>

__global__ void __cluster_dims__(2, 1, 1) stage(const float *in, float *out) {
  __shared__ float part[32];
  auto cluster = cooperative_groups::this_cluster();
  int i = blockIdx.x * 32 + threadIdx.x;
  part[threadIdx.x] = 0;
  cluster.sync();
  part[threadIdx.x] = in[i]; // <- here
  out[i] = cluster.map_shared_rank(part, cluster.block_rank() ^ 1)[threadIdx.x]; // <- here
  cluster.sync();
}

int main() {
  float *out = filled(64, 0.f);
  stage<<<2, 32>>>(upload(noise<float>(64, 1, 2)), out);
  printf("gpu=%g\n", first(out));
}
