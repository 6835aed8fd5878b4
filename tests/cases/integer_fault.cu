// Integer divisions with no answer, and indices that wrap.
#include "case.cuh"

__global__ void bucket(const unsigned long long *key, const unsigned long long *size, unsigned long long *out)
{
    out[THREAD] = FIX(false, !size[THREAD]) ? 0 : key[THREAD] % size[THREAD]; // <- error integer-fault "by zero"
}

__global__ void flip(const int *in, int divisor, long long *out)
{
    out[THREAD] = FIX(int, int64_t)(in[THREAD]) / divisor; // <- error integer-fault "overflows"
}

__global__ void last_rows(unsigned char *rows, unsigned first, unsigned width)
{
    rows[FIX(unsigned, size_t)(first + blockIdx.x) * width + threadIdx.x] = 1; // <- warning integer-fault "wrapped"
}

// A signed index that overflows, from the middle of an allocation.
__global__ void from_middle(unsigned char *middle, int row, int width)
{
    middle[FIX(int, int64_t)(row) * width + int(threadIdx.x)] = 1; // <- warning integer-fault "wrapped"
}

__global__ void hashed(unsigned char *table, unsigned back)
{
    table[(THREAD * 2654435761U >> 24) + 256 * THREAD] = 1;
    table[THREAD + 100000 + back] = 2;
}

__global__ void discarded(const int *in, int *out)
{
    int share = 100 / in[THREAD];
    out[THREAD] = ((const volatile int *)in)[THREAD] ? share : 0; // or the compiler may take it for no zero
}

int main()
{
    Array<unsigned long long> sizes(with(spread<unsigned long long>(32, 1, 9), 3, 0)), buckets(32);
    bucket<<<1, 32>>>(Array<unsigned long long>(32, 753), sizes, buckets), buckets.read();
    Array<long long> flipped(32);
    flip<<<1, 32>>>(Array<int>(32, -2147483647 - 1), -1, flipped), flipped.read();
    unsigned char *large;
    if (cudaMalloc(&large, (size_t(1) << 32) + (1 << 22))) abort();
    last_rows<<<2, 32>>>(large, 4095, 1 << 20);
    from_middle<<<1, 32>>>(large + (size_t(1) << 31), 2049, 1 << 20);
    hashed<<<1, 32>>>(large, ~0U);
    Array<int> shares(32);
    discarded<<<1, 32>>>(Array<int>(spread<int>(32, 0, 9)), shares), shares.read();
}
