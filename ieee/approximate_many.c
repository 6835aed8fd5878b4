// ieee/approximate.c on vectors, for the functions that inner loops use. Lanes with unusual inputs go back to it.
#include "ieee/approximate.h"
#include "ieee/approximate_table.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

enum { FRACTION_BITS = 23, FRACTION = (1 << FRACTION_BITS) - 1, BIAS = 127, MAGNITUDE = 0x7fffffff };

#define INLINE static inline __attribute__((always_inline))
#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512f")))

typedef int32_t narrow_words __attribute__((vector_size(32), may_alias));
typedef int32_t wide_words __attribute__((vector_size(64), may_alias));

// A gather takes AMD's cores several times as long as these loads, which need no shuffle.
AVX2 static inline narrow_words look_up_avx2(const int32_t *column, narrow_words index, unsigned count)
{
    (void)count;
    __m256i pairs[4];
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; i++)
        pairs[i] = _mm256_blend_epi32(_mm256_set1_epi32(column[(uint32_t)index[2 * i]]),
                                      _mm256_set1_epi32(column[(uint32_t)index[2 * i + 1]]), 0xaa);
    return (narrow_words)_mm256_blend_epi32(_mm256_blend_epi32(pairs[0], pairs[1], 0xcc),
                                            _mm256_blend_epi32(pairs[2], pairs[3], 0xcc), 0xf0);
}

AVX2 static inline bool any_avx2(narrow_words mask)
{
    return !_mm256_testz_si256((__m256i)mask, (__m256i)mask);
}

AVX512 static inline __m512i look_up_64(const __m512i *rows, __m512i index)
{
    return _mm512_mask_blend_epi32(_mm512_test_epi32_mask(index, _mm512_set1_epi32(32)),
                                   _mm512_permutex2var_epi32(rows[0], index, rows[1]),
                                   _mm512_permutex2var_epi32(rows[2], index, rows[3]));
}

// Permutes are several times faster than a gather.
AVX512 static inline wide_words look_up_avx512(const int32_t *column, wide_words index, unsigned count)
{
    const __m512i *rows = (const __m512i *)column;
    __m512i found = look_up_64(rows, (__m512i)index);
    if (count > 64)
        found = _mm512_mask_blend_epi32(_mm512_test_epi32_mask((__m512i)index, _mm512_set1_epi32(64)), found,
                                        look_up_64(rows + 4, (__m512i)index));
    return (wide_words)found;
}

AVX512 static inline bool any_avx512(wide_words mask)
{
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
}

#define TARGET AVX2
#define NAMED(name) name##_avx2
#define words narrow_words
#include "ieee/approximate_vector.h"

#define TARGET AVX512
#define NAMED(name) name##_avx512
#define words wide_words
#include "ieee/approximate_vector.h"

static size_t whole_vectors(unsigned width, enum approximation function, const uint32_t *in, uint32_t *out,
                            size_t count)
{
    if (width >= 512 && __builtin_cpu_supports("avx512f"))
        return whole_vectors_avx512(function, in, out, count);
    return width >= 256 && __builtin_cpu_supports("avx2") ? whole_vectors_avx2(function, in, out, count) : 0;
}
#else
#define whole_vectors(width, ...) ((void)(width), 0)
#endif

void approximate_with(unsigned width, enum approximation function, const uint32_t *in, uint32_t *out, size_t count)
{
    for (size_t done = whole_vectors(width, function, in, out, count); done < count; done++)
        out[done] = approximate(function, in[done]);
}
