// The products of 64 rows with 8, by a warpgroup that is handed floats and cuts them to TF32.
#pragma once
#include "case.h"
#include <cstdint>

constexpr int M = 64, N = 8, K = 32;

// Shared memory holds pieces of 8 rows by 4 floats: the next along K is 128 bytes on, the next 8 rows 32 * K bytes on.
__device__ inline int place(int row, int k)
{
    return row / 8 * 8 * K + k / 4 * 32 + row % 8 * 4 + k % 4;
}

__device__ inline uint64_t describe(const float *start)
{
    return (__cvta_generic_to_shared(start) & 0x3ffff) >> 4 | uint64_t(128 >> 4) << 16 | uint64_t(32 * K >> 4) << 32;
}

#define SUMS "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])

__global__ void __launch_bounds__(128) multiply(const float *a, const float *b, float *out)
{
    __shared__ alignas(128) float left[M * K], right[N * K];
    int t = threadIdx.x;
    for (int i = t; i < M * K; i += 128)
        left[place(i / K, i % K)] = a[i];
    for (int i = t; i < N * K; i += 128)
        right[place(i / K, i % K)] = b[i];
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();

    float d[4] = {};
    asm volatile("wgmma.fence.sync.aligned;" : SUMS::"memory");
#pragma unroll
    for (int k = 0; k < K; k += 8)
        asm volatile("wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {%0, %1, %2, %3}, %4, %5, 1, 1, 1;"
                     : SUMS
                     : "l"(describe(left + place(0, k))), "l"(describe(right + place(0, k)))
                     : "memory");
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : SUMS::"memory");
    for (int i = 0; i < 4; i++)
        out[(t / 32 * 16 + t % 32 / 4 + i / 2 * 8) * N + t % 4 * 2 + i % 2] = d[i];
}

// Squared distances by way of lengths.
__global__ void distances(const float *a, const float *b, const float *products, float *out)
{
    int row = threadIdx.x / N, column = threadIdx.x % N;
    float lengths = 0;
    for (int k = 0; k < K; k++)
        lengths += a[row * K + k] * a[row * K + k] + b[column * K + k] * b[column * K + k];
    out[threadIdx.x] = lengths - 2 * products[threadIdx.x];
}

inline int compare_distances(double low, double high)
{
    auto rows = noise<float>(M * K, low, high), columns = noise<float>(N * K, low, high, 8);
    float *a = upload(rows), *b = upload(columns), *products = filled(M * N, 0.f), *out = filled(M * N, 0.f);
    multiply<<<1, 128>>>(a, b, products);
    distances<<<1, M * N>>>(a, b, products, out);
    double right = 0;
    for (int k = 0; k < K; k++)
        right += (rows[k] - columns[k]) * (rows[k] - columns[k]);
    printf("gpu=%.3g host=%.3g\n", first(out), right);
    return 0;
}
