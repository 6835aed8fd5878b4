// Faults in launches that are too large to follow value by value, or to replay in full.
// builds: optimised
// recorded: no, since its capture takes many megabytes
// slow: the simulated GPU takes minutes over its floods of NaNs
#include "case.cuh"

__global__ void block_minimum(const float *in, int count, float *out)
{
    __shared__ float part[256];
    int t = threadIdx.x;
    part[t] = FLT_MAX;
    for (int i = THREAD; i < count; i += gridDim.x * 256) part[t] = fminf(part[t], in[i]); // <- error reduction-identity
    for (int half = 128; half; half /= 2) {
        __syncthreads();
        if (t < half) part[t] = fminf(part[t], part[t + half]);
    }
    if (!t) out[blockIdx.x] = part[0];
}

__global__ void one_logarithm(float *x)
{
    x[THREAD] = logf(x[THREAD]); // <- error nan-born "logf(-3)"
}

__global__ void every_ratio(float *x, float y)
{
    x[THREAD] = (x[THREAD] - y) / (y - y * x[THREAD]); // <- error nan-born
}

__global__ void rescale(float *x) { x[THREAD] = 2 * x[THREAD] + 1; }

__global__ void one_clip(float *x)
{
    x[THREAD] = fmaxf(x[THREAD] / x[THREAD], 0); // <- error nan-dropped
}

__global__ void long_sum(float term, int count, float *out)
{
    float sum = 0;
    for (int i = 0; i < count; i++) sum += term; // <- error accuracy-loss
    *out = sum;
}

__global__ void grow(float *x)
{
    x[THREAD] *= 1e10F; // <- error inf-born
}

int main()
{
    const int count = 1 << 22;
    Array<float> partial(count / 256), out(1);
    block_minimum<<<count / 256, 256>>>(Array<float>(count, INFINITY), count, partial);
    block_minimum<<<1, 256>>>(partial, count / 256, out), out.read();
    Array<float> positive(with(std::vector<float>(count, 2), 1234567, -3));
    one_logarithm<<<count / 256, 256>>>(positive), positive.read();
    Array<float> ones(count, 1), holed(with(std::vector<float>(count, 2), 3456789, 0));
    every_ratio<<<count / 256, 256>>>(ones, 1);
    for (int step = 0; step < 100; step++) rescale<<<count / 256, 256>>>(ones);
    ones.read();
    one_clip<<<count / 256, 256>>>(holed), holed.read();
    long_sum<<<1, 1>>>(1, 20000000, out), out.read();
    Array<float> growing(1024, 1);
    for (int step = 0; step < 40; step++) grow<<<4, 256>>>(growing);
    growing.read();
}
