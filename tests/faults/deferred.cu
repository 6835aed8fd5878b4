// deferred NAME: programs whose one bad launch has run by the time that its screen is read.
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include <cuda_fp16.h>
#include <unistd.h>

constexpr int THREADS = 64, LAUNCHES = 60, BAD_LAUNCH = 50, WIDE = 1 << 14;

static float *filled(int count, float value)
{
    float *data;
    cudaMalloc(&data, count * sizeof value);
    cudaMemcpy(data, std::vector<float>(count, value).data(), count * sizeof value, cudaMemcpyDefault);
    return data;
}

static void print(const float *word)
{
    float value = -1;
    cudaMemcpy(&value, word, sizeof value, cudaMemcpyDefault);
    printf("%g\n", value);
}

__global__ void root(const float *in, float *out) { out[threadIdx.x] = sqrtf(in[threadIdx.x]); } // the root

// Each thread stores over what it has loaded, but the pointers differ.
__global__ void root_below(const float *in, float *out) { out[threadIdx.x + 1] = sqrtf(in[threadIdx.x]); }

// Only what it stores can be amiss, and it takes long beside a read of that.
template <class T> __global__ void power(const float *in, T *out)
{
    float base = in[blockIdx.x * THREADS + threadIdx.x], product = 1;
    for (int i = 0; i < 20000; i++)
        product *= base; // the power
    out[blockIdx.x * THREADS + threadIdx.x] = product;
}

__global__ void halve(const float *in, float *out) { out[threadIdx.x] = in[threadIdx.x] / 2; } // the half

template <class T> __global__ void put(T *word, T value) { *word = value; }

// It draws a ticket, so it has no scout; and it only multiplies, so a scan misses nothing.
template <bool OF_BFLOATS> __global__ void square(const float *in, unsigned *tickets, float *out)
{
    __shared__ unsigned first;
    if (!threadIdx.x)
        first = atomicInc(tickets, gridDim.x - 1) * THREADS;
    __syncthreads();
    unsigned at = first + threadIdx.x;
    float value = OF_BFLOATS ? __uint_as_float(((const unsigned short *)in)[at] << 16) : in[at];
    out[at] = value * value;
}

// What PyTorch's allocator calls, and the preloaded library takes.
namespace c10 {
struct Device {
    int8_t type, index;
};
__attribute__((weak)) void reportMemoryUsageToProfiler(void *, long, size_t, size_t, Device);
} // namespace c10

// The input and the output are blocks of a pool. A stale infinity lies behind the input, and moves in each launch.
static void square_in_pool(const std::string &story)
{
    constexpr int COUNT = 1 << 18;
    // Both halves of this number are bfloats near 1.
    float *pool = filled(3 * COUNT, 1.00194F), *in = pool + COUNT, *stale = in + COUNT, *out = pool;
    unsigned *tickets = (unsigned *)filled(1, 0);
    for (float *block : {in, out})
        if (c10::reportMemoryUsageToProfiler)
            c10::reportMemoryUsageToProfiler(block, COUNT * sizeof(float), 0, 0, {1, 0});
    for (int launch = 1; launch <= 12; launch++) {
        const float infinity = INFINITY, bad = story == "masked-pool" ? INFINITY : 1e30F;
        cudaMemcpy(stale + 64 * launch, &infinity, sizeof infinity, cudaMemcpyDefault);
        if (launch == 12 && story == "bfloat-pool")
            put<<<1, 1>>>((unsigned *)in + 700, 0x3f807fffU);
        else if (launch == 12)
            put<<<1, 1>>>(in + 7, bad);
        auto kernel = story == "bfloat-pool" ? square<true> : square<false>;
        kernel<<<COUNT / THREADS, THREADS>>>(in, tickets, out); // the square
    }
    print(out + 7);
}

// Its deadline is the host's alarm, since the simulated GPU's clock races.
__global__ void gate(const volatile int *open)
{
    while (!*open)
        continue;
}

int main(int argc, char **argv)
{
    const std::string story = argv[argc - 1];
    float *good = filled(WIDE, 1), *bad = filled(WIDE, story.find("sieved") ? -3 : 1), *out = filled(WIDE, 0);
    cudaMemcpy(bad + 200, std::vector<float>{1.5F}.data(), sizeof(float), cudaMemcpyDefault);
    int *open;
    cudaHostAlloc(&open, sizeof *open, cudaHostAllocMapped);
    alarm(100);
    if (story.find("pool") != story.npos)
        return square_in_pool(story), 0;
    if (story == "held") {
        // The first launch uses up the budget, and the pause earns one of the next kernel.
        for (const float *in : {good, bad})
            root<<<1, THREADS>>>(in, good + THREADS);
        sleep(5);
        halve<<<1, THREADS>>>(good + THREADS, out);
        for (int read = 0; read < 3; read++) {
            root<<<1, THREADS>>>(out, out + THREADS);
            print(out + THREADS);
        }
        return 0;
    }
    for (int launch = 1; launch <= LAUNCHES; launch++) {
        const float *in = launch == BAD_LAUNCH ? bad : good;
        if (story == "sieved") {
            power<<<4, THREADS>>>(in, out);
        } else if (story == "sieved-halves") {
            power<<<4, THREADS>>>(in, (__half *)out);
        } else if (story == "lasting") {
            // Its output was uploaded, as weights are.
            root<<<1, THREADS>>>(launch < BAD_LAUNCH ? good : bad, good + THREADS);
            root<<<1, THREADS>>>(good + THREADS, out);
            print(out);
        } else if (story == "shifted") {
            root_below<<<1, THREADS>>>(in + 1, (float *)in);
        } else if (story == "gated") {
            cudaDeviceSynchronize();
            *open = launch != BAD_LAUNCH;
            gate<<<1, 1>>>(open);
            root<<<1, THREADS>>>(good, out);
            *(volatile int *)open = 1;
        } else if (story == "two-lines" && launch % 2) {
            root<<<1, THREADS>>>(in, out + THREADS);
        } else {
            root<<<1, THREADS>>>(in, out); // the launch
        }
        if (launch == BAD_LAUNCH - 1 && story == "sudden")
            _exit(0);
        if (launch == BAD_LAUNCH && story == "last")
            return 0;
        if (launch == BAD_LAUNCH && story == "other-thread")
            std::thread([=] { cudaMemset(bad, 0, WIDE * sizeof *bad); }).join();
        if (launch == BAD_LAUNCH && story != "lasting" && story != "gated")
            cudaMemsetAsync(bad, 0, WIDE * sizeof *bad);
    }
    print(out);
}
