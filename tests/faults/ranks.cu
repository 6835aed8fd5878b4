// ranks HOW STORY: one of two ranks, which add up their gradients through a file that both map. $RANK says which.
// HOW is "remote" for a launch that declares the remote memory domain, or "plain". With the STORY "nan", rank 1 takes
// the root of a negative number in one step; with "mask", it sends an infinity that it means. With
// "beside", another stream of rank 0 writes one behind the gradient, in its allocation, during the exchange.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr int COUNT = 256, STEPS = 6, FAULTY_STEP = 4, ELEMENT = 77;

struct Shared {
    volatile int posted[2], queued;
    volatile float values[STEPS + 1][2][COUNT];
};

struct Communicator {
    Shared *shared;
    int rank, never;
};

__global__ void root(const float *in, float *gradient) { gradient[threadIdx.x] = sqrtf(in[threadIdx.x]); }
__global__ void apply(const float *gradient, float *weights) { weights[threadIdx.x] -= gradient[threadIdx.x]; }

__global__ void sum_over_ranks(const Communicator *communicator, int step, float *gradient)
{
    Shared *shared = communicator->shared;
    int rank = communicator->rank;
    if (communicator->never)
        gradient[0] = (float)(size_t)malloc(step); // which cannot be replayed
    shared->values[step][rank][threadIdx.x] = gradient[threadIdx.x];
    __threadfence_system(), __syncthreads();
    if (!threadIdx.x) {
        shared->posted[rank] = step;
        __threadfence_system();
        for (long long end = clock64() + 60000000000; shared->posted[!rank] < step && clock64() < end;)
            continue;
    }
    __syncthreads();
    gradient[threadIdx.x] += shared->values[step][!rank][threadIdx.x];
}

int main(int, char **argv)
{
    int rank = atoi(getenv("RANK")), file = open("exchange", O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, sizeof(Shared)))
        return 1;
    Shared *shared = (Shared *)mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    Communicator here = {nullptr, rank, 0}, *communicator;
    float *in, *gradient, *weights, values[COUNT];
    cudaHostRegister(shared, sizeof *shared, cudaHostRegisterMapped), cudaHostGetDevicePointer(&here.shared, shared, 0);
    cudaMalloc(&communicator, sizeof here), cudaMemcpy(communicator, &here, sizeof here, cudaMemcpyDefault);
    for (float **array : {&in, &gradient, &weights})
        cudaMalloc(array, 2 * sizeof values), cudaMemset(*array, 0, 2 * sizeof values);
    cudaStream_t side;
    cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
    cudaLaunchAttribute remote = {cudaLaunchAttributeMemSyncDomain};
    remote.val.memSyncDomain = cudaLaunchMemSyncDomainRemote;
    cudaLaunchConfig_t config = {1, COUNT, 0, nullptr, &remote, !strcmp(argv[1], "remote")};
    for (int step = 1; step <= STEPS; step++) {
        for (float &value : values)
            value = 4;
        if (rank && step == FAULTY_STEP)
            values[ELEMENT] = !strcmp(argv[2], "nan") ? -1 : !strcmp(argv[2], "mask") ? INFINITY : 4;
        cudaMemcpy(in, values, sizeof values, cudaMemcpyDefault);
        root<<<1, COUNT>>>(in, gradient);
        // Rank 1 starts only when rank 0's launch has returned, so a wait in there would be in vain.
        for (int naps = 0; rank && shared->queued < step && naps < 60000; naps++)
            usleep(1000);
        cudaLaunchKernelEx(&config, sum_over_ranks, (const Communicator *)communicator, step, gradient);
        if (!rank && step == FAULTY_STEP && !strcmp(argv[2], "beside")) {
            const float mask = -INFINITY;
            for (int naps = 0; shared->posted[0] < step && naps < 60000; naps++)
                usleep(1000);
            cudaMemcpyAsync(gradient + COUNT + 8, &mask, sizeof mask, cudaMemcpyDefault, side), cudaStreamSynchronize(side);
        }
        if (!rank)
            shared->queued = step;
        apply<<<1, COUNT>>>(gradient, weights);
    }
    if (!rank)
        cudaMemcpy(values, weights, sizeof values, cudaMemcpyDefault), printf("%g %g\n", values[0], fabsf(values[ELEMENT]));
    return cudaDeviceSynchronize();
}
