// Doubles that cancel by more than 100 bits, through a root, through a function, and at a large angle. An exact
// correction beside them is no loss, however deep one looks.
// expect: cancellation
// lines: all
// at most: 3
#include "case.h"

__global__ void stage(const double *in, double *roots, double *arcs, double *waves, double *corrections) {
  double x = in[threadIdx.x], b = 1e20 * x, n = 1e18 * x, sum = b + x;
  roots[threadIdx.x] = (sqrt(b * b + 4 * x) - b) / 2;     // <- here
  arcs[threadIdx.x] = atan(n + 1) - atan(n);              // <- here
  waves[threadIdx.x] = sin(in[64] + 1e-5 * x) - sin(in[64]); // <- here
  corrections[threadIdx.x] = (sum - b) - x;
}

int main() {
  auto inputs = noise<double>(65, 1, 2);
  inputs[64] = 1e12;
  double *out[4];
  for (double *&each : out) each = filled(64, 0.0);
  stage<<<1, 64>>>(upload(inputs), out[0], out[1], out[2], out[3]);
  printf("gpu=%g,%g,%g\n", first(out[0]), first(out[1]), first(out[2]));
}
