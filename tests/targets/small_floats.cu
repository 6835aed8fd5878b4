// Holds the conversions of fp4, fp6 and ue8m0 to the host code of NVIDIA's headers. With an argument, it quantises a NaN.
#include "../acceptance/case.h"

#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

struct converted {
  unsigned codes[3], from_halves[3], halves[3], four_pairs, scales[4], from_scales;
};

__host__ __device__ unsigned fp4(float2 pair) { return __nv_cvt_float2_to_fp4x2(pair, __NV_E2M1, cudaRoundNearest); }
__host__ __device__ unsigned bits_of(__half2_raw pair) { return pair.x | (unsigned)pair.y << 16; }

__host__ __device__ converted convert(float2 pair, unsigned short code) {
  converted out;
  __half2_raw halves;
  halves.x = code, halves.y = (unsigned short)(code * 40503u);
  out.codes[0] = fp4(pair);
  out.from_halves[0] = __nv_cvt_halfraw2_to_fp4x2(halves, __NV_E2M1, cudaRoundNearest);
  out.halves[0] = bits_of(__nv_cvt_fp4x2_to_halfraw2(code >> 8, __NV_E2M1));
  for (int i = 1; i < 3; i++) {
    auto format = i == 1 ? __NV_E2M3 : __NV_E3M2;
    out.codes[i] = __nv_cvt_float2_to_fp6x2(pair, format, cudaRoundNearest);
    out.from_halves[i] = __nv_cvt_halfraw2_to_fp6x2(halves, format, cudaRoundNearest);
    out.halves[i] = bits_of(__nv_cvt_fp6x2_to_halfraw2(code & 0x3f3f, format));
  }
  __nv_bfloat162_raw short_floats;
  short_floats.x = halves.x, short_floats.y = halves.y;
  for (int i = 0; i < 4; i++) {
    auto saturation = i % 2 ? __NV_SATFINITE : __NV_NOSAT;
    auto rounding = i / 2 ? cudaRoundPosInf : cudaRoundZero;
    out.scales[i] = __nv_cvt_float2_to_e8m0x2(pair, saturation, rounding) << 16 | __nv_cvt_bfloat162raw_to_e8m0x2(short_floats, saturation, rounding);
  }
  short_floats = __nv_cvt_e8m0x2_to_bf162raw(code);
  out.from_scales = short_floats.x | (unsigned)short_floats.y << 16;
#ifdef __CUDA_ARCH__
  asm("{.reg .b8 a, b, c, d; cvt.rn.satfinite.relu.e2m1x2.f32 a, %2, %1;"
      "cvt.rn.satfinite.e2m1x2.f32 b, %1, %2; cvt.rn.satfinite.e2m1x2.f32 c, %1, %1;"
      "cvt.rn.satfinite.e2m1x2.f32 d, %2, %2; mov.b32 %0, {b, c, a, d};}"
      : "=r"(out.four_pairs)
      : "f"(pair.x), "f"(pair.y));
#else
  unsigned rectified = fp4({pair.x <= 0 ? 0 : pair.x, pair.y <= 0 ? 0 : pair.y});
  out.four_pairs = fp4({pair.y, pair.x}) | fp4({pair.x, pair.x}) << 8 | rectified << 16 | fp4({pair.y, pair.y}) << 24;
#endif
  return out;
}

__global__ void convert_all(const float2 *in, converted *out) {
  unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  out[index] = convert(in[index], index);
}

__global__ void quantise(const float *in, float scale, unsigned char *out) {
  float scaled = in[threadIdx.x] / scale;
  out[threadIdx.x] = fp4({scaled, 1});
}

// Every bfloat16, which includes each tie, beside the float before or after it.
int compare_all() {
  std::vector<float2> pairs(1 << 17);
  for (unsigned i = 0; i < pairs.size(); i++) {
    unsigned words[2] = {i << 16, (i << 16) + (i >> 16 ? 1 : -1)};
    memcpy(&pairs[i], words, sizeof words);
  }
  converted *out = filled(pairs.size(), converted{});
  convert_all<<<pairs.size() / 256, 256>>>(upload(pairs), out);
  auto results = download(out, pairs.size());
  int agreeing = 0;
  for (unsigned i = 0; i < pairs.size(); i++) {
    converted expected = convert(pairs[i], i);
    agreeing += !memcmp(&expected, &results[i], sizeof expected);
  }
  return printf("%d of %zu agree\n", agreeing, pairs.size()) < 0;
}

int main(int argc, char **argv) {
  if (argc == 1)
    return compare_all();
  auto values = noise<float>(32, -9, 9);
  values[3] = 1e-42f, values[7] = 0, values[9] = 1e30f;
  if (!strcmp(argv[1], "zeros"))
    values.assign(32, 0);
  unsigned char *out = filled<unsigned char>(32, 0);
  quantise<<<1, 32>>>(upload(values), strcmp(argv[1], "zeros") ? 1.5f : 0, out);
  printf("%d\n", first(out));
}
