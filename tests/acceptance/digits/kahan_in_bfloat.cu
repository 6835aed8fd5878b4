// bfloat16 weights whose updates are far below a step, with a bfloat16 correction that starts from a checkpoint.
// expect: none
#include "case.h"
#include <cuda_bf16.h>

__global__ void stage(const float *updates, __nv_bfloat16 *weights, __nv_bfloat16 *kept) {
  int i = threadIdx.x;
  float old = weights[i], wanted = float(kept[i]) + updates[i];
  __nv_bfloat16 next = old + wanted;
  kept[i] = wanted - (float(next) - old);
  weights[i] = next;
}

int main() {
  auto values = noise<float>(64, 5e-5, 9e-5);
  float *updates = upload(values);
  __nv_bfloat16 *weights = filled(64, __nv_bfloat16(1.f)), *kept = upload(noise<__nv_bfloat16>(64, 0.002, 0.003, 4));
  for (int step = 0; step < 600; step++) stage<<<1, 64>>>(updates, weights, kept);
  printf("gpu=%.2f host=%.2f\n", float(first(weights)), 1.0025 + 600.0 * values[0]);
}
