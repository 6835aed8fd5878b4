// Pages, and sets of the bytes of one.
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { PAGE_BITS = 12, PAGE_BYTES = 1 << PAGE_BITS, BYTE_SET_WORDS = PAGE_BYTES / 64 };

// A bit for each byte.
typedef uint64_t byte_set[BYTE_SET_WORDS];

static inline uint64_t page_of(uint64_t address)
{
    return address & ~(uint64_t)(PAGE_BYTES - 1);
}

static inline unsigned offset_in_page(uint64_t address)
{
    return (unsigned)(address & (PAGE_BYTES - 1));
}

static inline bool byte_set_has(const byte_set set, unsigned offset)
{
    return set[offset / 64] >> offset % 64 & 1;
}

// For any number of bytes but 0 that end within the page.
static inline void byte_set_add(byte_set set, unsigned offset, unsigned size)
{
    unsigned last = offset + size - 1;
    uint64_t bits = UINT64_MAX << offset % 64;
    for (unsigned word = offset / 64; word < last / 64; word++, bits = UINT64_MAX)
        set[word] |= bits;
    set[last / 64] |= bits & UINT64_MAX >> (63 - last % 64);
}

static inline unsigned byte_set_count(const byte_set set)
{
    unsigned count = 0;
    for (unsigned word = 0; word < BYTE_SET_WORDS; word++)
        count += set[word] == UINT64_MAX ? 64 : (unsigned)__builtin_popcountll(set[word]);
    return count;
}

// The first offset from `at` on whose byte is in the set, or is not; PAGE_BYTES when there is none.
static inline unsigned byte_set_next(const byte_set set, unsigned at, bool present)
{
    for (; at < PAGE_BYTES; at = (at | 63) + 1) {
        uint64_t bits = (present ? set[at / 64] : ~set[at / 64]) >> at % 64;
        if (bits)
            return at + (unsigned)__builtin_ctzll(bits);
    }
    return PAGE_BYTES;
}
