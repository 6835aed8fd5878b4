// Softmax, cross-entropy and their gradient, for rows from undecided to certain. A sure row's loss has no good digit,
// and is nothing beside the others'.
// expect: none
#include "case.h"

__global__ void softmax(const float *logits, float *p, float *losses) {
  const float *row = logits + threadIdx.x * 16;
  float top = -INFINITY, total = 0;
  for (int j = 0; j < 16; j++) top = fmaxf(top, row[j]);
  for (int j = 0; j < 16; j++) total += expf(row[j] - top);
  for (int j = 0; j < 16; j++) p[threadIdx.x * 16 + j] = expf(row[j] - top) / total;
  losses[threadIdx.x] = top + logf(total) - row[0];
}

__global__ void gradient(const float *p, float *out) { out[threadIdx.x] = p[threadIdx.x] - (threadIdx.x % 16 == 0); }

int main() {
  auto logits = noise<float>(64 * 16, -2, 2);
  for (int row = 0; row < 64; row++) logits[row * 16] += 0.4f * row;
  float *p = filled(1024, 0.f), *losses = filled(64, 0.f), *out = filled(1024, 0.f);
  softmax<<<1, 64>>>(upload(logits), p, losses);
  gradient<<<1, 1024>>>(p, out);
  printf("gpu=%.3f,%.3f\n", first(losses), first(out));
}
