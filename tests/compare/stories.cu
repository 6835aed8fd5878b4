// stories STORY VARIANT: two variants of each story are compared.
#include "case.h"
#include <cstring>
#include <string>
#include <thread>
#include <unistd.h>

const int N = 4096, BLOCKS = N / 256, ROW = 100, PITCH = 128;
#define EACH(i, n) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)

__global__ void scale(float *out, const float *in, float by, int n) {
  EACH(i, n) out[i] = in[i] * by; // scaled
}

__global__ void soil(float *x, float with, int n) { EACH(i, n) x[i] = with + i; }

__global__ void copy_rows(float *out, const float *in, int rows) {
  EACH(i, rows * ROW) out[i / ROW * PITCH + i % ROW] = in[i] + 1;
}

__global__ void accumulate(float *sums, const float *in, int n) {
  EACH(i, n) {
    float old = sums[i]; // never cleared
    sums[i] = old + in[i];
  }
}

__global__ void soften(float *out, const float *in, int n) {
  EACH(i, n) {
    float shifted = __fadd_rn(in[i], 0.25f);
    float grown = expf(shifted); // exponential
    out[i] = __fmul_rn(grown, 3);
  }
}

__global__ void third_by_quotient(float *x, int n) {
  EACH(i, n) x[i] = x[i] / 3; // a third
}

__global__ void third_by_product(float *x, int n) {
  EACH(i, n) x[i] = x[i] * (1.f / 3); // a third
}

__global__ void logistic(float *x, int n) {
  EACH(i, n) x[i] = __fmul_rn(__fmul_rn(3.9f, x[i]), __fsub_rn(1, x[i])); // chaos
}

__global__ void add_plainly(float *total, const float *in) {
  atomicAdd(total + 1, 0.f);
  *total += in[blockIdx.x * blockDim.x + threadIdx.x]; // racing
}

__global__ void add_atomically(float *total, const float *in, int n) {
  EACH(i, n) atomicAdd(total, in[i]); // any order
}

__device__ float variable_total;
__device__ float *variable_pointer;
__global__ void add_to_variable(int n) {
  EACH(i, n) atomicAdd(&variable_total, variable_pointer[i]); // into a variable
}

struct Table { float *out; const float *in; };
__global__ void through(const Table *table, float by, int n) {
  EACH(i, n) table->out[i] = table->in[i] * by; // through a table
}

__global__ void stir(unsigned *x, int flipped, unsigned bit) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = (x[i] * 1664525u + 1013904223u) ^ (i == flipped ? bit : 0);
}

float *fresh(int count) {
  float *x;
  must(cudaMalloc(&x, count * sizeof(float)));
  return x;
}

void show(const float *x, int count = N) {
  double sum = 0;
  for (float value : download(x, count)) sum += value;
  printf("%.9g\n", sum);
}

// What an earlier use of the memory has left. Nothing in the other run stands for this work.
float *used(int count, bool soiled) {
  float *x = fresh(count);
  if (soiled) soil<<<BLOCKS, 256>>>(x, 7, count);
  must(cudaFree(x));
  return fresh(count);
}

