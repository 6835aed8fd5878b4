// Lines whose digits and ranges are known beforehand. Each has a name in its comment.
#include "case.h"
#include <cuda_bf16.h>

enum { THREADS = 64, TERMS = 16 };

__global__ void lines(const float *in, float *out, __nv_bfloat16 *narrow, float *total) {
  int i = threadIdx.x;
  float x = in[i], sum = 0;
  float large = __fmul_rn(x, 65536); // large
  float small = __fmul_rn(x, 0x1p-20f); // small
  float shifted = x + 4096; // shifted
  float back = shifted - 4096; // back
  for (int j = 0; j < TERMS; j++) sum += in[j] * x; // sum
  float wave = sinf(x); // wave
  narrow[i] = __float2bfloat16(x); // narrow
  out[i] = large + small + back + sum + wave * wave + wave; // stored
  atomicAdd(total, x * 3); // atomic
}

__global__ void copy(const float *in, float *out) { out[threadIdx.x] = in[threadIdx.x]; }

int main() {
  float *in = upload(noise<float>(THREADS, 1.1, 1.9)), *out = filled(THREADS, 0.f), *total = filled(1, 0.f);
  __nv_bfloat16 *narrow = filled(THREADS, __nv_bfloat16(0.f));
  for (int launch = 0; launch < 2; launch++) lines<<<1, THREADS>>>(in, out, narrow, total);
  copy<<<1, THREADS>>>(out, in);
  printf("%g\n", first(in));
}
