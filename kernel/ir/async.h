// Bulk copies and mbarriers in the instruction form. Their work may be done at any time before it is waited for, so
// replay does it at once.
//
// OP_SIGNAL changes the mbarrier at a, by b arrivals and c expected bytes. Its result is the mbarrier's word before.
// OP_AWAIT says whether the phase of the mbarrier at a, whose parity is the top bit of b, is over.
// OP_CLUSTER_BARRIER arrives, or with BARRIER_SYNC waits.
// OP_BULK is followed by parts: an OP_LOAD, then an OP_STORE or an OP_ATOMIC for each type that it may reduce, then,
// for a tensor's load or a blank, the OP_STORE of what has no source. The parts hold the two addresses.
#pragma once
#include "kernel/ir/builder.h"

// The mode of an OP_SIGNAL.
enum signal {
    SIGNAL_ARRIVE,
    SIGNAL_DROP,     // later phases expect as many fewer
    SIGNAL_SET,      // b is the whole word
    SIGNAL_MULTICAST // it arrives at that offset in each block of a set, which is c
};

// An mbarrier's word, which machine code builds for itself. It has three counts of 21 bits, each below zero by as much
// as is still to come (tests/hopper: mbarrier).
enum {
    MBARRIER_EXPECTED = 0,
    MBARRIER_BYTES = 21,
    MBARRIER_PENDING = 42,
    MBARRIER_PHASE = 63,
    MBARRIER_COUNT_BITS = 20
};

enum { TENSOR_RANKS = 5, TENSOR_MAP_BYTES = 128, BULK_UNIT = 16 };

// The bits of a tensor map at which its fields start. Those of an array's first axis come first.
enum {
    MAP_IM2COL = 64,        // the address comes before
    MAP_RANK = 68,          // 3 bits; less one, like sizes, steps, the box and the pixels
    MAP_TYPE = 71,          // 4 bits
    MAP_INTERLEAVE = 75,    // 2 bits
    MAP_SWIZZLE = 77,       // 2 bits
    MAP_FILL = 79,          // set for NaN
    MAP_ROUNDING = 80,      // set for tf32
    MAP_WIDE_ATOMS = 83,    // a swizzle moves 32 bytes at a time
    MAP_STRIDES = 96,       // from the second axis on: bits 4 to 35 of each
    MAP_STRIDE_TOPS = 224,  // and the next 4
    MAP_SIZES = 256,        // 32 bits each
    MAP_STEPS = 416,        // 3 bits each
    MAP_BOX = 440,          // 8 bits each; for im2col only the first
    MAP_LOWER_CORNER = 448, // see im2col_bits()
    MAP_UPPER_CORNER = 464,
    MAP_PIXELS = 480 // 10 bits
};

// The mode of an OP_BULK. Its immediate is the tensor's rank, or 0 for a run of bytes.
enum bulk_mode {
    BULK_IM2COL = 1 << 0,
    BULK_MULTICAST = 1 << 1,
    BULK_UNIFORM = 1 << 2, // a warp copies once, however many lanes run it
    BULK_IN_PAIR = 1 << 3, // of each pair of blocks, the mbarrier's rank says which one is told of the bytes
    BULK_BLANK = 1 << 4,   // a run of zeros, with no source
    BULK_MASKED = 1 << 5 // a run to global memory, where BULK_TARGETS has a bit for each byte of a unit that is copied
};

// The eight cells of its sources. A run of bytes has its size in the first.
enum { BULK_COORDINATES, BULK_OFFSETS = TENSOR_RANKS, BULK_BARRIER, BULK_TARGETS, BULK_CELLS };

// The bits of each offset in BULK_OFFSETS, and of each corner in an im2col map.
static inline unsigned im2col_bits(unsigned rank)
{
    return 16 / (rank - 2);
}

struct bulk_copy {
    unsigned mode, rank;
    enum space from, to;
    struct operand source, destination; // the global one of a tensor is its map's generic address
    int reduction;                      // an enum atomic, or -1
    enum type type;                     // that a run of bytes is reduced in
    cell cells[BULK_CELLS];
};

// False, having emitted nothing, when no GPU has such a copy.
bool bulk_copy(const struct builder *builder, const struct bulk_copy *copy);
// Asks for the work of a cluster that has not started. Replay answers that there is none, as a GPU may at any time.
void cancel_cluster(const struct builder *builder, unsigned mode, struct operand answer, struct operand barrier);
void mbarrier_start(const struct builder *builder, struct operand address, struct operand arrivals);
// Returns the word before.
struct operand mbarrier_signal(const struct builder *builder, enum signal mode, struct operand address,
                               struct operand arrivals, struct operand bytes);
// st.async and red.async: the access for each of the values, then their bytes' arrival.
void access_and_signal(const struct builder *builder, struct instruction access, const struct operand *values,
                       unsigned count, struct operand barrier);
