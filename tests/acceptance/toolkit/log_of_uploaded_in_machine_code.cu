// The program uploads an infinity and a NaN of its own, and takes their logarithms in double. Both only pass through,
// and no argument is 0.
// expect: none
// flags: -gencode arch=compute_90,code=sm_90
#include "case.h"

__global__ void logarithms(const double *in, double *out) { out[threadIdx.x] = log(in[threadIdx.x]); }

int main() {
  auto values = noise<double>(32, 1, 100);
  values[3] = INFINITY;
  values[4] = NAN;
  double *out = filled(32, 0.0);
  logarithms<<<1, 32>>>(upload(values), out);
  auto logs = download(out, 32);
  printf("gpu=%g,%g host=inf,nan\n", logs[3], logs[4]);
}
