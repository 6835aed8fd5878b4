// What the programs that use tensor memory share. Their blocks have 128 threads, one for each lane.
#pragma once
#include "../acceptance/case.h"

#include <cstdint>
#include <cstring>

enum { LANES = 128 };

inline unsigned below(unsigned bound) { return rand() % bound; }

__device__ inline unsigned shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

__device__ inline void await_first_phase(const uint64_t *barrier) {
  asm volatile("{.reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again;}" ::"r"(shared_address(barrier)) : "memory");
}

__device__ inline void start_barrier(uint64_t *barrier) {
  if (!threadIdx.x) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(barrier)) : "memory");
}

// Of the whole cluster.
__device__ inline void meet() {
  asm volatile("tcgen05.wait::st.sync.aligned; tcgen05.wait::ld.sync.aligned; fence.proxy.async; tcgen05.fence::before_thread_sync;"
               "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned; tcgen05.fence::after_thread_sync;" ::: "memory");
}

template <int blocks> __device__ unsigned allocate(unsigned *place, unsigned columns) {
  if (threadIdx.x < 32)
    asm volatile("tcgen05.alloc.cta_group::%2.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(shared_address(place)), "r"(columns), "n"(blocks) : "memory");
  meet();
  return *place;
}

template <int blocks> __device__ void release(unsigned address, unsigned columns) {
  meet();
  if (threadIdx.x < 32)
    asm volatile("tcgen05.dealloc.cta_group::%2.sync.aligned.b32 %0, %1;" ::"r"(address), "r"(columns), "n"(blocks) : "memory");
}

__device__ inline unsigned of_own_warp(unsigned address) { return address + (threadIdx.x / 32 * 32 << 16); }

// The host's copy is kept column by column.
__device__ inline void put_columns(unsigned address, const unsigned *words, int count) {
#pragma unroll 1
  for (int column = 0; column < count; column++)
    asm volatile("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1};" ::"r"(of_own_warp(address) + column), "r"(words[column * LANES + threadIdx.x]));
  meet();
}

__device__ inline void get_columns(unsigned address, unsigned *words, int count) {
#pragma unroll 1
  for (int column = 0; column < count; column++) {
    unsigned word;
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1]; tcgen05.wait::ld.sync.aligned;" : "=r"(word) : "r"(of_own_warp(address) + column));
    words[column * LANES + threadIdx.x] = word;
  }
}

// PTX ISA, "Shared memory descriptor", without the start. A span of 16 bytes is no swizzle.
inline uint64_t descriptor_of(unsigned span, unsigned leading, unsigned stride, bool wide_atoms = false) {
  uint64_t mode = wide_atoms ? 1 : span == 128 ? 2 : span == 64 ? 4 : span == 32 ? 6 : 0;
  return leading / 16 << 16 | uint64_t(stride / 16) << 32 | 1ull << 46 | mode << 61;
}

__device__ inline uint64_t starting_at(uint64_t descriptor, const void *start) { return descriptor | (shared_address(start) & 0x3ffff) / 16; }

inline unsigned swizzle(unsigned offset, unsigned span, unsigned atom = 16) { return offset ^ offset / 128 % (span / atom) * atom; }
