// Plain descent on three bfloat16 tensors, a launch for each, with noisy gradients and a rate too small to land.
// expect: accuracy-loss
// at most: 1
#include "case.h"
#include <cuda_bf16.h>

__global__ void descend(const float *gradients, int step, __nv_bfloat16 *weights) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  weights[i] -= __nv_bfloat16(5e-4f * gradients[(i + 37 * step) % 256]); // <- here
}

int main() {
  float *gradients = upload(noise<float>(256, 0.5, 1.5));
  __nv_bfloat16 *tensors[3];
  for (auto &tensor : tensors) tensor = upload(noise<__nv_bfloat16>(256, 1, 2));
  for (int step = 0; step < 200; step++)
    for (auto tensor : tensors) descend<<<2, 128>>>(gradients, step, tensor);
  printf("gpu=%.3f host=0.1 less than %.3f\n", float(first(tensors[0])), float(noise<__nv_bfloat16>(1, 1, 2)[0]));
}
