// A NaN marks a missing reading, and stays in its own element through a change of units.
// expect: none
#include "case.h"

__global__ void to_kelvin(const float *fahrenheit, float *out) { out[threadIdx.x] = (fahrenheit[threadIdx.x] - 32) * 0.5556f + 273.15f; }

int main() {
  auto readings = noise<float>(128, 10, 90);
  readings[0] = readings[77] = NAN;
  float *out = filled(128, 0.f);
  to_kelvin<<<1, 128>>>(upload(readings), out);
  printf("%g %g\n", first(out), first(out + 1));
}
