// Vectors of lanes, as wide as the instruction set that the including file is built for.
#pragma once
#include "replay/machine/block.h"

#ifndef SIMD_SET
#define SIMD_SET portable
#endif
#define SIMD_JOIN(name, set) name##_##set
#define SIMD_EXPAND(name, set) SIMD_JOIN(name, set)
#define SIMD_NAME(name) SIMD_EXPAND(name, SIMD_SET)
#define INLINE static inline __attribute__((always_inline))
// For a handler's long way, which would otherwise make its short way save registers.
#define APART static __attribute__((noinline))

#if defined(__AVX512F__)
#define WIDTH 16
#elif defined(__AVX2__)
#define WIDTH 8
#else
#define WIDTH 4
#endif
enum { EVERY_LANE = (1 << WIDTH) - 1 };

typedef uint16_t lane_mask; // a bit for each lane
typedef uint32_t words __attribute__((vector_size(4 * WIDTH), may_alias));
typedef int32_t integers __attribute__((vector_size(4 * WIDTH)));
typedef float floats __attribute__((vector_size(4 * WIDTH)));
typedef uint32_t loose_words __attribute__((vector_size(4 * WIDTH), may_alias, aligned(1)));
// Half of a vector's lanes.
typedef double doubles __attribute__((vector_size(4 * WIDTH)));
typedef uint64_t longs __attribute__((vector_size(4 * WIDTH)));

INLINE words broadcast(uint32_t bits)
{
    return (words){0} + bits;
}

INLINE words lane_numbers(void)
{
    static const _Alignas(64) uint32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const words *)numbers;
}

// `condition` is a comparison's result: all ones or all zeros in each lane.
INLINE words choose(integers condition, words yes, words no)
{
    return ((words)condition & yes) | (~(words)condition & no);
}

INLINE words larger_of(words a, words b)
{
    for (unsigned i = 0; i < WIDTH; i++)
        a[i] = MAX(a[i], b[i]);
    return a;
}

// A lane_set is what a test gives, in the form that is cheapest to combine by &, | and ~. mask_of() makes bits of it.
#if WIDTH > 4
#include <immintrin.h>
#endif
#if WIDTH == 16
#define X86(name) _mm512_##name
typedef __m512i x86_integers;
typedef uint32_t lane_set;

INLINE lane_mask mask_of(lane_set lanes)
{
    return (lane_mask)lanes;
}

INLINE lane_set where_above(words a, words b)
{
    return _mm512_cmpgt_epu32_mask((__m512i)a, (__m512i)b);
}

INLINE lane_set where_negative(words a)
{
    return _mm512_cmplt_epi32_mask((__m512i)a, _mm512_setzero_si512());
}

INLINE lane_set where_unequal(words a, words b)
{
    return _mm512_cmpneq_epu32_mask((__m512i)a, (__m512i)b);
}

INLINE lane_set where_equal(words a, words b)
{
    return _mm512_cmpeq_epu32_mask((__m512i)a, (__m512i)b);
}

INLINE words blend(uint32_t mask, words yes, words no)
{
    return (words)_mm512_mask_blend_epi32((__mmask16)mask, (__m512i)no, (__m512i)yes);
}

// Touches only the words in the mask, on either side.
INLINE void copy_masked(void *to, const void *from, uint32_t mask)
{
    _mm512_mask_storeu_epi32(to, (__mmask16)mask, _mm512_maskz_loadu_epi32((__mmask16)mask, from));
}

// Lane i gets the word that index i names, of 32.
INLINE words permute_warp(const uint32_t *warp, words index)
{
    return (words)_mm512_permutex2var_epi32(_mm512_load_si512(warp), (__m512i)index, _mm512_load_si512(warp + 16));
}
#else
typedef uint32_t lane_set __attribute__((vector_size(4 * WIDTH))); // in the sign bits

#if WIDTH == 8
#define X86(name) _mm256_##name
typedef __m256i x86_integers;

INLINE lane_mask mask_of(lane_set lanes)
{
    return (lane_mask)_mm256_movemask_ps((__m256)lanes);
}

INLINE words blend(uint32_t mask, words yes, words no)
{
    return (words)_mm256_blendv_ps((floats)no, (floats)yes, (floats)(broadcast(mask) << (31 - lane_numbers())));
}

