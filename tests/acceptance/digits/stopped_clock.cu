// One half-precision clock gains a tick in each launch, until the tick is under half a step.
// expect: accuracy-loss
// at most: 1
#include "case.h"
#include <cuda_fp16.h>

__global__ void tick(__half step, __half *clock) {
  *clock += step; // <- here
}

int main() {
  __half *clock = filled(1, __half(1900.f));
  for (int launch = 0; launch < 600; launch++) tick<<<1, 1>>>(__half(1.f), clock);
  printf("gpu=%.0f host=2500\n", float(first(clock)));
}
