// A reduction's operator squares its right operand, which in a tree is a partial sum.
// expect: order-dependent
// at most: 1
#include "case.h"
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>

struct AddSquare {
  __host__ __device__ float operator()(float sum, float x) const { return sum + x * x; } // <- here
};

int main() {
  float *values = upload(noise<float>(200, 0.01, 0.02));
  printf("gpu=%g\n", thrust::reduce(thrust::device, values, values + 200, 0.f, AddSquare()));
}
