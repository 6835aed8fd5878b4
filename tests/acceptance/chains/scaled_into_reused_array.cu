// Loss scaling catches an overflow, and the host logs a gradient of that skipped step. Only a sample of the copy is
// replayed, and its scratch space is the array that held the overflow before the test. That is still no fault.
// expect: none
#include "case.h"
#include <cuda_fp16.h>

__global__ void backward(const float *gradient, float scale, __half *out) { out[threadIdx.x] = gradient[threadIdx.x] * scale; }

__global__ void widen(const __half *scaled, float *gradient) { gradient[threadIdx.x] = scaled[threadIdx.x]; }

__global__ void test(const float *gradient, int *skip) {
  if (!isfinite(gradient[threadIdx.x])) *skip = 1;
}

__global__ void gather(unsigned **gradients, unsigned *scratch, unsigned *out) {
  if (threadIdx.x == 0 && blockIdx.x == 0) *scratch = out[1] = 1;
  if (threadIdx.x == 0 && blockIdx.x == 12345) out[0] = gradients[0][2] >> 16 & 0x7c00; // as a half
}

int main() {
  float *upstream = upload(noise<float>(32, 0.1, 2)), *gradient = filled(32, 0.f), *logged = filled(2, 0.f), *shown = filled(1, 0.f);
  __half *scaled = filled(32, __half(0.f));
  int *skip = filled(1, 0);
  float **gradients = filled(1, gradient);
  backward<<<1, 32>>>(upstream, 65536, scaled);
  widen<<<1, 32>>>(scaled, gradient);
  test<<<1, 32>>>(gradient, skip);
  gather<<<1 << 17, 1024>>>((unsigned **)gradients, (unsigned *)scaled, (unsigned *)logged);
  widen<<<1, 1>>>((__half *)logged, shown);
  printf("skip=%d gradient=%f\n", first(skip), first(shown));
}
