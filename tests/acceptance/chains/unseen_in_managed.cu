// A kernel that is launched from the device leaves a NaN in managed memory, where the host reads it.
// expect: nan-born
// severity: error
// flags: -rdc=true
// slow: the simulated GPU launches no kernel from the device
#include "case.h"

__global__ void refine(float *side) { side[threadIdx.x] = sqrtf(side[threadIdx.x]); }

__global__ void split(float *side) { refine<<<1, 32>>>(side + 32 * threadIdx.x); }

int main() {
  float *side;
  must(cudaMallocManaged(&side, 128 * sizeof *side));
  for (int i = 0; i < 128; i++) side[i] = i == 77 ? -1 : 2;
  split<<<1, 4>>>(side);
  must(cudaDeviceSynchronize());
  printf("gpu=%g\n", side[77]);
}
