// The reader waits for the writer, but the next round's writer does not wait for the reader.
// expect: stream-race
// flags: -g
// varies: the race
// at most: 1
#include "case.h"

__global__ void produce(float value, float *scratch) { scratch[threadIdx.x] = value; } // <- here

__global__ void consume(const float *scratch, float *totals) { totals[threadIdx.x] += scratch[threadIdx.x]; }

int main() {
  cudaStream_t writer, reader;
  cudaEvent_t ready;
  must(cudaStreamCreate(&writer));
  must(cudaStreamCreate(&reader));
  must(cudaEventCreate(&ready));
  float *scratch = filled(64, 0.f), *totals = filled(64, 0.f);
  for (int round = 1; round <= 3; round++) {
    produce<<<1, 64, 0, writer>>>(round, scratch);
    must(cudaEventRecord(ready, writer));
    must(cudaStreamWaitEvent(reader, ready));
    consume<<<1, 64, 0, reader>>>(scratch, totals);
  }
  printf("gpu=%g wanted=6\n", first(totals));
}