INLINE words permute_warp(const uint32_t *warp, words index)
{
    floats quarters[4], odd = (floats)(index << 28), upper = (floats)(index << 27);
    for (unsigned i = 0; i < 4; i++)
        quarters[i] = _mm256_permutevar8x32_ps((floats)((const words *)warp)[i], (__m256i)index);
    return (words)_mm256_blendv_ps(_mm256_blendv_ps(quarters[0], quarters[1], odd),
                                   _mm256_blendv_ps(quarters[2], quarters[3], odd), upper);
}
#else
INLINE lane_mask mask_of(lane_set lanes)
{
    words bits = (words)((integers)lanes < 0) & (words){1, 2, 4, 8};
    return (lane_mask)(bits[0] | bits[1] | bits[2] | bits[3]);
}

INLINE words blend(uint32_t mask, words yes, words no)
{
    return choose((broadcast(mask) & (words){1, 2, 4, 8}) != 0, yes, no);
}

INLINE words permute_warp(const uint32_t *warp, words index)
{
    for (unsigned i = 0; i < WIDTH; i++)
        index[i] = warp[index[i] % WARP_SIZE];
    return index;
}
#endif

INLINE lane_set where_above(words a, words b)
{
    return (lane_set)(a > b);
}

INLINE lane_set where_negative(words a)
{
    return a;
}

INLINE lane_set where_unequal(words a, words b)
{
    return (lane_set)(a != b);
}

INLINE lane_set where_equal(words a, words b)
{
    return (lane_set)(a == b);
}

INLINE void copy_masked(void *to, const void *from, uint32_t mask)
{
    if (mask == EVERY_LANE)
        *(loose_words *)to = *(const loose_words *)from;
    else
        EACH_BIT(bit, mask)
            memcpy((char *)to + bit * sizeof mask, (const char *)from + bit * sizeof mask, sizeof mask);
}
#endif

#define NOWHERE ((lane_set){0})

INLINE lane_mask mask_unequal(words a, words b)
{
    return mask_of(where_unequal(a, b));
}

// It stores the whole vector, which a later load can take straight from the store queue.
INLINE void store_masked(void *to, words value, uint32_t mask)
{
    *(loose_words *)to = blend(mask, value, *(loose_words *)to);
}

// pair_up() joins the low and high words of 64-bit values, in an order that only pair_split() needs to know.
#if WIDTH > 4
INLINE void pair_up(words low, words high, longs pairs[2])
{
    pairs[0] = (longs)X86(unpacklo_epi32)((x86_integers)low, (x86_integers)high);
    pairs[1] = (longs)X86(unpackhi_epi32)((x86_integers)low, (x86_integers)high);
}

INLINE void pair_split(const longs pairs[2], words halves[2])
{
    halves[0] = (words)X86(shuffle_ps)((floats)pairs[0], (floats)pairs[1], 0x88);
    halves[1] = (words)X86(shuffle_ps)((floats)pairs[0], (floats)pairs[1], 0xdd);
}

// The unsigned products of the low words.
INLINE longs multiply_low_words(longs a, longs b)
{
    return (longs)X86(mul_epu32)((x86_integers)a, (x86_integers)b);
}

#define fused_floats X86(fmadd_ps)
#define fused_doubles X86(fmadd_pd)
#define root_floats X86(sqrt_ps)
#define root_doubles X86(sqrt_pd)
#else
INLINE void pair_up(words low, words high, longs pairs[2])
{
    pairs[0] = (longs)(words){low[0], high[0], low[1], high[1]};
    pairs[1] = (longs)(words){low[2], high[2], low[3], high[3]};
}

INLINE void pair_split(const longs pairs[2], words halves[2])
{
    words first = (words)pairs[0], second = (words)pairs[1];
    halves[0] = (words){first[0], first[2], second[0], second[2]};
    halves[1] = (words){first[1], first[3], second[1], second[3]};
}

INLINE longs multiply_low_words(longs a, longs b)
{
    return (a & UINT32_MAX) * (b & UINT32_MAX);
}

INLINE floats fused_floats(floats a, floats b, floats c)
{
    for (unsigned i = 0; i < WIDTH; i++)
        a[i] = __builtin_fmaf(a[i], b[i], c[i]);
    return a;
}

INLINE doubles fused_doubles(doubles a, doubles b, doubles c)
{
    return (doubles){__builtin_fma(a[0], b[0], c[0]), __builtin_fma(a[1], b[1], c[1])};
}

INLINE floats root_floats(floats a)
{
    for (unsigned i = 0; i < WIDTH; i++)
        a[i] = __builtin_sqrtf(a[i]);
    return a;
}

INLINE doubles root_doubles(doubles a)
{
    return (doubles){__builtin_sqrt(a[0]), __builtin_sqrt(a[1])};
}
#endif
