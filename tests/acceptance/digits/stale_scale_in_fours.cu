// The stale scale again, with four 8-bit floats of the other kind in a word.
// expect: narrowing
// at most: 1
#include "case.h"
#include <cuda_fp8.h>

__global__ void pack(const float4 *in, float scale, __nv_fp8x4_e5m2 *out) {
  float4 v = in[threadIdx.x];
  out[threadIdx.x] = __nv_fp8x4_e5m2(make_float4(v.x * scale, v.y * scale, v.z * scale, v.w * scale)); // <- here
}

__global__ void unpack(const __nv_fp8_e5m2 *in, float scale, float *out) { out[threadIdx.x] = float(in[threadIdx.x]) / scale; }

int main() {
  auto values = noise<float>(128, 2, 40);
  __nv_fp8_e5m2 *packed = filled(128, __nv_fp8_e5m2(0.f));
  float *out = filled(128, 0.f);
  pack<<<1, 32>>>((float4 *)upload(values), 1e4f, (__nv_fp8x4_e5m2 *)packed);
  unpack<<<1, 128>>>(packed, 1e4f, out);
  printf("gpu=%.3g host=%.3g\n", first(out), values[0]);
}
