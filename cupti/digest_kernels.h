// The two kernels that make digests. Each block adds its part to sums in device memory, and the last to do so moves the
// totals to the host's memory, which leaves the sums at zero for their next use.
#pragma once
#include "event/digest.h"

enum { DIGEST_RANGES = 32, DIGEST_THREADS = 512, DIGEST_VECTOR = 16, SUM_BYTES = 16 };

extern const char digest_kernels[];

// For fpwatch_digest, which has a row of blocks for each range. It gives WORD_DIGEST and the next, from `word` on.
struct digest_orders {
    uint64_t sums, answers;
    uint64_t lowest_address, address_span; // of the words that count as pointers
    struct digest_range {
        uint64_t address, size; // the first is that of a whole word
        uint32_t word, blocks;
    } ranges[DIGEST_RANGES];
};

// For fpwatch_walk, which takes one tensor element by element. It gives the words from WORD_WALKED on.
struct walk_orders {
    uint64_t sums, answers;
    uint64_t address, count;
    uint32_t element_size, format, rank, word;
    struct {
        uint64_t size, stride; // the second is in bytes
    } axes[TENSOR_RANK_MAX];   // the innermost first
};
