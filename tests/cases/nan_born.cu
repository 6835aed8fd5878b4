// NaNs that are made and stored.
#include "case.cuh"

__global__ void mean(const float *sum, const float *count, float *out)
{
    out[THREAD] = FIX(false, count[THREAD] == 0) ? 0 : sum[THREAD] / count[THREAD]; // <- error nan-born "0 / 0" "cudaMemcpy" "passed on"
}

__global__ void move_on(const float *in, float *out) { out[THREAD] = in[31 - THREAD]; }
__global__ void widen(const float *in, double *out) { out[THREAD] = 2. * in[THREAD]; }

__global__ void angle(const double *cosine, double *out)
{
    out[THREAD] = 57.3 * acos(FIX(cosine[THREAD], fmin(cosine[THREAD], 1.))) + 1; // <- error nan-born "acos(1.5)"
}

__global__ void power(const float *in, float exponent, float *out)
{
    out[THREAD] = powf(FIX(in[THREAD], fabsf(in[THREAD])), exponent); // <- error nan-born "powf(-2, 0.5)"
}

__global__ void unshifted_softmax(const float *in, float *out)
{
    float weight = expf(in[THREAD] - FIX(0, 200)), total = weight; // <- error inf-born "expf(200) overflowed" "inf / inf"
    for (int lanes = 16; lanes; lanes /= 2) total += __shfl_xor_sync(ALL_LANES, total, lanes);
    out[THREAD] = weight / total;
}

__global__ void half_root(const __half *in, __half *out)
{
    out[THREAD] = hsqrt(FIX(in[THREAD], __hmax(in[THREAD], __half(0.F)))); // <- error nan-born
}

__global__ void bfloat_difference(const __nv_bfloat16 *in, __nv_bfloat16 *out)
{
    out[THREAD] = FIX(false, __hisinf(in[THREAD])) ? in[THREAD] : in[THREAD] - in[THREAD ^ 1]; // <- error nan-born "inf"
}

__global__ void only_printed(float x)
{
    float root = sqrtf(FIX(x, fmaxf(x, 0))); // <- error nan-born "printf"
    printf("%f\n", root);
}

__global__ void never_read(const float *in, float *out)
{
    out[THREAD] = sqrtf(FIX(in[THREAD], fmaxf(in[THREAD], 0))); // <- warning nan-born
}

__global__ void in_managed(const float *in, float *out)
{
    out[THREAD] = sqrtf(FIX(in[THREAD], fmaxf(in[THREAD], 0))); // <- error nan-born "managed"
}

int main()
{
    Array<float> holed(with(spread(32, 1, 2), 7, 0)), negative(with(spread(32, 1, 2), 3, -2)), first(32), second(32), out(32);
    Array<double> wide(32);
    mean<<<1, 32>>>(holed, holed, first);
    cudaMemcpy(second, first, 32 * sizeof(float), cudaMemcpyDeviceToDevice);
    move_on<<<1, 32>>>(second, first);
    widen<<<1, 32>>>(first, wide), wide.read();
    angle<<<1, 32>>>(Array<double>(with(spread<double>(32, -1, 1), 4, 1.5)), wide), wide.read();
    power<<<1, 32>>>(negative, 0.5F, out), out.read();
    unshifted_softmax<<<1, 32>>>(Array<float>(with(spread(32, 0, 9), 4, 200)), out), out.read();
    Array<__half> halves(32);
    half_root<<<1, 32>>>(Array<__half>(spread<__half>(32, -1, 9)), halves), halves.read();
    Array<__nv_bfloat16> bfloats(32);
    bfloat_difference<<<1, 32>>>(Array<__nv_bfloat16>(32, __nv_bfloat16(INFINITY)), bfloats), bfloats.read();
    only_printed<<<1, 1>>>(-1), cudaDeviceSynchronize();
    // Overwritten before the host looks, and then holding the program's own NaN.
    never_read<<<1, 32>>>(negative, out);
    cudaMemset(out, 0xff, 32 * sizeof(float)), out.read();
    float *managed;
    cudaMallocManaged(&managed, 32 * sizeof(float));
    in_managed<<<1, 32>>>(negative, managed), cudaDeviceSynchronize();
    printf("%g\n", managed[0]);
}
