// Padding makes NaNs that are converted to fp8 with the rest, and replaced before the store.
// expect: none
#include "case.h"
#include <cuda_fp8.h>

__global__ void quantise(const float *in, const float *scale, int count, unsigned char *out) {
  volatile unsigned char byte = __nv_fp8_e4m3(in[threadIdx.x] / scale[threadIdx.x]).__x;
  unsigned char converted = byte;
  out[threadIdx.x] = threadIdx.x < count ? converted : 0;
}

int main() {
  auto values = noise<float>(32, 1, 2);
  values[30] = values[31] = 0;
  unsigned char *bytes = filled(32, (unsigned char)0);
  quantise<<<1, 32>>>(upload(values), upload(values), 30, bytes);
  printf("%d\n", first(bytes));
}
