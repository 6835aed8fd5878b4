// Threads take their work from a counter, so the kernel has no scout. A late launch makes a NaN that no scan could see.
// expect: nan-dropped
// names: launch=90
#include "case.h"

__global__ void serve(int *next, int count, const float *in, float *out) {
  for (int job; (job = atomicAdd(next, 1)) < count;) out[job] = fmaxf(sqrtf(in[job]), 1.f); // <- here
}

int main() {
  const int count = 512, odd = 333;
  auto values = noise<float>(count, 2, 9);
  float *usual = upload(values), *out = filled(count, 0.f);
  values[odd] = -1;
  float *spoiled = upload(values);
  int *next = filled(1, 0);
  for (int step = 1; step <= 90; step++) {
    must(cudaMemset(next, 0, sizeof(int)));
    serve<<<1, 32>>>(next, count, step == 90 ? spoiled : usual, out);
  }
  printf("gpu=%g\n", first(out + odd));
}
