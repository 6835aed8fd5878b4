// Two green contexts work on the primary context's memory. In the second, a kernel that can only be scanned takes the
// root of a negative number, which the host does not read.
#include <cstdio>
#include <cuda.h>
#include <vector>

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
constexpr int BLOCK = 256, COUNT = BLOCK << 11, STEPS = 12, FAULTY_STEP = 10;

template <class Function> Function *entry(const char *name)
{
    void *found = nullptr;
    cudaGetDriverEntryPointByVersion(name, &found, 12050, cudaEnableDefault, nullptr);
    return (Function *)found;
}
#define DRIVER(name) entry<decltype(name)>(#name)

__global__ void lower(float *x) { x[THREAD] -= 1; }

__global__ void opaque_root(const float *x, float *root, bool never)
{
    root[THREAD] = sqrtf(x[THREAD]);
    if (never)
        root[0] = (float)(size_t)malloc(1);
}

int main()
{
    std::vector<float> values(COUNT, 100);
    float *x, *root;
    CUdevResource all;
    CUgreenCtx green[2];
    cudaStream_t streams[2];
    values[77] = FAULTY_STEP - 0.5f;
    cudaMalloc(&x, COUNT * sizeof *x), cudaMalloc(&root, COUNT * sizeof *x), cudaMemset(root, 0, COUNT * sizeof *x);
    cudaMemcpy(x, values.data(), COUNT * sizeof *x, cudaMemcpyDefault), cudaDeviceSynchronize();
    DRIVER(cuDeviceGetDevResource)(0, &all, CU_DEV_RESOURCE_TYPE_SM);
    for (int i = 0; i < 2; i++) {
        CUdevResourceDesc description;
        CUcontext context;
        DRIVER(cuDevResourceGenerateDesc)(&description, &all, 1);
        if (DRIVER(cuGreenCtxCreate)(&green[i], description, 0, CU_GREEN_CTX_DEFAULT_STREAM) ||
            DRIVER(cuCtxFromGreenCtx)(&context, green[i]) || entry<CUresult(CUcontext)>("cuCtxPushCurrent")(context))
            return 1;
        cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking);
        entry<CUresult(CUcontext *)>("cuCtxPopCurrent")(&context);
    }
    for (int step = 1; step <= STEPS; step++) {
        lower<<<COUNT / BLOCK, BLOCK, 0, streams[0]>>>(x), cudaStreamSynchronize(streams[0]);
        if (step <= FAULTY_STEP)
            opaque_root<<<COUNT / BLOCK, BLOCK, 0, streams[1]>>>(x, root, false), cudaStreamSynchronize(streams[1]);
    }
    for (int i = 0; i < 2; i++)
        cudaStreamDestroy(streams[i]), DRIVER(cuGreenCtxDestroy)(green[i]);
    lower<<<COUNT / BLOCK, BLOCK>>>(x);
    cudaError_t status = cudaMemcpy(values.data(), x, sizeof *x, cudaMemcpyDefault);
    printf("%g %s\n", values[0], cudaGetErrorName(status));
}
