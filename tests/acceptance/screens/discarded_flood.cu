// In every step one kernel makes more NaNs than can be followed one by one, and the next discards them all.
// expect: none
#include "case.h"

__global__ void logarithm(const float *in, float *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = logf(in[i]);
}

__global__ void where_positive(const float *sign, const float *in, float *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = in[i];
  asm("{ .reg .pred p; setp.gt.f32 p, %1, 0f00000000; selp.f32 %0, %0, 0f00000000, p; }" : "+f"(value) : "f"(sign[i]));
  out[i] = value;
}

int main() {
  const int count = 1 << 20;
  std::vector<float> values(count);
  for (int i = 0; i < count; i++) values[i] = i % 8 - 3.5f;
  float *mixed = upload(values), *chances = filled(count, 0.5f);
  float *logs = filled(count, 0.f), *masked = filled(count, 0.f), *surprise = filled(count, 0.f);
  for (int step = 1; step <= 12; step++) {
    logarithm<<<count / 256, 256>>>(mixed, logs);
    where_positive<<<count / 256, 256>>>(mixed, logs, masked);
    logarithm<<<count / 256, 256>>>(chances, surprise);
    printf("%g\n", first(masked) + first(surprise));
  }
}
