// A child kernel starts distances at infinity, as it means to, and the host reads one.
// expect: none
// flags: -rdc=true
// slow: the simulated GPU cannot launch from the device
#include "case.h"

__global__ void halve(float *x) { x[threadIdx.x] /= 2; }
__global__ void reset(const float *cost, float *distance) { distance[threadIdx.x] = threadIdx.x % 2 ? INFINITY : cost[threadIdx.x] * 2; }
__global__ void start(const float *cost, float *distance) { reset<<<1, 32>>>(cost, distance); }

int main() {
  float *cost = filled(32, 3.f), *distance = filled(32, 0.f);
  halve<<<1, 32>>>(cost);
  start<<<1, 1>>>(cost, distance);
  printf("gpu=%g\n", first(distance + 1));
}
