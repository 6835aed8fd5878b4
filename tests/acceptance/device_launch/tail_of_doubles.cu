// A kernel with no arithmetic launches another, whose tail launch overflows a double that the host never reads.
// expect: inf-born
// flags: -rdc=true
// slow: the simulated GPU cannot launch from the device
#include "case.h"

__global__ void square(double *x) { x[threadIdx.x] *= x[threadIdx.x]; }
__global__ void finish(double *x) { square<<<1, 32, 0, cudaStreamTailLaunch>>>(x); }
__global__ void start(double *x) { finish<<<1, 1, 0, cudaStreamFireAndForget>>>(x); }

int main() {
  std::vector<double> values(32, 2);
  values[7] = 1e200;
  double *x = upload(values);
  start<<<1, 1>>>(x);
  printf("gpu=%g\n", first(x));
}
