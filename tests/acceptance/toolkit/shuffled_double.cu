// From 13.4 on, nvcc takes a double apart for a shuffle with a shift, and puts it together with bfi. The NaN that
// crosses lanes in this way is still the root's.
// expect: nan-born
// at most: 1
#include "case.h"

__device__ double from_next_lane(double value) {
  unsigned long long bits = __double_as_longlong(value), joined;
  unsigned long long low = __shfl_down_sync(~0u, (unsigned)bits, 1), high = __shfl_down_sync(~0u, (unsigned)(bits >> 32), 1);
  asm("bfi.b64 %0, %1, %2, 32, 32;" : "=l"(joined) : "l"(high), "l"(low));
  return __longlong_as_double(joined);
}

__global__ void add_roots(const double *in, double *out) {
  double root = sqrt(in[threadIdx.x]); // <- here
  double sum = 2 * from_next_lane(root) + __shfl_down_sync(~0u, root, 2);
  if (threadIdx.x == 0)
    *out = sum;
}

int main() {
  auto values = noise<double>(32, 1, 100);
  values[1] = -3;
  double *out = filled(1, 0.0);
  add_roots<<<1, 32>>>(upload(values), out);
  printf("gpu=%g\n", first(out));
}
