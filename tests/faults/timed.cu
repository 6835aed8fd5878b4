// A short kernel and a long one, each launched many times.
#include <cstdio>

constexpr int LAUNCHES = 40;
constexpr unsigned long long LONG_NANOSECONDS = 100000000;

__device__ unsigned long long now()
{
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

__global__ void brief(float *x) { x[threadIdx.x] += 1; }

__global__ void lasting(int *done)
{
    for (unsigned long long start = now(); now() - start < LONG_NANOSECONDS;)
        continue;
    ++*done;
}

int main()
{
    float *x, first;
    int *done, count;
    cudaMalloc(&x, 32 * sizeof *x), cudaMemset(x, 0, 32 * sizeof *x);
    cudaMalloc(&done, sizeof *done), cudaMemset(done, 0, sizeof *done);
    for (int launch = 0; launch < LAUNCHES; launch++)
        brief<<<1, 32>>>(x), lasting<<<1, 1>>>(done);
    cudaMemcpy(&first, x, sizeof first, cudaMemcpyDefault), cudaMemcpy(&count, done, sizeof count, cudaMemcpyDefault);
    cudaDeviceReset();
    cudaMalloc(&x, 32 * sizeof *x), cudaMemset(x, 0, 32 * sizeof *x);
    brief<<<1, 32>>>(x);
    printf("%g %d %s\n", first, count, cudaGetErrorName(cudaDeviceSynchronize()));
}
