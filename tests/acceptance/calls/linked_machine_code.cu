// Separate compilation with no PTX: functions that use each kind of memory, recurse, divide and print.
// expect: none
// flags: -rdc=true -gencode arch=compute_90,code=sm_90
#include "case.h"

__device__ float gain = 2;
__constant__ float steps[4] = {1, 2, 3, 4};
__shared__ float tile[32];

__device__ __noinline__ float exchange(float x) {
  tile[threadIdx.x] = x;
  __syncthreads();
  return gain * tile[threadIdx.x ^ 1] + steps[threadIdx.x % 4];
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

// The last divisor takes the slow path.
__device__ __noinline__ float divided(float x) { return x / (threadIdx.x == 31 ? 0x1p-130f : 4); }

__global__ void combine(float *out) {
  out[threadIdx.x] = exchange(threadIdx.x) + fibonacci(threadIdx.x % 8) + divided(threadIdx.x == 31 ? 0x1p-128f : 8);
  if (!threadIdx.x) printf("first %g\n", out[0]);
}

int main() {
  float *out = filled(32, 0.f);
  combine<<<1, 32>>>(out);
  auto gpu = download(out, 32);
  const int fibonaccis[] = {0, 1, 1, 2, 3, 5, 8, 13};
  int wrong = 0;
  for (int i = 0; i < 32; i++) wrong += gpu[i] != 2 * (i ^ 1) + i % 4 + 1 + fibonaccis[i % 8] + (i == 31 ? 4 : 2);
  printf("wrong=%d\n", wrong);
  return wrong != 0;
}
