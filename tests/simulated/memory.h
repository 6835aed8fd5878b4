// The GPU's memory, which is the host's: a device address is a host address. As on a GPU, small allocations are packed
// into 2 MiB granules, freed addresses come back, and a kernel faults only outside every granule.
#pragma once
#include <cuda.h>
#include <stdbool.h>

static const uint64_t MEMORY_CAPACITY = UINT64_C(80) << 30;

enum memory_kind {
    MEMORY_NONE,
    MEMORY_DEVICE,
    MEMORY_MANAGED,
    MEMORY_VARIABLE,   // a module's
    MEMORY_PINNED,     // host memory that the driver allocated
    MEMORY_REGISTERED, // the program's own host memory
    // A graph's allocation, while it is not device memory. The driver's calls do not know it.
    MEMORY_OF_GRAPH, // kernels reach it
    MEMORY_UNMAPPED
};

struct range {
    uint64_t base, size;
    enum memory_kind kind;
    CUdevice device;
};

static inline bool is_on_host(enum memory_kind kind)
{
    return kind == MEMORY_PINNED || kind == MEMORY_REGISTERED;
}

// 0 when there is no room. What the memory holds is unspecified.
uint64_t memory_allocate(size_t size, enum memory_kind kind);
void memory_free(uint64_t base);
// Frees all but the modules' variables.
void memory_reset(void);
// The allocation that holds the address; all zero when none does.
struct range memory_find(uint64_t address);
// The same for a graph's allocation in any state, and then changes its state.
struct range memory_find_of_graph(uint64_t address);
void memory_set_kind(uint64_t base, enum memory_kind kind);
// Unmaps what graphs have mapped and no longer use.
void memory_trim(void);
// What a kernel would find on this page; MEMORY_NONE if it would fault.
enum memory_kind memory_page_kind(uint64_t page);

// For memory that was mapped elsewhere. False when some of it is known already.
bool memory_adopt(struct range range);
// Address space that nothing else will be placed in, at `wish` if that is free. 0 when there is none.
uint64_t memory_reserve(uint64_t wish, size_t size);
// The reservation that holds the address; all zero when none does.
struct range memory_reservation(uint64_t address);
