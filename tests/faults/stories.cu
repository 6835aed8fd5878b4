// stories NAME [SEED]: programs that make many launches, for tests of scouts and of the options that choose launches.
#include "include/fpwatch.h"

#include <cuda.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
constexpr int BLOCK = 256, LARGE = 1 << 22, SMALL = 1 << 14, LAUNCHES = 300, FAULTY_LAUNCH = 100;

static float *filled(int count, float value)
{
    float *data;
    cudaMalloc(&data, count * sizeof value);
    cudaMemcpy(data, std::vector<float>(count, value).data(), count * sizeof value, cudaMemcpyDefault);
    return data;
}

static void put(float *word, float value, cudaStream_t stream = nullptr)
{
    cudaMemcpyAsync(word, &value, sizeof value, cudaMemcpyDefault, stream);
    cudaStreamSynchronize(stream);
}

static void print(const float *word)
{
    float value = -1;
    cudaError_t status = cudaMemcpy(&value, word, sizeof value, cudaMemcpyDefault);
    printf("%g %s\n", value, cudaGetErrorName(status));
}

// Built without line information, so that each instance has findings of its own.
template <int N> __global__ void haystack(const float *mask, const float *top, const float *bottom, float *out)
{
    float score = mask[THREAD] + top[THREAD] / bottom[THREAD];
    out[THREAD] = N % 5 < 2 ? fmaxf(score, -1) : score;
}

// Half of the needles lie among infinities that pass the same sites and do no harm.
template <int N> void hide_needle(std::mt19937 &random, const float *masks[2], float *top, float *bottom, float *out)
{
    int faulty = 1 + random() % LAUNCHES, element = random() % LARGE | 1;
    for (int launch = 1; launch <= LAUNCHES; launch++) {
        if (launch == faulty || launch == faulty + 1) {
            put(bottom + element, launch != faulty);
            put(top + element, launch != faulty || N % 5 > 2);
        }
        haystack<N><<<LARGE / BLOCK, BLOCK>>>(masks[N % 2], top, bottom, out);
    }
    put(bottom + element, 1), put(top + element, 1);
    printf("%d %d %p\n", N, faulty, out + element);
}

template <int... N> void needles(unsigned seed, std::integer_sequence<int, N...>)
{
    std::mt19937 random(seed);
    std::vector<float> mask(LARGE, 0);
    for (int i = 0; i < LARGE; i += 4)
        mask[i] = -INFINITY;
    float *masked = filled(LARGE, 0), *top = filled(LARGE, 1), *bottom = filled(LARGE, 1), *out = filled(LARGE, 0);
    cudaMemcpy(masked, mask.data(), LARGE * sizeof(float), cudaMemcpyDefault);
    const float *masks[] = {filled(LARGE, 0), masked};
    (hide_needle<N>(random, masks, top, bottom, out), ...);
}

template <int N> __global__ void churn(float *x)
{
    float value = x[THREAD];
    for (int i = 0; i < 6000; i++)
        value = value * 0.5F + N;
    x[THREAD] = value;
}

template <int N> __global__ void stage(const float *in, float *out) { out[THREAD] = fmaxf(sqrtf(in[THREAD]), N); }

// The first kernels use up replay's allowance. The last one swallows a NaN in its first launch, and in no other.
template <int... N> void many_kernels(std::integer_sequence<int, N...>)
{
    float *good = filled(SMALL, 1), *bad = filled(SMALL, 1), *out = filled(SMALL, 0);
    put(bad + SMALL / 2 + 1, -1);
    ((churn<N><<<SMALL / BLOCK, BLOCK>>>(out)), ...);
    for (int round = 0; round < 3; round++) {
        ((stage<N><<<SMALL / BLOCK, BLOCK>>>(N == sizeof...(N) - 1 && !round ? bad : good, out)), ...);
        print(out);
        sleep(round ? 0 : 3);
    }
}

__constant__ float gain = 2;

__global__ void root(const float *in, float *out) { out[THREAD] = gain * sqrtf(in[THREAD]); }
__global__ void other(float *x) { x[THREAD] *= 0.5F; }

