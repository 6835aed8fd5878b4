// A row of zeros has a scale of 0, and quantising it divides 0 by 0. The NaN leaves the kernel in one byte.
// expect: nan-born
// severity: error
// at most: 1
#include "case.h"
#include <cuda_fp8.h>

__global__ void quantise(const float4 *rows, __nv_fp8x4_e4m3 *out) {
  float4 v = rows[threadIdx.x];
  float scale = fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w))) / 448;
  out[threadIdx.x] = __nv_fp8x4_e4m3(make_float4(v.x / scale, v.y / scale, v.z / scale, v.w / scale)); // <- here
}

__global__ void widen(const __nv_fp8_e4m3 *in, float *out) { out[threadIdx.x] = 2 * float(in[threadIdx.x]); }

int main() {
  auto values = noise<float>(128, 1, 2);
  float *healthy = upload(values), *wide = filled(128, 0.f);
  values[0] = values[1] = values[2] = values[3] = 0;
  float *padded = upload(values);
  unsigned *bytes = filled(32, 0u);
  for (int step = 0; step < 23; step++) {
    quantise<<<1, 32>>>((float4 *)(step == 22 ? padded : healthy), (__nv_fp8x4_e4m3 *)bytes);
    widen<<<1, 128>>>((__nv_fp8_e4m3 *)bytes, wide);
  }
  printf("%f\n", first(wide));
}
