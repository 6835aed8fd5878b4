// One dot product for each warp, as the first element of an mma, for vectors.c.
struct dot {
    unsigned a[8], b[8], c;
};

#define DOT(name, ...) \
    extern "C" __global__ void name(const dot *in, unsigned *out) \
    { \
        const dot &own = in[blockIdx.x]; \
        unsigned lane = threadIdx.x, a[2] = {0}, b[2] = {0}, d[4], c = lane ? 0 : own.c, zero = 0; \
        for (unsigned i = 0; i < 2 && lane < 4; i++) \
            a[i] = own.a[4 * i + lane], b[i] = own.b[4 * i + lane]; \
        asm volatile(__VA_ARGS__ \
                     : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3]) \
                     : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]), "r"(c), "r"(zero)); \
        if (!lane) \
            out[blockIdx.x] = d[0]; \
    }
#define MMA(depth, sums, factors) "mma.sync.aligned.m16n8k" #depth ".row.col." #sums "." #factors "." #factors "." #sums
#define FACTORS "{%4, %9, %5, %9}, {%6, %7}"
#define TO_FLOAT(name, depth, factors) \
    DOT(name##_fp32, MMA(depth, f32, factors) " {%0, %1, %2, %3}, " FACTORS ", {%8, %9, %9, %9};")
#define TO_HALF(name, depth, factors) DOT(name##_fp16, MMA(depth, f16, factors) " {%0, %1}, " FACTORS ", {%8, %9};")

TO_FLOAT(fp16, 16, f16)
TO_HALF(fp16, 16, f16)
TO_FLOAT(bf16, 16, bf16)
TO_FLOAT(tf32, 8, tf32)
// The results for fp8 on sm_90 are those of wgmma.
#if __CUDA_ARCH__ == 890 || __CUDA_ARCH__ >= 1000
TO_FLOAT(E4M3, 32, e4m3)
TO_HALF(E4M3, 32, e4m3)
TO_FLOAT(E5M2, 32, e5m2)
TO_HALF(E5M2, 32, e5m2)
#endif
