// A division makes infinities in every step, in another block of a pool each time, until its flag is muted. The next
// kernel multiplies them by 0. That is one chain, whether or not the division was replayed in the step.
// expect: inf-born
// at most: 1
#include "case.h"

enum { COUNT = 1 << 10, THREADS = 256, STEPS = 300 };
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void reciprocal(const float *in, float *out) { out[INDEX] = 1 / in[INDEX]; } // <- here

__global__ void weigh(const float *in, float weight, float *out) { out[INDEX] = in[INDEX] * weight; }

int main() {
  auto values = noise<float>(COUNT, 1, 2);
  values[777] = 0;
  float *given = upload(values), *pool = filled(STEPS * COUNT, 0.f), *weighed = filled(COUNT, 0.f);
  for (int left = STEPS - 1; left > 0; left--) {
    reciprocal<<<COUNT / THREADS, THREADS>>>(given, pool + left * COUNT);
    weigh<<<COUNT / THREADS, THREADS>>>(pool + left * COUNT, left > 3 ? 1 : 0, weighed);
  }
  printf("%g\n", first(weighed));
}
