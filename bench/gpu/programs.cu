// programs NAME ROUNDS: the programs that `make bench-gpu` times. Each prints a digest of its result.
#include <cub/cub.cuh>

#include <chrono>
#include <cstdio>
#include <cstring>

#define THREAD (size_t(blockIdx.x) * blockDim.x + threadIdx.x)
constexpr int BLOCK = 256;

__global__ void fill(float *x, size_t count)
{
    for (size_t i = THREAD; i < count; i += size_t(gridDim.x) * BLOCK)
        x[i] = unsigned(i * 2654435761U) * 0x1p-32F + 0.5F;
}

__global__ void damp(float *x, float rate) { x[THREAD] = x[THREAD] * rate + 0.001F; }

__global__ void triad(const float *a, const float *b, float *out) { out[THREAD] = a[THREAD] + 0.5F * b[THREAD]; }

__global__ void attract(const float4 *bodies, int count, float *out)
{
    __shared__ float4 tile[BLOCK];
    float4 me = bodies[THREAD];
    float x = 0, y = 0, z = 0;
    for (int first = 0; first < count; first += BLOCK) {
        tile[threadIdx.x] = bodies[first + threadIdx.x];
        __syncthreads();
        for (const float4 &other : tile) {
            float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
            float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01F), pull = other.w * inverse * inverse * inverse;
            x += dx * pull, y += dy * pull, z += dz * pull;
        }
        __syncthreads();
    }
    out[THREAD] = x + y + z;
}

__global__ void relax(const float *in, int width, float *out, float *residual)
{
    size_t i = THREAD + width;
    float next = 0.25F * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width]), change = fabsf(next - in[i]);
    out[i] = next;
    for (int lanes = 16; lanes; lanes /= 2)
        change = fmaxf(change, __shfl_xor_sync(~0U, change, lanes));
    if (threadIdx.x % 32 == 0)
        atomicMax((int *)residual + blockIdx.x % 256 * 32, __float_as_int(change));
}

__global__ void diffuse(const double *in, int side, double *out)
{
    size_t plane = size_t(side) * side, i = THREAD + plane;
    out[i] = 0.4 * in[i] + 0.1 * (in[i - 1] + in[i + 1] + in[i - side] + in[i + side] + in[i - plane] + in[i + plane]);
}

__global__ void widen(const float *in, double *out) { out[THREAD] = in[THREAD]; }

template <class T> T *array_of(size_t count)
{
    T *data;
    if (cudaMalloc(&data, count * sizeof(T)))
        exit(2);
    cudaMemset(data, 0, count * sizeof(T));
    return data;
}

static float *noise(size_t count)
{
    float *data = array_of<float>(count);
    fill<<<4096, BLOCK>>>(data, count);
    return data;
}

static const void *launch_bound(int rounds)
{
    float *x = noise(1024);
    for (int i = 0; i < rounds; i++)
        damp<<<4, BLOCK>>>(x, 0.999F);
    return x;
}

template <size_t TIMES> static const void *streaming(int rounds)
{
    const size_t count = TIMES << 26;
    float *a = noise(count), *b = noise(count), *out = array_of<float>(count);
    for (int i = 0; i < rounds; i++)
        triad<<<count / BLOCK, BLOCK>>>(a, b, out);
    return out;
}

static const void *compute_bound(int rounds)
{
    const int count = 1 << 18, sources = 1 << 13;
    float *bodies = noise(4 * count), *out = array_of<float>(count);
    for (int i = 0; i < rounds; i++)
        attract<<<count / BLOCK, BLOCK>>>((float4 *)bodies, sources, out);
    return out;
}

static const void *sort_and_scan(int rounds)
{
    const int count = 1 << 24;
    size_t room = 1 << 28;
    float *keys = noise(count), *sorted = array_of<float>(count);
    unsigned *sums = array_of<unsigned>(count);
    char *scratch = array_of<char>(room);
    for (int i = 0; i < rounds; i++) {
        cub::DeviceRadixSort::SortKeys(scratch, room, keys, sorted, count);
        cub::DeviceScan::InclusiveSum(scratch, room, (unsigned *)sorted, sums, count);
    }
    return sums;
}

static const void *solver(int rounds)
{
    const int width = 4096;
    float *fields[] = {noise(width * (width + 2)), noise(width * (width + 2))}, *residuals = array_of<float>(8192), residual = 1;
    for (int i = 0; i < rounds && residual > 1e-12F; i++) {
        cudaMemsetAsync(residuals, 0, 8192 * sizeof(float));
        relax<<<width * width / BLOCK, BLOCK>>>(fields[i % 2], width, fields[1 - i % 2], residuals);
        cudaMemcpy(&residual, residuals, sizeof residual, cudaMemcpyDeviceToHost);
    }
    return fields[0] + width;
}

static const void *stencil(int rounds)
{
    const int side = 320, plane = side * side, count = plane * (side + 2);
    double *fields[] = {array_of<double>(count), array_of<double>(count)};
    widen<<<count / BLOCK, BLOCK>>>(noise(count), fields[0]);
    for (int i = 0; i < rounds; i++)
        diffuse<<<plane * side / BLOCK, BLOCK>>>(fields[i % 2], side, fields[1 - i % 2]);
    return fields[0] + plane;
}

static const void *holds_60_gb(int rounds)
{
    const size_t count = size_t(15) * 1000 * 1000 * 1000 / BLOCK * BLOCK;
    float *x = array_of<float>(count);
    for (int i = 0; i < rounds; i++)
        damp<<<count / BLOCK, BLOCK>>>(x, 0.5F);
    return x;
}

#include "short.cuh"

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        const void *(*run)(int rounds);
    } programs[] = {{"launch-bound", launch_bound},
                    {"streaming", streaming<1>},
                    {"streaming-10x", streaming<10>},
                    {"compute-bound", compute_bound},
                    {"sort-and-scan", sort_and_scan},
                    {"solver", solver},
                    {"stencil", stencil},
                    {"holds-60-gb", holds_60_gb},
                    {"cooperative", cooperative},
                    {"long-loops", long_loops<double>},
                    {"float-loops", long_loops<float>},
                    {"chemistry", chemistry},
                    {"weather", weather}};
    for (const auto &program : programs) {
        if (argc != 3 || strcmp(argv[1], program.name))
            continue;
        cudaFree(nullptr);
        auto start = std::chrono::steady_clock::now();
        unsigned words[1024], digest = 0;
        if (cudaMemcpy(words, program.run(atoi(argv[2])), sizeof words, cudaMemcpyDeviceToHost))
            return 1;
        std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
        size_t unused, total;
        cudaMemGetInfo(&unused, &total);
        for (unsigned word : words)
            digest = digest * 31 + word;
        printf("%08x %f %zu\n", digest, seconds.count(), total - unused);
        return 0;
    }
    return 2;
}
