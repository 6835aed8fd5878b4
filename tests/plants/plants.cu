// plants SEED ELEMENTS LAUNCHES: ten healthy kernels, whose padding makes NaNs and infinities on every line that can, in
// every launch. Each is given one fault, at a random launch and element and of a random kind. Prints what it planted.
#include <cstdio>
#include <cstdlib>
#include <random>
#include <utility>
#include <vector>

enum Walk { ONE_EACH, STRIDED, READS_BACK, QUEUED, WALKS };
constexpr int PLANTS = 10, BLOCK = 128, QUEUED_ELEMENTS = 256;

struct Cell {
    float area, exponent, mass, height;
};

struct Fault {
    const char *kind;
    float Cell::*field;
    float value;
};

constexpr Cell PADDING = {-1, 200, 0, 1e20F};
const Fault FAULTS[] = {{"nan-born", &Cell::area, PADDING.area},
                        {"inf-born", &Cell::exponent, PADDING.exponent},
                        {"nan-dropped", &Cell::mass, PADDING.mass},
                        {"invalid-conversion", &Cell::height, PADDING.height}};

// The compiler would put the arithmetic behind a branch, and the padding would make nothing.
__device__ __forceinline__ float masked(float value, int used)
{
    asm("{ .reg .pred p; setp.ne.s32 p, %1, 0; selp.f32 %0, %0, 0f00000000, p; }" : "+f"(value) : "r"(used));
    return value;
}

template <int plant> __device__ float score(Cell cell, int used);

#define PLANT 1
#include "score.cuh"
#define PLANT 2
#include "score.cuh"
#define PLANT 3
#include "score.cuh"
#define PLANT 4
#include "score.cuh"
#define PLANT 5
#include "score.cuh"
#define PLANT 6
#include "score.cuh"
#define PLANT 7
#include "score.cuh"
#define PLANT 8
#include "score.cuh"
#define PLANT 9
#include "score.cuh"
#define PLANT 10
#include "score.cuh"

template <int plant> __global__ void step(const Cell *cells, const int *used, int count, int *next, float *out)
{
    int first = blockIdx.x * BLOCK + threadIdx.x, stride = gridDim.x * BLOCK;
    if constexpr (plant % WALKS == ONE_EACH) {
        out[first] = score<plant>(cells[first], used[first]);
    } else if constexpr (plant % WALKS == QUEUED) {
        for (int i; (i = atomicAdd(next, 1)) < count;)
            out[i] = score<plant>(cells[i], used[i]);
    } else {
        for (int i = first; i < count; i += stride)
            out[i] = score<plant>(cells[i], used[i]);
        for (int i = first; plant % WALKS == READS_BACK && i < count; i += stride)
            out[i] *= 0.5F;
    }
}

template <class T> static T *upload(const std::vector<T> &host)
{
    T *device;
    cudaMalloc(&device, host.size() * sizeof(T));
    cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyDefault);
    return device;
}

template <int plant> static void run(std::mt19937 &random, int elements, int launches)
{
    constexpr int walk = plant % WALKS;
    const int count = walk == QUEUED ? QUEUED_ELEMENTS : elements, row = 5 + random() % 60;
    std::vector<Cell> cells(count);
    std::vector<int> used(count);
    auto ordinary = [&] { return 1 + random() % 1000 / 500.F; };
    for (int i = 0; i < count; i++) {
        used[i] = i % row != row - 1;
        cells[i] = used[i] ? Cell{ordinary(), ordinary(), ordinary(), ordinary()} : PADDING;
    }
    const Fault &fault = FAULTS[random() % std::size(FAULTS)];
    int faulty_launch = 1 + random() % launches, element = random() % count;
    element -= !used[element];
    Cell *healthy = upload(cells);
    cells[element].*fault.field = fault.value;
    Cell *faulty = upload(cells);
    int *mask = upload(used), *next = upload(std::vector<int>(1));
    std::vector<float> results(count);
    float *out = upload(results);

    const int blocks = walk == QUEUED ? 1 : count / BLOCK / (walk == ONE_EACH ? 1 : 4);
    for (int launch = 1; launch <= launches; launch++) {
        cudaMemset(next, 0, sizeof *next);
        step<plant><<<blocks, BLOCK>>>(launch == faulty_launch ? faulty : healthy, mask, count, next, out);
        if (launch == faulty_launch)
            cudaMemcpy(results.data(), out, count * sizeof *out, cudaMemcpyDefault);
    }
    printf("%d %s %d\n", plant, fault.kind, faulty_launch);
}

template <int... plant> static void run_all(std::integer_sequence<int, plant...>, char **words)
{
    std::mt19937 random(atoi(words[1]));
    (run<plant + 1>(random, atoi(words[2]), atoi(words[3])), ...);
}

int main(int count, char **words)
{
    if (count != 4)
        return 2;
    run_all(std::make_integer_sequence<int, PLANTS>(), words);
    return cudaDeviceSynchronize() != cudaSuccess;
}
