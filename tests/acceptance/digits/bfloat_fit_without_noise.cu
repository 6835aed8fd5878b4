// A bfloat16 model fits its targets so well that its errors are only the rounding of its predictions, and its
// bfloat16 weights stop next to the best ones. That is the precision which the program chose.
// expect: none
#include "case.h"
#include <cuda_bf16.h>

__global__ void predict(const float *x, const __nv_bfloat16 *w, __nv_bfloat16 *out) {
  float sum = 0;
  for (int k = 0; k < 32; k++) sum += x[threadIdx.x * 32 + k] * float(w[k]);
  out[threadIdx.x] = sum;
}

__global__ void compare(const __nv_bfloat16 *predictions, const float *targets, float *errors) {
  errors[threadIdx.x] = float(predictions[threadIdx.x]) - targets[threadIdx.x];
}

__global__ void update(const float *x, const float *errors, __nv_bfloat16 *w) {
  float gradient = 0;
  for (int n = 0; n < 128; n++) gradient += errors[n] * x[n * 32 + threadIdx.x];
  w[threadIdx.x] = float(w[threadIdx.x]) - gradient / 128;
}

int main() {
  auto inputs = noise<float>(128 * 32, -1, 1), truth = noise<float>(32, 0.5, 1.5, 7);
  std::vector<float> labels(128);
  for (int i = 0; i < 128 * 32; i++) labels[i / 32] += inputs[i] * truth[i % 32];
  float *x = upload(inputs), *targets = upload(labels), *errors = filled(128, 0.f);
  __nv_bfloat16 *w = filled(32, __nv_bfloat16(0.f)), *predictions = filled(128, __nv_bfloat16(0.f));
  for (int step = 0; step < 300; step++) {
    predict<<<1, 128>>>(x, w, predictions);
    compare<<<1, 128>>>(predictions, targets, errors);
    update<<<1, 32>>>(x, errors, w);
  }
  printf("gpu=%.2f wanted=near %.2f\n", float(first(w)), truth[0]);
}
