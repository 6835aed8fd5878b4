// Each function by itself, for derive.c. The volatile accesses mark the arguments and the result.
#include <cuda_fp16.h>

template <class T> struct bits { using type = T; };
template <> struct bits<half> { using type = unsigned short; };
#define WORDS(T) volatile bits<T>::type *words
#define READ(T, name, index) \
    bits<T>::type name##_bits = words[threadIdx.x + 1024 * index]; \
    T name = as<T>(name##_bits);
template <class T, class U> __device__ __forceinline__ T as(U value) { return value; }
template <> __device__ __forceinline__ half as(unsigned short value) { return __ushort_as_half(value); }
template <> __device__ __forceinline__ unsigned short as(half value) { return __half_as_ushort(value); }

// A compiler that knows an argument to be a positive normal number leaves out the code for the others.
#ifdef POSITIVE
#define IF_IN_RANGE(T, x) __builtin_assume(sizeof(T) == 2 || x > T(0.125F));
#else
#define IF_IN_RANGE(T, x)
#endif

#define ONE(T, name) \
    extern "C" __global__ void call_##name(WORDS(T)) \
    { \
        READ(T, x, 0) IF_IN_RANGE(T, x) words[threadIdx.x] = as<bits<T>::type>(name(x)); \
    }
#define TWO(T, name) \
    extern "C" __global__ void call_##name(WORDS(T)) \
    { \
        READ(T, x, 0) READ(T, y, 1) IF_IN_RANGE(T, x) words[threadIdx.x] = as<bits<T>::type>(name(x, y)); \
    }
#include "functions.cuh"
