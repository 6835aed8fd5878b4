// What the preloaded half tells the engine under the option digests=.
//
// A digest is the sum, modulo 2^64, of each 32-bit word of an array times an odd key for its position. So one changed
// word always changes it, zeros add nothing, and the difference of two digests depends only on the words that differ.
#pragma once
#include "event/event.h"

enum { WORK_LAUNCHES = 16, SKETCH_BUCKETS = 8, PLAN_OUTPUTS = 16, WANTED_MAX = 256, SITES_MAX = 1 << 20 };
enum { PLAN_VARIABLES = 16, VARIABLE_NAME_BYTES = 1024 };

// Linux maps memory above this, at other places in each run. Below it, the driver chooses.
static const uint64_t LOWEST_RANDOM_ADDRESS = UINT64_C(1) << 46;

enum deed { DEED_LAUNCH, DEED_UPLOAD, DEED_DOWNLOAD, DEED_COPY, DEED_FILL, DEED_COUNT };

// The floats that a sketch can be made of.
enum sketch_format { SKETCH_NONE, SKETCH_F16, SKETCH_BF16, SKETCH_F32, SKETCH_F64, SKETCH_FORMATS };
static const char sketch_types[SKETCH_FORMATS][8] = {"", "f16", "bf16", "f32", "f64"};
static const uint8_t sketch_sizes[SKETCH_FORMATS] = {0, 2, 2, 4, 8};

// What the GPU works out for one array. Doubles travel as bits.
enum digest_word {
    WORD_DIGEST,
    WORD_ADDRESSES, // the part of it that comes from pointers to the program's allocations
    WORD_BEFORE,    // the same two, before the launch
    WORD_ADDRESSES_BEFORE,
    WORD_WALKED,   // the digest of the elements in their logical order, where there are gaps between them
    WORD_BAG,      // a digest of the elements that does not depend on their order
    WORD_SPECIALS, // the same for the NaNs and infinities, which the rest leaves out
    WORD_SQUARES,
    WORD_BUCKETS, // each element is added to one of these, or subtracted, as its position has it
    DIGEST_WORDS = WORD_BUCKETS + SKETCH_BUCKETS
};

// One launch, copy or fill, by the engine's number for its site and its own among those made there. Both count from 1.
struct turn_at_site {
    uint32_t site, turn;
};

// A launch or a transfer; or all those that one operator of a framework made. So many outputs follow it.
struct wire_work {
    struct turn_at_site launches[WORK_LAUNCHES];
    enum deed deed; // of the last
    uint32_t launch_count, output_count, thread;
    uint64_t number;    // of its last launch, among those of the process
    uint64_t step;      // optimiser steps completed
    uint64_t arguments; // a hash of the parameters that are not addresses; 0 for an operator
    bool is_partial;    // it may have written memory that has no digest
    uint64_t stream;    // tells streams apart, even where their order is not known
    struct order order;
};

struct wire_output {
    uint64_t address, size;
    uint64_t layout; // 0 when the order of its elements is that of their addresses
    char type[8];    // as in struct tensor; empty when unknown
    uint32_t place;  // among an operator's results, or the words of the parameters
    bool has_before, has_sketch, is_walked;
    bool is_unsure; // it need not have been written, or the host may write it at any time
    // The allocation that holds an array with no tensor. Its size is 0 for memory that others hand out or fill.
    uint64_t allocation, allocation_size;
    uint64_t source; // the allocation that a copy reads
    uint64_t words[DIGEST_WORDS];
};

// In shared memory. The engine fills it in before it answers for a new site.
struct digest_board {
    enum sketch_format format; // of what the kernel stores
    uint32_t output_count;     // for a generated kernel. Their addresses are positions among the parameters' words
    struct tensor outputs[PLAN_OUTPUTS];
    uint32_t variable_count; // of the module's, that the kernel uses. It may be more than there are names for
    char variables[PLAN_VARIABLES][VARIABLE_NAME_BYTES];
    _Atomic uint64_t works_begun; // by the program, which tells the engine whether it has been sent them all
    _Atomic uint32_t wanted_count;
    struct turn_at_site wanted[WANTED_MAX]; // the launches to capture
};