// One launch among many takes the root of a negative number.
static void one_bad_root(float *in, cudaStream_t stream = nullptr, void (*before)(int launch) = nullptr)
{
    float *out = filled(SMALL, 0);
    cudaMemcpy(in, std::vector<float>(SMALL, 4).data(), SMALL * sizeof(float), cudaMemcpyDefault);
    cudaDeviceSynchronize();
    for (int launch = 1; launch <= LAUNCHES; launch++) {
        if (before)
            before(launch);
        if (launch == FAULTY_LAUNCH || launch == FAULTY_LAUNCH + 1)
            put(in + 777, launch == FAULTY_LAUNCH ? -1 : 4, stream);
        root<<<SMALL / BLOCK, BLOCK, 0, stream>>>(in, out);
    }
    cudaStreamSynchronize(stream);
    print(out + 777);
}

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    return stream;
}

template <class Function> Function *driver_function(const char *name)
{
    void *function;
    cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault);
    return (Function *)function;
}
#define DRIVER(name) driver_function<decltype(name)>(#name)

static float *mapped_range()
{
    const size_t size = 2 << 20;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    cudaFree(nullptr);
    DRIVER(cuMemAddressReserve)(&address, 4 * size, 0, 0, 0);
    DRIVER(cuMemCreate)(&handle, size, &properties, 0);
    DRIVER(cuMemMap)(address + size, size, 0, handle, 0);
    DRIVER(cuMemSetAccess)(address + size, size, &access, 1);
    return (float *)(address + size);
}

static float *memory_of_kind(const char *kind)
{
    float *data = nullptr;
    if (!strcmp(kind, "pool"))
        cudaMallocAsync(&data, SMALL * sizeof(float), nullptr);
    else if (!strcmp(kind, "pinned"))
        cudaHostAlloc(&data, SMALL * sizeof(float), cudaHostAllocMapped);
    else if (!strcmp(kind, "managed"))
        cudaMallocManaged(&data, SMALL * sizeof(float));
    else if (!strcmp(kind, "mapped-range"))
        data = mapped_range();
    return data ? data : filled(SMALL, 0);
}

// Its blocks hand each other values, so it can have no scout, and it is too costly to replay every time.
template <bool CLAMPS> __global__ void unscoutable(const float *in, volatile float *out)
{
    float value = out[THREAD];
    for (int round = 0; round < 300; round++)
        value = value * 0.5F + 1;
    out[THREAD] = value + sqrtf(CLAMPS ? fminf(in[THREAD], 9) : in[THREAD]);
}

template <bool CLAMPS> static void without_scout()
{
    float *in = filled(SMALL, 4), *out = filled(SMALL, 0);
    for (int launch = 1; launch <= LAUNCHES; launch++) {
        if (launch == FAULTY_LAUNCH || launch == FAULTY_LAUNCH + 1)
            put(in + 777, launch == FAULTY_LAUNCH ? -1 : 4);
        unscoutable<CLAMPS><<<SMALL / BLOCK, BLOCK>>>(in, out);
    }
    print(out + 777);
}

__global__ void masked_root(const float *in, int period, float *out)
{
    __shared__ float root[BLOCK];
    root[threadIdx.x] = fmaxf(sqrtf(THREAD % period ? in[THREAD] : -in[THREAD]), 1);
    __syncthreads();
    out[THREAD] = THREAD % period ? root[threadIdx.x] : root[threadIdx.x ^ 1];
}

// Harmless NaNs in every launch, which is too large to replay every time.
static void with_mask(bool moves)
{
    const int count = 1 << 18;
    float *in = filled(count, 4), *out = filled(count, 0);
    for (int launch = 1; launch <= 60; launch++)
        masked_root<<<count / BLOCK, BLOCK>>>(in, 1000 + moves * launch, out);
    print(out);
}

__global__ void await(volatile int *flag)
{
    for (long long end = clock64() + 8000000000; !*flag && clock64() < end;)
        continue;
    flag[1] = *flag;
}

