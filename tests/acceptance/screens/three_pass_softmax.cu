// A softmax keeps its exponentials in its output, and reads them back. It is too large to replay every time. In one
// launch a score overflows.
// expect: inf-born
// also: nan-born
// names: launch=20
#include "case.h"

const int rows = 4096, columns = 128;

__global__ void softmax(const float *scores, float *out) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  for (int at = row; at < rows * columns; at += rows) out[at] = expf(scores[at]); // <- here
  float sum = 0;
  for (int at = row; at < rows * columns; at += rows) sum += out[at];
  for (int at = row; at < rows * columns; at += rows) out[at] /= sum;
}

int main() {
  const int odd = 77 * rows + 2718;
  auto scores = noise<float>(rows * columns, -3, 3);
  float *usual = upload(scores), *out = filled(rows * columns, 0.f);
  scores[odd] = 100;
  float *spoiled = upload(scores);
  for (int step = 1; step <= 20; step++) softmax<<<rows / 64, 64>>>(step == 20 ? spoiled : usual, out);
  printf("gpu=%g\n", first(out + odd));
}
