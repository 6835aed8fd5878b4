// The logarithm of a double reads its argument on two ways, and the finding shows the one that was passed.
// expect: nan-born
// names: message=log(-3)*
#include "case.h"

__global__ void logarithms(const double *in, double *out) { out[threadIdx.x] = log(in[threadIdx.x]); } // <- here

int main() {
  auto values = noise<double>(32, 1, 100);
  values[4] = -3;
  double *out = filled(32, 0.0);
  logarithms<<<1, 32>>>(upload(values), out);
  printf("gpu=%g\n", first(out + 4));
}
