// Separate compilation. Each thread calls a function from a table in device memory, and one takes the root of -1.
// expect: nan-born
// severity: error
// at most: 1
// flags: -rdc=true
#include "case.h"

__device__ __noinline__ float twice(float x) { return 2 * x; }
__device__ __noinline__ float root(float x) { return sqrtf(x); } // <- here
__device__ __noinline__ float twice_of_twice(float x) { return twice(twice(x)); }
__device__ float (*laws[])(float) = {twice, root, twice_of_twice};

__global__ void apply(const float *in, float *out) { out[threadIdx.x] = laws[threadIdx.x % 3](in[threadIdx.x]); }

int main() {
  auto values = noise<float>(96, 1, 2);
  values[40] = -1;
  float *out = filled(96, 0.f);
  apply<<<1, 96>>>(upload(values), out);
  auto gpu = download(out, 96);
  printf("%g %g %g\n", gpu[39], gpu[40], gpu[41]);
}
