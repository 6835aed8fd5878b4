// An arg-max starts from its first input, which is a NaN, so nothing beats it.
// expect: order-dependent
// at most: 1
#include "case.h"

__global__ void arg_max(const float *in, int count, int *out) {
  float best = in[0];
  int index = 0;
  for (int i = 1; i < count; i++)
    if (in[i] > best) best = in[i], index = i; // <- here
  *out = index;
}

int main() {
  auto values = noise<float>(50, 1, 2);
  values[0] = NAN;
  int *out = filled(1, -1);
  arg_max<<<1, 1>>>(upload(values), 50, out);
  printf("gpu=%d\n", first(out));
}
