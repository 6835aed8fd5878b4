// A squared distance by way of lengths picks a bin, and the bins are wrong. An integer has changed, so it is an error.
// expect: cancellation
// severity: error
// at most: 1
// says: tested with the values on their way in double
#include "case.h"

__global__ void stage(const float2 *a, const float2 *b, int *bins) {
  float2 p = a[threadIdx.x], q = b[threadIdx.x];
  float lengths = p.x * p.x + p.y * p.y + q.x * q.x + q.y * q.y, product = p.x * q.x + p.y * q.y;
  float squared = lengths - 2 * product; // <- here
  bins[threadIdx.x] = int(10 * squared);
}

int main() {
  int *bins = filled(64, 0);
  stage<<<1, 64>>>((float2 *)upload(noise<float>(128, 2000, 2002)), (float2 *)upload(noise<float>(128, 2000, 2002, 3)), bins);
  printf("gpu=%d\n", first(bins));
}
