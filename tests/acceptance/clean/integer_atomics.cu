// Integer atomics that are right: on positive floats, as the usual pair, on rearranged floats, and on integers.
// expect: none
#include "case.h"

__device__ int rearranged(float x) {
  int bits = __float_as_int(x);
  return bits >= 0 ? bits : bits ^ 0x7fffffff;
}

__global__ void plain(const float *in, float *best) { atomicMax((int *)best, __float_as_int(in[threadIdx.x])); }

__global__ void pair(const float *in, float *best) {
  float x = in[threadIdx.x];
  if (x >= 0) atomicMin((int *)best, __float_as_int(x));
  else atomicMax((unsigned *)best, __float_as_uint(x));
}

__global__ void in_two_levels(const float *in, int *partial) {
  __shared__ int lowest;
  if (!threadIdx.x) lowest = rearranged(INFINITY);
  __syncthreads();
  atomicMin(&lowest, rearranged(in[blockIdx.x * blockDim.x + threadIdx.x]));
  __syncthreads();
  if (!threadIdx.x) partial[blockIdx.x] = lowest;
}

__global__ void integers(const int *in, int *best) { atomicMin(best, in[threadIdx.x]); }

int main() {
  float *positive = upload(noise<float>(128, 1, 9)), *negative = upload(noise<float>(128, -9, -1));
  float *mixed = upload(noise<float>(128, -9, 9)), *best = filled(1, 0.f);
  plain<<<1, 128>>>(positive, best);
  printf("gpu=%g\n", first(best));
  plain<<<1, 128>>>(mixed, best = filled(1, 0.f));
  printf("gpu=%g\n", first(best));
  for (float *in : {positive, negative, mixed}) {
    pair<<<1, 128>>>(in, best = filled(1, INFINITY));
    printf("gpu=%g\n", first(best));
  }
  int *partial = filled(16, 0), *lowest = filled(1, 0x7f800000);
  in_two_levels<<<16, 8>>>(negative, partial);
  integers<<<1, 16>>>(partial, lowest);
  printf("gpu=%x\n", first(lowest));
  std::vector<int> hashes(128), counts(128);
  for (unsigned i = 0; i < 128; i++) hashes[i] = int(i * 2654435761u), counts[i] = int(i) - 60;
  for (auto &in : {hashes, counts}) {
    integers<<<1, 128>>>(upload(in), lowest = filled(1, 0));
    printf("gpu=%d\n", first(lowest));
  }
}
