// One launch for each thing that replay has to get right beyond arithmetic. The program is correct.
#include <cooperative_groups.h>
#include <cub/device/device_scan.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#include <cstdio>
#include <vector>

constexpr int THREADS = 128, BLOCKS = 4, COUNT = THREADS * BLOCKS, SCANNED = 50000;

__constant__ float weights[4];
__device__ float offsets[4] = {1, 2, 3, 4};

static __device__ int place()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void functions(const float *in, float *out)
{
    float x = in[place()];
    double y = x;
    out[place()] = expf(x) + logf(x) * sinf(x) + powf(x, 1.5f) + tanhf(x) + erff(x) + sqrtf(x) / (x + 3) + rsqrtf(x);
    out[COUNT + place()] = exp(y) + log(y) * cos(y * 1e9) + pow(y, 2.5) + sqrt(y) / (y + 3) + 1 / y;
}

__global__ void halves(const float *in, float *out)
{
    half2 h = __floats2half2_rn(in[place()], 2);
    nv_bfloat162 b = __floats2bfloat162_rn(in[place()], 3);
    h = __hmax2(__hfma2(h, h, __lowhigh2highlow(h)), h2exp(h));
    b = __hmul2(__hadd2(b, b), b);
    out[place()] = __low2float(h) + __high2float(h) + __low2float(b) + __high2float(b);
}

__global__ void variables(const float *in, float *out)
{
    float own[8];
    for (int i = 0; i < 8; i++)
        own[i] = in[i] * weights[i % 4];
    extern __shared__ float dynamic[];
    dynamic[threadIdx.x] = offsets[threadIdx.x % 4] + weights[threadIdx.x % 3];
    __syncthreads();
    const float *generic = threadIdx.x % 3 == 0 ? own : threadIdx.x % 3 == 1 ? dynamic : in;
    out[place()] = generic[threadIdx.x % 8];
}

__device__ __noinline__ int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__device__ __noinline__ int square(int n)
{
    return n * n;
}

__device__ int (*const callees[2])(int) = {fibonacci, square};

__global__ void recursion(const float *, float *out)
{
    out[place()] = fibonacci(threadIdx.x % 7);
}

__global__ void indirect_calls(const float *in, float *out)
{
    out[place()] = callees[in[place()] > 1](threadIdx.x % 5);
}

__global__ void async_copy(const float *in, float *out)
{
    __shared__ __align__(16) float tile[4 * THREADS];
    __pipeline_memcpy_async(tile + 4 * threadIdx.x, in + 4 * threadIdx.x, 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    out[place()] = tile[(7 * place()) % (4 * THREADS)];
}

// Two warps produce, and two consume.
__global__ void named_barriers(const float *in, float *out)
{
    __shared__ float handed[THREADS / 2];
    if (threadIdx.x < THREADS / 2) {
        handed[threadIdx.x] = 2 * in[place()];
        asm volatile("bar.arrive 1, %0;" ::"n"(THREADS) : "memory");
    } else {
        asm volatile("bar.sync 1, %0;" ::"n"(THREADS) : "memory");
        out[place()] = handed[THREADS - 1 - threadIdx.x];
    }
}

// Each half of the block has its own barrier. The barriers' numbers and counts are in registers.
__global__ void computed_barriers(const float *in, float *out)
{
    __shared__ float handed[THREADS];
    unsigned half = blockDim.x / 2;
    handed[threadIdx.x] = 2 * in[place()];
    asm volatile("bar.sync %0, %1;" ::"r"(1 + threadIdx.x / half), "r"(half) : "memory");
    float near = handed[threadIdx.x ^ (half - 1)];
    asm volatile("bar.sync 3, %0;" ::"r"(blockDim.x) : "memory");
    out[place()] = near + handed[THREADS - 1 - threadIdx.x];
}

__global__ void whole_grid(const float *in, float *out)
{
    out[COUNT + place()] = in[place()] + 1;
    cooperative_groups::this_grid().sync();
    out[place()] = out[2 * COUNT - 1 - place()];
}

__global__ void printing(const float *in, float *)
{
    if (place() == 5)
        printf("%d %.3f %s\n", 753 / (int)(threadIdx.x + 246), in[5], "printed");
}

int main()
{
    std::vector<float> values(SCANNED);
    for (int i = 0; i < SCANNED; i++)
        values[i] = 0.25f + i % 97 / 32.0f;
    float *in, *out;
    cudaMalloc(&in, sizeof(float) * SCANNED);
    cudaMalloc(&out, sizeof(float) * SCANNED);
    cudaMemcpy(in, values.data(), sizeof(float) * SCANNED, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(weights, values.data(), sizeof weights);
    for (auto kernel : {functions, halves, variables, recursion, indirect_calls, async_copy, named_barriers, computed_barriers, printing})
        kernel<<<BLOCKS, THREADS, sizeof(float) * THREADS>>>(in, out);
    void *arguments[] = {&in, &out};
    cudaLaunchCooperativeKernel(whole_grid, BLOCKS, THREADS, arguments);

    // Its blocks wait for each other's partial sums.
    size_t size = 0;
    void *scratch = nullptr;
    cub::DeviceScan::InclusiveSum(scratch, size, (unsigned *)in, (unsigned *)out, SCANNED);
    cudaMalloc(&scratch, size);
    cub::DeviceScan::InclusiveSum(scratch, size, (unsigned *)in, (unsigned *)out, SCANNED);
    return cudaDeviceSynchronize() != cudaSuccess;
}
