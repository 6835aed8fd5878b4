// The kernel sets its own block size, and its last thread divides 0 by 0.
// expect: nan-born
// at most: 1
// names: thread=31,3,0
#include "case.h"

__block_size__((32, 4, 1)) __global__ void shares(const float *in, float *out) {
  int i = threadIdx.y * blockDim.x + threadIdx.x;
  out[i] = in[i] / in[i]; // <- here
}

int main() {
  auto values = noise<float>(128, 1, 2);
  values[127] = 0;
  float *out = filled(128, 0.f);
  shares<<<1>>>(upload(values), out);
  printf("gpu=%g\n", first(out + 127));
}
