// Every launch takes many deadlines, and so does its scout. The last one makes a NaN that a maximum drops.
// expect: nan-dropped
// options: deadline=25
#include "case.h"

__global__ void settle(const float *energy, float *speed, int rounds) {
  float damping = 0;
  for (int round = 0; round < rounds; round++) damping = damping * 0.5f + 1;
  speed[threadIdx.x] = fmaxf(sqrtf(damping * energy[threadIdx.x]), 0.f); // <- here
}

int main() {
  auto energy = noise<float>(32, 1, 2);
  float *usual = upload(energy), *speed = filled(32, 0.f);
  energy[7] = -0.001f;
  float *odd = upload(energy);
  for (int step = 1; step <= 10; step++) settle<<<1, 32>>>(step == 10 ? odd : usual, speed, 1 << 20);
  printf("gpu=%g\n", first(speed + 7));
}