int main(int, char **argv) {
  std::string story = argv[1];
  int variant = atoi(argv[2]);
  float *x = upload(noise<float>(N, 0.1, 0.9)), *y = filled(N, 0.f);
  if (story == "padding" || story == "padding_then_fault") {
    float *keep = fresh(N), *rows = used(32 * PITCH, variant);
    for (int turn = 0; turn < 3; turn++) copy_rows<<<BLOCKS, 256>>>(rows, x, 32);
    std::vector<float> host(32 * ROW);
    must(cudaMemcpy2D(host.data(), ROW * 4, rows, PITCH * 4, ROW * 4, 32, cudaMemcpyDeviceToHost));
    scale<<<BLOCKS, 256>>>(y, x, story == "padding" ? 2 : 2 + variant, N);
    must(cudaFree(keep));
  } else if (story == "uninitialised") {
    float *keep = fresh(N);
    y = used(N, variant);
    accumulate<<<BLOCKS, 256>>>(y, x, N);
    must(cudaFree(keep));
  } else if (story == "warm_up") {
    for (int turn = -3 * variant; turn < 4; turn++) scale<<<BLOCKS, 256>>>(y, x, turn < 0 ? 9 - turn : turn + 1, N);
  } else if (story == "extra") {
    if (variant) third_by_quotient<<<BLOCKS, 256>>>(x, N); // only in one
    scale<<<BLOCKS, 256>>>(y, x, 2, N);
  } else if (story == "argument") {
    for (int turn = 0; turn < 6; turn++) scale<<<BLOCKS, 256>>>(y, x, turn == 3 ? 2 + variant : 2, N);
  } else if (story == "exponential") {
    soften<<<BLOCKS, 256>>>(y, x, N);
  } else if (story == "third" || story == "chaos") {
    if (variant) third_by_product<<<BLOCKS, 256>>>(x, N);
    else third_by_quotient<<<BLOCKS, 256>>>(x, N);
    for (int turn = 0; story == "chaos" && turn < 60; turn++) logistic<<<BLOCKS, 256>>>(x, N);
    scale<<<BLOCKS, 256>>>(y, x, 2, N);
  } else if (story == "race") {
    add_plainly<<<BLOCKS, 256>>>(y, x);
  } else if (story == "atomic" || story == "once") {
    bool is_again = story == "once" && variant && access("ran", F_OK) == 0;
    if (story == "once" && variant) fclose(fopen("ran", "w"));
    if (!is_again) add_atomically<<<BLOCKS, 256>>>(y, x, N);
  } else if (story == "variable") {
    must(cudaMemcpyToSymbol(variable_pointer, &x, sizeof x));
    add_to_variable<<<BLOCKS, 256>>>(N);
  } else if (story == "managed_sum") {
    must(cudaMallocManaged(&y, N * sizeof(float)));
    for (int i = 0; i < N; i++) y[i] = 0;
    add_atomically<<<BLOCKS, 256>>>(y, x, N);
    must(cudaDeviceSynchronize());
    return 0;
  } else if (story == "whole_padding" || story == "extra_over_padding") {
    float *keep = fresh(N);
    y = used(N, variant);
    copy_rows<<<BLOCKS, 256>>>(y, x, 32);
    if (variant && story == "extra_over_padding") third_by_product<<<1, 32>>>(y, 32); // one more
    must(cudaFree(keep));
  } else if (story == "diagnosis" && variant) {
    show(y);
    soften<<<BLOCKS, 256>>>(y, x, N);
  } else if (story == "longer") {
    for (int turn = 0; turn < 2 + variant; turn++) {
      logistic<<<BLOCKS, 256>>>(x, N);
      show(x);
    }
    return 0;
  } else if (story == "hasty") {
    scale<<<BLOCKS, 256>>>(y, x, 2 + variant, N);
    must(cudaDeviceSynchronize());
    _exit(0);
  } else if (story == "table") {
    through<<<BLOCKS, 256>>>(upload(std::vector<Table>{{y, x}}), 2 + variant, N);
  } else if (story == "managed") {
    must(cudaMallocManaged(&x, N * sizeof(float)));
    for (int i = 0; i < N; i++) x[i] = i + variant;
    scale<<<BLOCKS, 256>>>(y, x, 2, N);
  } else if (story == "threads") {
    float *outs[2] = {y, filled(N, 0.f)};
    for (int turn = 0; turn < 2; turn++)
      std::thread([&, which = turn ^ variant] { scale<<<BLOCKS, 256>>>(outs[which], x, 2 + which, N); }).join();
  } else if (story == "streams") {
    cudaStream_t streams[4];
    for (cudaStream_t &stream : streams) must(cudaStreamCreate(&stream));
    for (int turn = 0; turn < 32; turn++) {
      int part = turn % 4 * (N / 4);
      accumulate<<<4, 256, 0, streams[turn % 4]>>>(y + part, x + part, N / 4);
    }
  } else if (story == "unordered") {
    cudaStream_t streams[2];
    float *between = filled(N, 0.f);
    for (cudaStream_t &stream : streams) must(cudaStreamCreate(&stream));
    logistic<<<BLOCKS, 256>>>(x, N);
    scale<<<BLOCKS, 256>>>(y, x, 1, N);
    // One of the two streams is late.
    must(cudaLaunchHostFunc(streams[variant], [](void *) { usleep(500000); }, nullptr));
    scale<<<BLOCKS, 256, 0, streams[0]>>>(between, x, 2, N);
    scale<<<BLOCKS, 256, 0, streams[1]>>>(y, between, 3, N);
  } else if (story == "graph") {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    must(cudaStreamCreate(&stream));
    must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    logistic<<<BLOCKS, 256, 0, stream>>>(x, N);
    soften<<<BLOCKS, 256, 0, stream>>>(y, x, N);
    must(cudaStreamEndCapture(stream, &graph));
    must(cudaGraphInstantiate(&executable, graph));
    for (int turn = 0; turn < 3; turn++) must(cudaGraphLaunch(executable, stream));
  } else if (story == "flip") {
    // flip LAUNCHES LAUNCH ELEMENT BIT. Launch 0 is none.
    for (int launch = 1; launch <= variant; launch++)
      stir<<<BLOCKS, 256>>>((unsigned *)x, launch == atoi(argv[3]) ? atoi(argv[4]) : -1, 1u << atoi(argv[5]));
    y = x;
  } else if (story == "abort" && variant) {
    scale<<<BLOCKS, 256>>>(y, x, 2, N);
    abort();
  }
  show(y);
}
