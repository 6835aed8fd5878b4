// Times since 1970 go from double to float, where two minutes are one number, and the gaps between them are lost.
// expect: narrowing
// at most: 1
// says: tested with the values on their way in double
#include "case.h"

__global__ void shrink(const double *times, float *out) {
  out[threadIdx.x] = times[threadIdx.x]; // <- here
}

__global__ void gaps(const float *times, float *out) { out[threadIdx.x] = times[threadIdx.x + 1] - times[threadIdx.x]; }

int main() {
  auto times = noise<double>(65, 0, 1);
  for (int i = 0; i < 65; i++) times[i] += 1.7e9 + 10 * i;
  float *narrow = filled(65, 0.f), *out = filled(64, 0.f);
  shrink<<<1, 65>>>(upload(times), narrow);
  gaps<<<1, 64>>>(narrow, out);
  printf("gpu=%.3g host=%.3g\n", first(out), times[1] - times[0]);
}
