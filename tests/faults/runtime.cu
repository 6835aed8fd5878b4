// runtime STORY: ways of using CUDA that must end under fpwatch just as they do without it.
#include <cfloat>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define MUST(call) \
    if (cudaError_t status = (call)) \
    printf("line %d: %s\n", __LINE__, cudaGetErrorName(status)), exit(1)

constexpr int count = 256;
constexpr unsigned long long patience = 20'000'000'000; // nanoseconds

__device__ float total[count];
__constant__ float step = 2;

__global__ void add(float *values, float amount)
{
    values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

__global__ void add_atomically(float *values)
{
    atomicAdd(&values[threadIdx.x], 1);
}

__global__ void add_to_total(const float *values)
{
    total[threadIdx.x] += values[threadIdx.x] * step;
}

__global__ void smallest(const float *values, int size, float *result)
{
    float lowest = FLT_MAX;
    for (int i = 0; i < size; i++)
        lowest = fminf(lowest, values[i]); // the guilty line
    *result = lowest;
}

__global__ void speak(int number)
{
    printf("device %d %s %.2f\n", number, "says", number / 4.0);
}

__global__ void raise_flag(volatile int *flag)
{
    *flag = 1;
}

__device__ unsigned long long now()
{
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

// The clock is read only after more turns than a replay would take, so that the replay meets the spin itself.
__global__ void await_flag(volatile int *flag, int *seen)
{
    unsigned long long start = 0;
    for (unsigned turns = 1; !*flag; turns++) {
        if (turns % (1 << 20))
            continue;
        start = start ? start : now();
        if (now() - start > patience)
            return;
    }
    *seen = 1;
}

template <class T> static T *zeros(size_t size = count)
{
    T *values;
    MUST(cudaMalloc(&values, size * sizeof(T)));
    MUST(cudaMemset(values, 0, size * sizeof(T)));
    MUST(cudaDeviceSynchronize());
    return values;
}

template <class T> static void show(const T *value)
{
    T copy;
    MUST(cudaDeviceSynchronize());
    MUST(cudaMemcpy(&copy, value, sizeof copy, cudaMemcpyDefault)); // the host reads it here
    printf("%g\n", double(copy));
}

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static void minimum()
{
    std::vector<float> host(count, INFINITY);
    float *values = zeros<float>(), *result = zeros<float>();
    MUST(cudaMemcpy(values, host.data(), count * sizeof(float), cudaMemcpyHostToDevice));
    smallest<<<1, 1>>>(values, count, result); // launched here
    show(result);
}

static void host_flag()
{
    int *flag, *seen = zeros<int>();
    MUST(cudaHostAlloc(&flag, sizeof *flag, cudaHostAllocMapped));
    *flag = 0;
    await_flag<<<1, 1>>>(flag, seen);
    *(volatile int *)flag = 1;
    show(seen);
}

static void device_flag()
{
    int *flag = zeros<int>(), *seen = zeros<int>();
    cudaStream_t first = new_stream(), second = new_stream();
    // Loading a kernel can wait for the GPU, so both are loaded first.
    cudaFuncAttributes attributes;
    MUST(cudaFuncGetAttributes(&attributes, raise_flag));
    await_flag<<<1, 1, 0, first>>>(flag, seen);
    raise_flag<<<1, 1, 0, second>>>(flag);
    show(seen);
}

static void two_streams()
{
    float *values = zeros<float>();
    cudaStream_t streams[] = {new_stream(), new_stream()};
    for (int i = 0; i < 8; i++)
        add_atomically<<<1, count, 0, streams[i % 2]>>>(values);
    show(values);
}

static void threads()
{
    float *values = zeros<float>(4 * count);
    std::vector<std::thread> workers;
    for (int i = 0; i < 4; i++)
        workers.emplace_back([=] {
            cudaStream_t stream = new_stream();
            for (int turn = 0; turn < 25; turn++)
                add<<<1, count, 0, stream>>>(values + i * count, float(i));
            MUST(cudaStreamSynchronize(stream));
        });
    for (std::thread &worker : workers)
        worker.join();
    show(values + 3 * count);
}

static void graph()
{
    float *values = zeros<float>();
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    MUST(cudaMemsetAsync(values, 0, sizeof(float), stream));
    add<<<1, count, 0, stream>>>(values, 1);
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&executable, graph));
    for (int i = 0; i < 3; i++)
        MUST(cudaGraphLaunch(executable, stream));
    add<<<1, count, 0, stream>>>(values, 1);
    show(values + 1);
}