__global__ void release(volatile int *flag) { *flag = 1; }

// Scouted launches queue up behind a kernel that waits for one which is launched after them.
static void behind_waiting_kernel()
{
    float *x = filled(SMALL, 1);
    int *flag = (int *)filled(2, 0), seen;
    cudaStream_t first = new_stream(), second = new_stream();
    release<<<1, 1>>>(flag + 1);
    for (int launch = 0; launch < 20; launch++)
        other<<<SMALL / BLOCK, BLOCK, 0, first>>>(x);
    cudaDeviceSynchronize();
    await<<<1, 1, 0, first>>>(flag);
    for (int launch = 0; launch < 50; launch++)
        other<<<SMALL / BLOCK, BLOCK, 0, first>>>(x);
    release<<<1, 1, 0, second>>>(flag);
    cudaDeviceSynchronize();
    cudaMemcpy(&seen, flag + 1, sizeof seen, cudaMemcpyDefault);
    printf("released %d\n", seen), print(x);
}

static void with_capture(int launch)
{
    static float *x = filled(SMALL, 1);
    static cudaStream_t stream = new_stream();
    other<<<SMALL / BLOCK, BLOCK, 0, stream>>>(x);
    if (launch % 50)
        return;
    cudaGraph_t graph;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    other<<<SMALL / BLOCK, BLOCK, 0, stream>>>(x);
    size_t nodes = 0;
    cudaError_t status = cudaStreamEndCapture(stream, &graph);
    cudaGraphGetNodes(graph, nullptr, &nodes);
    printf("%s %zu\n", cudaGetErrorName(status), nodes);
}

static void with_children(int launch)
{
    fflush(stdout);
    if (launch == 50 && !fork())
        exit(0);
    if (launch == 60 && !fork())
        execlp("echo", "echo", "child", nullptr);
    wait(nullptr);
}

static void with_pause(int launch)
{
    if (launch == FAULTY_LAUNCH - 5)
        fpwatch_pause();
    if (launch == FAULTY_LAUNCH + 5)
        fpwatch_resume();
}

static void with_check(int launch)
{
    if (launch == FAULTY_LAUNCH || launch == FAULTY_LAUNCH + 1)
        fprintf(stderr, "findings: %d\n", fpwatch_check());
}

int main(int argc, char **argv)
{
    auto is = [&](const char *name) { return argc > 1 && !strcmp(argv[1], name); };
    if (is("needles")) {
        needles(atoi(argv[2]), std::make_integer_sequence<int, 10>());
    } else if (is("many-kernels")) {
        many_kernels(std::make_integer_sequence<int, 14>());
    } else if (is("threads")) {
        std::vector<std::thread> threads;
        for (int i = 0; i < 4; i++)
            threads.emplace_back([] { one_bad_root(filled(SMALL, 0), new_stream()); });
        for (std::thread &thread : threads)
            thread.join();
    } else if (is("reset")) {
        one_bad_root(filled(SMALL, 0));
        cudaDeviceReset();
        one_bad_root(filled(SMALL, 0));
    } else if (is("fault")) {
        one_bad_root(filled(SMALL, 0));
        root<<<SMALL / BLOCK, BLOCK>>>(nullptr, nullptr);
        printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
    } else if (is("exec")) {
        one_bad_root(filled(SMALL, 0));
        fflush(stdout);
        execlp("echo", "echo", "replaced", nullptr);
    } else if (is("unscoutable")) {
        without_scout<true>();
    } else if (is("plain-to-see")) {
        without_scout<false>();
    } else if (is("fixed-mask") || is("moving-mask")) {
        with_mask(is("moving-mask"));
    } else if (is("waiting")) {
        behind_waiting_kernel();
    } else if (argc > 1) {
        one_bad_root(memory_of_kind(argv[1]), is("capture") ? new_stream() : nullptr,
                     is("capture") ? with_capture : is("children") ? with_children : is("pause") ? with_pause : is("check") ? with_check : nullptr);
    }
}
