// What tests rely on the simulated GPU to do as a real one does. The argument names one check, which prints nothing
// but its kernels' text.
#include <chrono>
#include <cooperative_groups.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

template <class T> T fetch(const T *address)
{
    T value;
    EXPECT(!cudaMemcpy(&value, address, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

int *zeros(size_t count)
{
    int *words;
    EXPECT(!cudaMalloc(&words, count * sizeof *words) && !cudaMemset(words, 0, count * sizeof *words));
    return words;
}

cudaStream_t new_stream()
{
    cudaStream_t stream;
    EXPECT(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

__global__ void __launch_bounds__(128) add(int *word, int term) { atomicAdd(word, term); }

__global__ void answer(volatile int *words)
{
    words[0] = 1;
    while (!words[1]) continue;
    words[2] = words[1] + 1;
}

void handshake()
{
    int *pinned;
    EXPECT(!cudaMallocHost(&pinned, 3 * sizeof *pinned));
    volatile int *words = pinned;
    words[0] = words[1] = words[2] = 0;
    answer<<<1, 1>>>(words);
    while (!words[0]) usleep(100);
    EXPECT(cudaStreamQuery(0) == cudaErrorNotReady);
    words[1] = 41;
    EXPECT(!cudaDeviceSynchronize() && words[2] == 42);
}

void two_streams()
{
    int *words = zeros(3);
    cudaStream_t first = new_stream(), second = new_stream(), third = new_stream();
    cudaEvent_t answered;
    EXPECT(!cudaEventCreate(&answered) && !cudaDeviceSynchronize());
    add<<<1, 1>>>(words, 0);
    EXPECT(!cudaDeviceSynchronize());
    answer<<<1, 1, 0, first>>>(words);
    EXPECT(!cudaEventRecord(answered, first) && !cudaStreamWaitEvent(third, answered));
    add<<<1, 1, 0, third>>>(words + 2, 100);
    EXPECT(cudaEventQuery(answered) == cudaErrorNotReady);
    add<<<1, 1, 0, second>>>(words + 1, 5);
    EXPECT(!cudaStreamSynchronize(third) && fetch(words + 2) == 106);
}

void refusals()
{
    int *word = zeros(1);
    const int large = 100 << 10;
    add<<<0, 1>>>(word, 1), EXPECT(cudaGetLastError());
    add<<<dim3(1, 1 << 16), 1>>>(word, 1), EXPECT(cudaGetLastError());
    add<<<1, 129>>>(word, 1), EXPECT(cudaGetLastError());
    add<<<1, 1, large>>>(word, 1), EXPECT(cudaGetLastError());
    EXPECT(!cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, large));
    add<<<1, 128, large>>>(word, 1), EXPECT(!cudaGetLastError());
    EXPECT(fetch(word) == 128);
    EXPECT(cudaFree(word + 1) == cudaErrorInvalidValue);
}

void fault()
{
    int *word = zeros(1);
    add<<<1, 1>>>(word + (1L << 36), 1);
    EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
    EXPECT(cudaMalloc(&word, sizeof *word) == cudaErrorIllegalAddress);
}

__constant__ int factor;
__device__ int table[] = {3, 5, 7}, *middle = &table[1], product;
__managed__ int managed = 11;

__global__ void multiply()
{
    product = factor * *middle * managed++;
    printf("%d\n", product);
}

void variables()
{
    int value = 2;
    EXPECT(managed == 11 && !cudaMemcpyToSymbol(factor, &value, sizeof value));
    multiply<<<1, 1>>>();
    EXPECT(!cudaMemcpyFromSymbol(&value, product, sizeof value) && value == 110);
    EXPECT(!cudaDeviceSynchronize() && managed == 12);
}

__global__ void count_blocks(int *counts)
{
    if (!threadIdx.x) atomicAdd(counts, 1);
    cooperative_groups::this_grid().sync();
    if (!blockIdx.x && !threadIdx.x) counts[1] = counts[0];
}

void cooperation()
{
    int *counts = zeros(2);
    void *arguments[] = {&counts};
    EXPECT(cudaLaunchCooperativeKernel(count_blocks, 1 << 20, 64, arguments) == cudaErrorCooperativeLaunchTooLarge);
    EXPECT(!cudaLaunchCooperativeKernel(count_blocks, 8, 64, arguments) && fetch(counts + 1) == 8);
}

void graph()
{
    int *words = zeros(2), calls = 0;
    cudaStream_t stream = new_stream();
    cudaGraph_t captured;
    cudaGraphExec_t step;
    EXPECT(!cudaDeviceSynchronize() && !cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    add<<<1, 2, 0, stream>>>(words, 3);
    EXPECT(!cudaMemcpyAsync(words + 1, words, sizeof *words, cudaMemcpyDeviceToDevice, stream));
    EXPECT(!cudaLaunchHostFunc(stream, [](void *count) { ++*(int *)count; }, &calls));
    EXPECT(!cudaStreamEndCapture(stream, &captured) && !cudaGraphInstantiate(&step, captured) && !fetch(words));
    for (int i = 0; i < 3; i++) EXPECT(!cudaGraphLaunch(step, stream));
    EXPECT(!cudaStreamSynchronize(stream) && fetch(words + 1) == 18 && calls == 3);
}

__global__ void idle(long long nanoseconds)
{
    for (long long end = clock64() + nanoseconds; clock64() < end;) continue;
}

void host_clock()
{
    const long long wait = 300000000;
    auto start = std::chrono::steady_clock::now();
    idle<<<1, 1>>>(wait);
    EXPECT(!cudaDeviceSynchronize() && std::chrono::steady_clock::now() - start >= std::chrono::nanoseconds(wait));
}

__global__ void halve(float *x) { x[threadIdx.x] = threadIdx.x / 2.0F; }

void plain()
{
    halve<<<1, 32>>>((float *)zeros(32));
    EXPECT(!cudaDeviceSynchronize());
}

int main(int count, char **words)
{
#define CHECK(name) if (count == 2 && !strcmp(words[1], #name)) return name(), 0;
    CHECK(handshake) CHECK(two_streams) CHECK(refusals) CHECK(fault) CHECK(variables) CHECK(cooperation) CHECK(graph)
    CHECK(host_clock) CHECK(plain)
    return 2;
}
