// Each thread takes the root of harmless padding in every launch. In one, a thread of one block among 700, too many to
// replay, meets a second negative number in another turn of its loop.
// expect: nan-born
// names: launch=40
// at most: 1
#include "case.h"

const int blocks = 700, threads = 64, turns = 8;

__global__ void roots(const float *in, int used, float *out) {
  __shared__ float root[turns][threads];
  int i = blockIdx.x * threads + threadIdx.x;
#pragma unroll 1
  for (int turn = 0; turn < turns; turn++) root[turn][threadIdx.x] = sqrtf(in[turn * blocks * threads + i]); // <- here
  float sum = 0;
  for (int turn = 0; turn < used; turn++) sum += root[turn][threadIdx.x];
  out[i] = sum;
}

int main() {
  const int count = blocks * threads, odd = 555 * threads + 9;
  std::vector<float> cells(turns * count, 4);
  for (int i = 0; i < count; i++) cells[(turns - 1) * count + i] = -1;
  float *usual = upload(cells), *out = filled(count, 0.f);
  cells[3 * count + odd] = -1;
  float *spoiled = upload(cells);
  for (int step = 1; step <= 40; step++) roots<<<blocks, threads>>>(step == 40 ? spoiled : usual, turns - 1, out);
  printf("gpu=%g\n", first(out + odd));
}
