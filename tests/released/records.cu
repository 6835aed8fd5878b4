// A run whose capture holds every kind of record: replayed, screened, flagged and scanned launches, in named ranges.
#include <nvtx3/nvToolsExt.h>
#include <string>

constexpr int COUNT = 64, STEPS = 24, BAD_STEP = 20;

__device__ float gain = 2;

__global__ void root(const float *in, float *out, float less)
{
    out[threadIdx.x] = gain * sqrtf(in[threadIdx.x] - less);
}

// A kernel whose address comes from a global atomic has no scout. The integers next to its output must not hide its NaN.
__global__ void logarithm(const float *in, float *out, float less, unsigned *visits)
{
    unsigned at = (atomicAdd(&visits[threadIdx.x], 1) + threadIdx.x) % COUNT;
    out[threadIdx.x] = logf(in[at] - less);
}

int main()
{
    float values[COUNT], *in, *roots, *logarithms;
    unsigned *visits;
    for (int i = 0; i < COUNT; i++)
        values[i] = 1 + i;
    for (float **buffer : {&in, &roots, &logarithms}) {
        cudaMalloc(buffer, sizeof values);
        cudaMemset(*buffer, 0, sizeof values);
    }
    cudaMalloc(&visits, COUNT * sizeof *visits);
    cudaMemset(visits, 0, COUNT * sizeof *visits);
    cudaMemcpy(roots, values, sizeof values, cudaMemcpyHostToDevice);
    cudaMemcpy(in, roots, sizeof values, cudaMemcpyDeviceToDevice);
    for (int step = 0; step < STEPS; step++) {
        float less = step == BAD_STEP ? 1.5f : 0;
        nvtxRangePushA(("step " + std::to_string(step)).c_str());
        root<<<1, COUNT>>>(in, roots, less);
        logarithm<<<1, COUNT>>>(in, logarithms, less, visits);
        nvtxRangePop();
        if (step == BAD_STEP)
            cudaMemcpy(values, roots, sizeof values, cudaMemcpyDeviceToHost);
    }
    cudaFree(in);
    return cudaDeviceSynchronize() != cudaSuccess;
}
