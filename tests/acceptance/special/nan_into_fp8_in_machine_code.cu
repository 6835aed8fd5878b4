// The logarithm of a negative number is stored as fp8, and the host reads that byte.
// expect: nan-born
// severity: error
// flags: -gencode=arch=compute_90,code=sm_90
#include "case.h"
#include <cuda_fp8.h>

__global__ void encode(const float *in, __nv_fp8_e5m2 *out) {
  out[threadIdx.x] = __nv_fp8_e5m2(logf(in[threadIdx.x])); // <- here
}

int main() {
  auto values = noise<float>(32, 1, 2);
  values[0] = -3;
  unsigned char *bytes = filled(32, (unsigned char)0);
  encode<<<1, 32>>>(upload(values), (__nv_fp8_e5m2 *)bytes);
  printf("%d\n", first(bytes));
}
