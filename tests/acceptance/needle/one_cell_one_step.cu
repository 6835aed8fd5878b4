// One 0/0 in 3,000 launches of 16,384 blocks, swallowed at once: no NaN is ever stored.
// expect: nan-dropped
// at most: 1
// slow: the simulated GPU takes minutes over its steps
#include "case.h"

__global__ void advance(float *level, const float *due, float now) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float gap = due[i] - now;
  level[i] += fmaxf(gap / fabsf(gap), 0.f); // <- here
}

int main() {
  const int count = 1 << 22, odd = 2718281;
  std::vector<float> due(count, 1e6f);
  due[odd] = 2345;
  float *level = filled(count, 0.f), *device_due = upload(due);
  for (int step = 0; step < 3000; step++) advance<<<count / 256, 256>>>(level, device_due, step);
  printf("gpu=%g host=nan\n", first(level + odd));
}
