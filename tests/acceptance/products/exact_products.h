// mma on doubles, bytes and bits, in every shape. The host works out each product from the layouts in PTX's manual:
// doubles by fused operations in the order of k, and bytes exactly, with one clamp at the end.
#pragma once
#include "case.h"
#include <algorithm>
#include <cfenv>
#include <climits>

enum { WARPS = 16, THREADS = 32 * WARPS, MOST = 8 };
template <class T> struct Registers {
    T a[MOST], b[MOST], c[MOST];
};

// Every form names all the registers, and its text takes those that it needs.
#define FOUR(kind, x, i) kind(x[i]), kind(x[i + 1]), kind(x[i + 2]), kind(x[i + 3])
#define FORM(name, T, kind, text, c_list, a_list, b_list) \
    __global__ void name(Registers<T> *all) \
    { \
        Registers<T> own = all[blockIdx.x * 32 + threadIdx.x]; \
        asm("mma.sync.aligned." text " " c_list ", " a_list ", " b_list ", " c_list ";" \
            : FOUR("+" kind, own.c, 0) \
            : FOUR(kind, own.a, 0), FOUR(kind, own.a, 4), FOUR(kind, own.b, 0)); \
        all[blockIdx.x * 32 + threadIdx.x] = own; \
    }
#define C2 "{%0, %1}"
#define C4 "{%0, %1, %2, %3}"
#define A1 "{%4}"
#define A2 "{%4, %5}"
#define A4 "{%4, %5, %6, %7}"
#define A8 "{%4, %5, %6, %7, %8, %9, %10, %11}"
#define B1 "{%12}"
#define B2 "{%12, %13}"
#define B4 "{%12, %13, %14, %15}"
#define DOUBLES ".row.col.f64.f64.f64.f64"
FORM(double_8x4, double, "d", "m8n8k4" DOUBLES, C2, A1, B1)
FORM(double_up, double, "d", "m8n8k4" DOUBLES ".rp", C2, A1, B1)
FORM(double_16x4, double, "d", "m16n8k4" DOUBLES, C4, A2, B1)
FORM(double_16x8, double, "d", "m16n8k8" DOUBLES, C4, A4, B2)
FORM(double_16x16, double, "d", "m16n8k16" DOUBLES, C4, A8, B4)
FORM(byte_8x16, int, "r", "m8n8k16.row.col.s32.s8.u8.s32", C2, A1, B1)
FORM(byte_16x16, int, "r", "m16n8k16.row.col.s32.u8.s8.s32", C4, A2, B1)
FORM(byte_16x32, int, "r", "m16n8k32.row.col.s32.u8.u8.s32", C4, A4, B2)
FORM(byte_clamped, int, "r", "m16n8k32.row.col.satfinite.s32.s8.s8.s32", C4, A4, B2)
FORM(bit_8x128, int, "r", "m8n8k128.row.col.s32.b1.b1.s32.and.popc", C2, A1, B1)
FORM(bit_16x128, int, "r", "m16n8k128.row.col.s32.b1.b1.s32.xor.popc", C4, A2, B1)
FORM(bit_16x256, int, "r", "m16n8k256.row.col.s32.b1.b1.s32.and.popc", C4, A4, B2)

inline unsigned random_word()
{
    static unsigned long long state = 1;
    return (state = state * 6364136223846793005ull + 1442695040888963407ull) >> 32;
}
inline void draw(double &value, bool)
{
    value = ldexp(int(random_word()) + random_word() * 0x1p-32, random_word() % 8);
}
// A sum starts near a limit.
inline void draw(int &value, bool is_sum)
{
    value = is_sum ? INT_MAX + random_word() % 65536 - 32768 : random_word();
}

template <class Wide, class T, class Step>
int wrong_in(const char *name, void (*kernel)(Registers<T> *), int halves, int chunks, Step step, bool clamps = false)
{
    std::vector<Registers<T>> host(THREADS);
    for (auto &own : host)
        for (int i = 0; i < MOST; i++)
            draw(own.a[i], false), draw(own.b[i], false), draw(own.c[i], true);
    auto *device = upload(host);
    kernel<<<WARPS, 32>>>(device);
    auto gpu = download(device, THREADS);
    int wrong = 0;
    for (int thread = 0; thread < THREADS; thread++)
        for (int i = 0; i < 2 * halves; i++) {
            int row = thread / 4 * 4, column = thread / 32 * 32 + 4 * (thread % 4 * 2 + i % 2);
            Wide sum = host[thread].c[i];
            for (int k = 0; k < 4 * chunks; k++)
                sum = step(host[row + k % 4].a[k / 4 * halves + i / 2], host[column + k % 4].b[k / 4], sum);
            wrong += T(clamps ? std::min<Wide>(std::max<Wide>(sum, INT_MIN), INT_MAX) : sum) != gpu[thread].c[i];
        }
    printf("%s: %d wrong\n", name, wrong);
    return wrong;
}

template <class A, class B> long long dot(int a, int b, long long sum)
{
    for (int shift = 0; shift < 32; shift += 8)
        sum += A(a >> shift) * B(b >> shift);
    return sum;
}
inline double fused(double a, double b, double sum)
{
    return fma(a, b, sum);
}
inline double fused_up(double a, double b, double sum)
{
    double (*volatile operation)(double, double, double) = fma;
    fesetround(FE_UPWARD);
    sum = operation(a, b, sum);
    fesetround(FE_TONEAREST);
    return sum;
}
inline long long both(int a, int b, long long sum)
{
    return sum + __builtin_popcount(a & b);
}
inline long long either(int a, int b, long long sum)
{
    return sum + __builtin_popcount(a ^ b);
}

int main()
{
    int wrong = 0;
#define TRY(Wide, kernel, ...) wrong += wrong_in<Wide>(#kernel, kernel, __VA_ARGS__)
    TRY(double, double_8x4, 1, 1, fused);
    TRY(double, double_up, 1, 1, fused_up);
    TRY(double, double_16x4, 2, 1, fused);
    TRY(double, double_16x8, 2, 2, fused);
    TRY(double, double_16x16, 2, 4, fused);
    TRY(long long, byte_8x16, 1, 1, dot<signed char, unsigned char>);
    TRY(long long, byte_16x16, 2, 1, dot<unsigned char, signed char>);
    TRY(long long, byte_16x32, 2, 2, dot<unsigned char, unsigned char>);
    TRY(long long, byte_clamped, 2, 2, dot<signed char, signed char>, true);
    TRY(long long, bit_8x128, 1, 1, both);
    TRY(long long, bit_16x128, 2, 1, either);
    TRY(long long, bit_16x256, 2, 2, both);
    return wrong != 0;
}
