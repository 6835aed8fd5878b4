// Forty streams add atomically to one total. Then a thread's wait, a timer and a host function each order two streams.
// expect: none
#include "case.h"
#include <atomic>
#include <thread>

__global__ void tally(int *total) { atomicAdd(total, 1); }

__global__ void add(int *total) { *total += 1; }

int main() {
  cudaStream_t streams[40];
  cudaEvent_t start, stop;
  must(cudaEventCreate(&start));
  must(cudaEventCreate(&stop));
  int *total = filled(1, 0);
  must(cudaDeviceSynchronize());
  for (cudaStream_t &stream : streams) {
    must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    tally<<<1, 1, 0, stream>>>(total);
  }
  must(cudaDeviceSynchronize());

  add<<<1, 1, 0, streams[0]>>>(total);
  std::thread([&] { must(cudaStreamSynchronize(streams[0])); }).join();
  must(cudaEventRecord(start, streams[1]));
  add<<<1, 1, 0, streams[1]>>>(total);
  must(cudaEventRecord(stop, streams[1]));
  for (float time; cudaEventElapsedTime(&time, start, stop) == cudaErrorNotReady;) std::this_thread::yield();
  add<<<1, 1, 0, streams[2]>>>(total);
  static std::atomic<bool> done;
  must(cudaLaunchHostFunc(streams[2], [](void *) { done = true; }, nullptr));
  while (!done) std::this_thread::yield();
  add<<<1, 1, 0, streams[3]>>>(total);
  must(cudaStreamSynchronize(streams[3]));
  printf("gpu=%d wanted=44\n", first(total));
}
