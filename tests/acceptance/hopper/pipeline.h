// A product of halves as libraries make it: persistent and warp-specialised, in clusters of two that share their tiles
// of B by multicast. One warp loads through a ring of mbarriers, two warpgroups multiply, and the copy engine stores.
#pragma once
#include "case.h"
#include <cstdint>
#include <cuda.h>
#include <cuda_fp16.h>

constexpr int TILE_M = 128, TILE_N = 32, TILE_K = 64, STAGES = 3, PAIR = 2, CLUSTERS = 12;

struct Room {
    alignas(1024) __half a[STAGES][TILE_M * TILE_K], b[STAGES][TILE_N * TILE_K], out[2][64][TILE_N];
    uint64_t full[STAGES], empty[STAGES];
};

__device__ inline unsigned at(const void *shared)
{
    return __cvta_generic_to_shared(shared);
}

__device__ inline void await(uint64_t *barrier, int parity)
{
    asm volatile(
        "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(at(barrier)),
        "r"(parity)
        : "memory");
}

__device__ inline bool elected()
{
    unsigned yes;
    asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(yes));
    return yes;
}

__device__ inline void meet_cluster()
{
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Rows of 128 bytes, swizzled.
__device__ inline uint64_t describe(const __half *start)
{
    return (at(start) & 0x3ffff) >> 4 | 64ull << 32 | 1ull << 62;
}

__device__ inline void load(Room &room, int stage, const CUtensorMap *a, const CUtensorMap *b, int row, int column,
                            int k)
{
    unsigned full = at(&room.full[stage]), half = blockIdx.x % PAIR * TILE_N / PAIR;
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(full),
                 "n"(sizeof room.a[0] + sizeof room.b[0])
                 : "memory");
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(
            at(room.a[stage])),
        "l"(a), "r"(k), "r"(row), "r"(full)
        : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], "
                 "[%1, {%2, %3}], [%4], %5;" ::"r"(at(room.b[stage] + half * TILE_K)),
                 "l"(b), "r"(k), "r"(column + half), "r"(full), "h"(short(3))
                 : "memory");
}

__device__ inline void multiply(Room &room, int stage, int group, float (&d)[16])
{
#define FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SUMS FOUR(0), FOUR(4), FOUR(8), FOUR(12)
    asm volatile("wgmma.fence.sync.aligned;" : SUMS::"memory");
#pragma unroll
    for (int k = 0; k < TILE_K; k += 16)
        asm volatile("wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, "
                     "%11, %12, %13, %14, %15}, %16, %17, 1, 1, 1, 0, 0;"
                     : SUMS
                     : "l"(describe(room.a[stage] + group * 64 * TILE_K + k)), "l"(describe(room.b[stage] + k))
                     : "memory");
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : SUMS::"memory");
    if (unsigned rank = threadIdx.x % 128; rank < PAIR)
        asm volatile(
            "{ .reg .b32 r; mapa.shared::cluster.u32 r, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [r]; }" ::"r"(
                at(&room.empty[stage])),
            "r"(rank)
            : "memory");
}

template <class Finish>
__device__ inline void store(Room &room, int group, const float (&d)[16], const CUtensorMap *out, int row, int column,
                             Finish finish)
{
    int t = threadIdx.x % 128;
#pragma unroll
    for (int i = 0; i < 16; i += 4) {
        __half2 upper = finish(d[i], d[i + 1]), lower = finish(d[i + 2], d[i + 3]);
        asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};" ::"r"(
                         at(&room.out[group][t / 32 * 16 + t % 16][2 * i])),
                     "r"((unsigned &)upper), "r"((unsigned &)lower)
                     : "memory");
    }
    asm volatile("fence.proxy.async.shared::cta; bar.sync %0, 128;" ::"r"(group + 1) : "memory");
    if (t < 32 && elected())
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3]; "
                     "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(out),
                     "r"(column), "r"(row + 64 * group), "r"(at(room.out[group]))
                     : "memory");
    asm volatile("bar.sync %0, 128;" ::"r"(group + 1) : "memory");
}

template <class Finish>
__global__ void __launch_bounds__(384, 1)
    pipeline(int m, int n, int depth, const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
             const __grid_constant__ CUtensorMap out, Finish finish)
{
    extern __shared__ Room rooms[];
    Room &room = rooms[0];
    if (threadIdx.x < STAGES)
        asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.init.shared.b64 [%1], 4; "
                     "fence.mbarrier_init.release.cluster;" ::"r"(at(&room.full[threadIdx.x])),
                     "r"(at(&room.empty[threadIdx.x]))
                     : "memory");
    meet_cluster();
    int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), across = (n + TILE_N - 1) / TILE_N, turn = 0;
    for (int tile = blockIdx.x / PAIR; tile / across * PAIR * TILE_M < m; tile += CLUSTERS) {
        int row = (tile / across * PAIR + blockIdx.x % PAIR) * TILE_M, column = tile % across * TILE_N;
        float d[16] = {};
        for (int k = 0; k < depth; k += TILE_K, turn++)
            if (warp == 0) {
                await(&room.empty[turn % STAGES], ~(turn / STAGES) & 1);
                if (elected())
                    load(room, turn % STAGES, &a, &b, row, column, k);
            } else if (warp >= 4) {
                await(&room.full[turn % STAGES], turn / STAGES & 1);
                multiply(room, turn % STAGES, warp / 4 - 1, d);
            }
        if (warp >= 4)
            store(room, warp / 4 - 1, d, &out, row, column, finish);
    }
    meet_cluster();
}

inline CUtensorMap map_of(__half *matrix, unsigned rows, unsigned columns, unsigned box_rows, unsigned box_columns)
{
    decltype(&cuTensorMapEncodeTiled) encode = nullptr;
    must(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000, cudaEnableDefault));
    CUtensorMap map;
    cuuint64_t size[] = {columns, rows}, stride[] = {columns * sizeof(__half)};
    cuuint32_t box[] = {box_columns, box_rows}, step[] = {1, 1};
    if (encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, matrix, size, stride, box, step, CU_TENSOR_MAP_INTERLEAVE_NONE,
               box_columns == TILE_K ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE,
               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
        must(cudaErrorInvalidValue);
    return map;
}

// A has m rows and B has n, each of `depth` halves. `finish` turns two sums into outputs.
template <class Finish> std::vector<__half> product(__half *a, __half *b, int m, int n, int depth, Finish finish)
{
    __half *out = filled(m * n, __half(0.f));
    cudaLaunchAttribute pair = {cudaLaunchAttributeClusterDimension};
    pair.val.clusterDim = {PAIR, 1, 1};
    cudaLaunchConfig_t config = {CLUSTERS * PAIR, 384, sizeof(Room), nullptr, &pair, 1};
    must(cudaFuncSetAttribute(pipeline<Finish>, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Room)));
    must(cudaLaunchKernelEx(&config, pipeline<Finish>, m, n, depth, map_of(a, m, depth, TILE_M, TILE_K),
                            map_of(b, n, depth, TILE_N / PAIR, TILE_K), map_of(out, m, n, 64, TILE_N), finish));
    return download(out, m * n);
}