static void printing()
{
    for (int i = 0; i < 3; i++) {
        printf("host before %d\n", i);
        speak<<<1, 1>>>(i);
        printf("host after %d\n", i);
        if (i)
            MUST(cudaDeviceSynchronize());
    }
}

static void memory_kinds()
{
    const size_t size = count * sizeof(float);
    float *kinds[5];
    size_t pitch;
    std::vector<float> registered(count);
    MUST(cudaMallocManaged(&kinds[0], size));
    MUST(cudaHostAlloc(&kinds[1], size, cudaHostAllocMapped));
    MUST(cudaMallocAsync(&kinds[2], size, 0));
    MUST(cudaMallocPitch(&kinds[3], &pitch, size, 2));
    MUST(cudaHostRegister(registered.data(), size, cudaHostRegisterMapped));
    MUST(cudaHostGetDevicePointer(&kinds[4], registered.data(), 0));
    const float *source = zeros<float>();
    for (float *values : kinds) {
        MUST(cudaMemcpy2D(values, size, source, size, size, 1, cudaMemcpyDefault));
        add<<<1, count>>>(values, 3);
        show(values);
    }
    MUST(cudaHostUnregister(registered.data()));
    MUST(cudaFree(kinds[3]));
    MUST(cudaFreeAsync(kinds[2], 0));
    MUST(cudaFreeHost(kinds[1]));
}

static void variables()
{
    float *values = zeros<float>(), first;
    add<<<1, count>>>(values, 3);
    add_to_total<<<1, count>>>(values);
    add_to_total<<<1, count>>>(values);
    MUST(cudaMemcpyFromSymbol(&first, total, sizeof first));
    printf("%g\n", first);
}

static void large()
{
    const size_t size = size_t(1) << 28;
    float *values = zeros<float>(size);
    add<<<size / count, count>>>(values, 1);
    show(values + size - 1);
}

static void many()
{
    float *values = zeros<float>();
    for (int i = 0; i < 100000; i++)
        add<<<1, count>>>(values, 1);
    show(values);
}

static void reset()
{
    for (int i = 0; i < 2; i++) {
        float *values = zeros<float>();
        add<<<1, count>>>(values, 1);
        show(values);
        MUST(cudaDeviceReset());
    }
}

static void bad_launches()
{
    add<<<1, 2048>>>(zeros<float>(), 1);
    puts(cudaGetErrorName(cudaGetLastError()));
    add<<<1, 1>>>(nullptr, 1);
    puts(cudaGetErrorName(cudaGetLastError()));
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
}

static void unwritten()
{
    float *values;
    MUST(cudaMalloc(&values, count * sizeof(float)));
    show(values + count - 1);
}

int main(int argc, char **argv)
{
#define STORY(name) {#name, name}
    const std::map<std::string, void (*)()> stories = {
        STORY(minimum),  STORY(host_flag),    STORY(device_flag), STORY(two_streams), STORY(threads),
        STORY(graph),    STORY(memory_kinds), STORY(variables),   STORY(printing),    STORY(large),
        STORY(many),     STORY(reset),        STORY(unwritten),   STORY(bad_launches)};
    if (argc != 2 || !stories.count(argv[1]))
        return 2;
    stories.at(argv[1])();
}
