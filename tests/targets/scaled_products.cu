// Holds sm_120's products of fp4 and fp6, and those with block scales, to sums on the host that are exact in a float.
// The factors' values come from NVIDIA's headers. With an argument, the scales that are powers of two overflow the sums.
#include "../acceptance/case.h"

#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

enum format { E4M3, E5M2, E2M1, E2M3, E3M2 };
struct lane { unsigned a[4], b[2], scales[2]; };
struct form {
  void (*kernel)(const lane *, float4 *);
  format formats[2];
  int depth, scales, bytes[2], holders[2];
  bool e4m3_scales;
};

#define KERNEL(name, modifiers, selectors) \
  __global__ void name(const lane *lanes, float4 *out) { \
    lane in = lanes[threadIdx.x]; \
    float4 d = {1, 2, 3, 4}; \
    asm("mma.sync.aligned.row.col." modifiers " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3}" selectors ";" \
        : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w) \
        : "r"(in.a[0]), "r"(in.a[1]), "r"(in.a[2]), "r"(in.a[3]), "r"(in.b[0]), "r"(in.b[1]), "r"(in.scales[0]), "r"(in.scales[1])); \
    out[threadIdx.x] = d; \
  }
KERNEL(fp4_fp6, "m16n8k32.kind::f8f6f4.f32.e2m1.e3m2.f32", "")
KERNEL(fp6_fp8, "m16n8k32.kind::f8f6f4.f32.e2m3.e4m3.f32", "")
KERNEL(two_fp8, "m16n8k32.kind::f8f6f4.f32.e5m2.e4m3.f32", "")
KERNEL(scaled_fp8, "m16n8k32.kind::mxf8f6f4.block_scale.f32.e4m3.e4m3.f32.ue8m0", ", %10, {0,0}, %11, {0,0}")
KERNEL(scaled_fp6, "m16n8k32.kind::mxf8f6f4.block_scale.scale_vec::1X.f32.e3m2.e2m1.f32.ue8m0", ", %10, {3,1}, %11, {1,2}")
KERNEL(mxfp4, "m16n8k64.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0", ", %10, {2,0}, %11, {0,3}")
KERNEL(either_fp4, "m16n8k64.kind::mxf4nvf4.block_scale.scale_vec::2X.f32.e2m1.e2m1.f32.ue8m0", ", %10, {0,1}, %11, {2,1}")
KERNEL(nvfp4, "m16n8k64.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3", ", %10, {0,1}, %11, {0,2}")

unsigned below(unsigned bound) { return rand() % bound; }

// Draws a code, and gives its value. An fp8 stays near 1, so that no sum is rounded.
double draw(format kind, unsigned *code) {
  *code = kind == E4M3 ? 0x30 + below(16) + 0x80 * below(2) : kind == E5M2 ? 0x38 + below(8) + 0x80 * below(2) : below(kind == E2M1 ? 16 : 64);
  return __half2float(kind <= E5M2   ? __nv_cvt_fp8_to_halfraw(*code, kind == E4M3 ? __NV_E4M3 : __NV_E5M2)
                      : kind == E2M1 ? __nv_cvt_fp4_to_halfraw(*code, __NV_E2M1)
                                     : __nv_cvt_fp6_to_halfraw(*code, kind == E2M3 ? __NV_E2M3 : __NV_E3M2));
}

// Fills in one row of A or one column of B, and gives its scaled values.
std::vector<double> draw_line(const form &form, int side, int line, bool huge, std::vector<lane> &lanes) {
  std::vector<double> values, scales;
  for (int i = 0; i < form.scales; i++) {
    unsigned code = form.e4m3_scales ? 0x38 + 2 * below(4) : (huge ? 200 : 127) + below(2);
    scales.push_back(form.e4m3_scales ? 1 + code % 8 / 8.0 : ldexp(1, code - 127));
    lanes[4 * (line % 8) + (side ? form.holders[1] : 2 * form.holders[0] + line / 8)].scales[side] |= code << 8 * (form.bytes[side] + i);
  }
  for (int k = 0, each = form.depth / 8, width = 32 / each; k < form.depth; k++) {
    unsigned code, half = k / (form.depth / 2);
    values.push_back(draw(form.formats[side], &code) * (form.scales ? scales[k * form.scales / form.depth] : 1));
    lane &holder = lanes[4 * (line % 8) + k / each % 4];
    (side ? holder.b[half] : holder.a[2 * half + line / 8]) |= code << (form.formats[side] == E2M1 && width == 8 ? 2 : 0) << k % each * width;
  }
  return values;
}

int main(int count, char **) {
  const form forms[] = {{fp4_fp6, {E2M1, E3M2}, 32}, {fp6_fp8, {E2M3, E4M3}, 32}, {two_fp8, {E5M2, E4M3}, 32},
                        {scaled_fp8, {E4M3, E4M3}, 32, 1}, {scaled_fp6, {E3M2, E2M1}, 32, 1, {3, 1}, {1, 2}},
                        {mxfp4, {E2M1, E2M1}, 64, 2, {2, 0}, {0, 3}}, {either_fp4, {E2M1, E2M1}, 64, 2, {0, 2}, {1, 1}},
                        {nvfp4, {E2M1, E2M1}, 64, 4, {0, 0}, {1, 2}, true}};
  int agreeing = 0, all = 0;
  for (const form &form : forms) {
    std::vector<lane> lanes(32);
    std::vector<double> lines[24];
    for (int line = 0; line < 24; line++) lines[line] = draw_line(form, line / 16, line % 16, count > 1, lanes);
    float *out = filled(128, 0.f);
    form.kernel<<<1, 32>>>(upload(lanes), (float4 *)out);
    auto sums = download(out, 128);
    for (int i = 0; i < 128; i++, all++) {
      double wanted = 1 + i % 4;
      for (int k = 0; k < form.depth; k++) wanted += lines[i / 16 + i % 4 / 2 * 8][k] * lines[16 + i / 4 % 4 * 2 + i % 2][k];
      agreeing += sums[i] == wanted;
    }
  }
  printf("%d of %d agree\n", agreeing, all);
}
