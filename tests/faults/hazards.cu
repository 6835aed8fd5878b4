// hazards NAME [CUPTI]: correct programs that a watcher could harm, slow down or miscount.
#include <cuda.h>
#include <cupti.h>

#include <chrono>
#include <cstdio>
#include <cstring>
#include <vector>

#include <dlfcn.h>
#include <unistd.h>

constexpr int THREADS = 64, LAUNCHES = 40;

template <class Value> static Value *filled(int count, Value value)
{
    Value *data;
    cudaMalloc(&data, count * sizeof value);
    cudaMemcpy(data, std::vector<Value>(count, value).data(), count * sizeof value, cudaMemcpyDefault);
    return data;
}

static void print(const float *word)
{
    float value = -1;
    cudaError_t status = cudaMemcpy(&value, word, sizeof value, cudaMemcpyDefault);
    printf("%g %s\n", value, cudaGetErrorName(status));
}

// With one array for both, the index that is loaded is the one just stored. What was there before leads nowhere.
__global__ void gather(long *scratch, const long *indices, const float *table, float *out)
{
    scratch[threadIdx.x] = threadIdx.x;
    out[threadIdx.x] = sqrtf(table[indices[threadIdx.x]]);
}

static void aliased_later(bool faulty)
{
    const long wild = 1L << 44;
    long *scratch = filled(THREADS, wild), *indices = filled(THREADS, 0L);
    float *table = filled(THREADS, 4.F), *negative = filled(THREADS, -1.F), *out = filled(THREADS, 0.F);
    for (int launch = 1; launch <= LAUNCHES; launch++)
        gather<<<1, THREADS>>>(scratch, indices, table, out);
    for (int launch = 1; launch <= 10; launch++) {
        long *both = filled(THREADS, wild);
        gather<<<1, THREADS>>>(both, both, faulty && launch == 10 ? negative : table, out);
    }
    print(out);
}

__global__ void root(const float *in, float *out) { out[threadIdx.x] = sqrtf(in[threadIdx.x]); }

// The driver refuses these, so nothing may read through their pointers.
static void refused_later()
{
    float *in = filled(THREADS, 4.F), *out = filled(THREADS, 0.F);
    for (int launch = 1; launch <= LAUNCHES; launch++)
        root<<<1, THREADS>>>(in, out);
    root<<<1, THREADS, 100 << 10>>>(nullptr, nullptr);
    printf("%d", cudaGetLastError() != cudaSuccess);
    root<<<1, 2048>>>(nullptr, nullptr);
    printf("%d", cudaGetLastError() != cudaSuccess);
    root<<<0, THREADS>>>(nullptr, nullptr);
    printf("%d\n", cudaGetLastError() != cudaSuccess);
    print(out);
}

// Its deadline is the host's alarm, since the simulated GPU's clock races.
__global__ void gate(const volatile int *open)
{
    while (!*open)
        continue;
}

// Prints how many of the rounds took over `limit` milliseconds.
static void gates(int limit)
{
    float *in = filled(THREADS, 4.F), *out = filled(THREADS, 0.F);
    int *flag, slow = 0;
    alarm(30);
    cudaHostAlloc(&flag, sizeof *flag, cudaHostAllocMapped);
    volatile int *open = flag;
    *open = 1;
    gate<<<1, 1>>>(flag);
    for (int launch = 1; launch <= LAUNCHES; launch++)
        root<<<1, THREADS>>>(in, out);
    cudaDeviceSynchronize();
    for (int round = 0; round < 20; round++) {
        auto start = std::chrono::steady_clock::now();
        *open = 0;
        gate<<<1, 1>>>(flag);
        for (int launch = 0; launch < 5; launch++)
            root<<<1, THREADS>>>(in, out);
        *open = 1;
        cudaDeviceSynchronize();
        slow += std::chrono::steady_clock::now() - start > std::chrono::milliseconds(limit);
    }
    root<<<1, THREADS>>>(filled(THREADS, -1.F), out);
    print(out);
    fprintf(stderr, "slow rounds: %d\n", slow);
}

static int launches_seen, frees_seen;

static void on_call(void *, CUpti_CallbackDomain, CUpti_CallbackId id, const void *data)
{
    if (((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER)
        ++(id == CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2 ? frees_seen : launches_seen);
}

// As a linked profiler finds it, or with a library's handle as one does that goes round the loader.
#define CUPTI(library, name) ((decltype(name) *)dlsym(library, #name))

static void profiled(const char *story, const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    CUpti_SubscriberHandle subscriber;
    auto subscribe = [&] {
        printf("%d", CUPTI(RTLD_DEFAULT, cuptiSubscribe)(&subscriber, on_call, nullptr));
        for (CUpti_CallbackId id : {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx})
            printf("%d", CUPTI(RTLD_DEFAULT, cuptiEnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
    };
    bool early = !strcmp(story, "subscribes-first"), records = !strcmp(story, "records");
    if (early)
        subscribe();
    float *in = filled(THREADS, 4.F), *out = filled(THREADS, 0.F);
    root<<<1, THREADS>>>(in, out);
    if (!strcmp(story, "takes-cupti")) {
        cudaDeviceSynchronize();
        CUPTI(library, cuptiFinalize)();
    } else {
        if (!early)
            subscribe();
        if (records)
            CUPTI(RTLD_DEFAULT, cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        for (int launch = 1; launch <= LAUNCHES; launch++)
            root<<<1, THREADS>>>(in, out);
        cudaFree(filled(1, 0));
        if (records)
            CUPTI(RTLD_DEFAULT, cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        printf("%d", CUPTI(RTLD_DEFAULT, cuptiEnableDomain)(0, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
        printf("%d", CUPTI(RTLD_DEFAULT, cuptiUnsubscribe)(subscriber));
        printf("%d\n", CUPTI(RTLD_DEFAULT, cuptiFinalize)());
    }
    root<<<1, THREADS>>>(filled(THREADS, -1.F), out);
    print(out);
    printf("the profiler saw %d launches and %d frees\n", launches_seen, frees_seen);
}

int main(int argc, char **argv)
{
    auto is = [&](const char *name) { return argc > 1 && !strcmp(argv[1], name); };
    if (is("aliased") || is("aliased-faulty"))
        aliased_later(is("aliased-faulty"));
    else if (is("refused"))
        refused_later();
    else if (is("gates"))
        gates(atoi(argv[2]));
    else if (argc > 2)
        profiled(argv[1], argv[2]);
}
