// What the programs of this folder share. known_cases.py says how they are checked.
#pragma once
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <vector>

// The faulty code, and the same with the finding's fix applied.
#ifdef FIXED
#define FIX(faulty, fixed) fixed
#else
#define FIX(faulty, fixed) faulty
#endif

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
constexpr unsigned ALL_LANES = ~0U;

// An array in device memory.
template <class T> struct Array {
    T *data;
    size_t count;

    explicit Array(const std::vector<T> &values) : count(values.size())
    {
        if (cudaMalloc(&data, count * sizeof(T)) || cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyDefault))
            abort();
    }
    Array(size_t count, T value) : Array(std::vector<T>(count, value)) {}
    explicit Array(size_t count) : Array(count, T(7)) {}
    Array(const Array &) = delete;
    ~Array() { cudaFree(data); }
    operator T *() const { return data; }

    // Brings it to the host, and prints its first value.
    void read() const
    {
        std::vector<T> values(count);
        if (cudaGetLastError() || cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDefault))
            abort();
        printf("%g\n", double(values[0]));
    }
};

// Distinct values from `low` towards `high`, out of order.
template <class T = float> std::vector<T> spread(size_t count, double low, double high)
{
    std::vector<T> values;
    for (size_t i = 0; i < count; i++)
        values.push_back(T(low + (high - low) * fmod(0.3 + i * 0.6180339887, 1)));
    return values;
}

template <class T> std::vector<T> with(std::vector<T> values, size_t index, double value)
{
    values[index] = T(value);
    return values;
}
