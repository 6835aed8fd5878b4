// The tree of arg_max_behind_a_nan.cu, with NaNs left out as they are read.
// expect: none
#include "case.h"

__global__ void arg_max(const float *in, int *out) {
  __shared__ float value[64];
  __shared__ int index[64];
  int t = threadIdx.x;
  value[t] = isnan(in[t]) ? -INFINITY : in[t];
  index[t] = t;
  for (int half = 32; half; half /= 2) {
    __syncthreads();
    if (t < half && value[t + half] > value[t]) {
      value[t] = value[t + half];
      index[t] = index[t + half];
    }
  }
  if (!t) *out = index[0];
}

int main() {
  auto values = noise<float>(64, 1, 2);
  values[37] = 9;
  values[5] = NAN;
  int *out = filled(1, 0);
  arg_max<<<1, 64>>>(upload(values), out);
  printf("gpu=%d\n", first(out));
}
