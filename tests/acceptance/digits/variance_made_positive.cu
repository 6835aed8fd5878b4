// A cancelled variance, with a power for its square and an absolute value to keep the root from failing.
// expect: cancellation
// at most: 1
#include "case.h"

__global__ void deviation(const float *in, int count, float *out) {
  float sum = 0, squares = 0;
  for (int j = 0; j < count; j++) {
    float value = in[j * blockDim.x + threadIdx.x];
    sum += value;
    squares += value * value;
  }
  out[threadIdx.x] = sqrtf(fabsf(squares / count - powf(sum / count, 2))); // <- here
}

int main() {
  float *out = filled(32, 0.f);
  deviation<<<1, 32>>>(upload(noise<float>(50 * 32, 2999, 3001)), 50, out);
  printf("gpu=%.2f wanted=about 0.58\n", first(out));
}
