// Programs that end within a second, in shapes that are dear to replay.
#include <cooperative_groups.h>

#include <utility>

__device__ double grid_sum(double term, double *partials)
{
    using Reduce = cub::BlockReduce<double, BLOCK>;
    __shared__ Reduce::TempStorage room;
    cooperative_groups::this_grid().sync();
    term = Reduce(room).Sum(term);
    if (!threadIdx.x)
        partials[blockIdx.x] = term;
    cooperative_groups::this_grid().sync();
    double total = 0;
    for (unsigned block = 0; block < gridDim.x; block++)
        total += partials[block];
    return total;
}

// Conjugate gradients on a chain of springs, with all its iterations in one launch.
__global__ void conjugate(const float *load, int iterations, double *direction, double *partials, double *out)
{
    double residual = load[THREAD], x = 0, *mine = direction + THREAD + 1;
    *mine = residual;
    double norm = grid_sum(residual * residual, partials);
    for (int i = 0; i < iterations; i++) {
        double product = 2 * mine[0] - mine[-1] - mine[1], step = norm / grid_sum(*mine * product, partials);
        x += step * *mine;
        residual -= step * product;
        double next = grid_sum(residual * residual, partials);
        *mine = residual + next / norm * *mine;
        norm = next;
        cooperative_groups::this_grid().sync();
    }
    out[THREAD] = x;
}

static const void *cooperative(int rounds)
{
    const int blocks = 64, count = blocks * BLOCK;
    float *load = noise(count);
    double *direction = array_of<double>(count + 2), *partials = array_of<double>(blocks), *out = array_of<double>(count);
    void *arguments[] = {&load, &rounds, &direction, &partials, &out};
    cudaLaunchCooperativeKernel((void *)conjugate, blocks, BLOCK, arguments);
    return out;
}

template <class T> __global__ void swing(const float *angles, int steps, T *out)
{
    T angle = angles[THREAD], speed = 0;
    for (int i = 0; i < steps; i++) {
        speed -= T(1e-4) * angle * (1 - angle * angle / 6);
        angle += T(1e-4) * speed;
    }
    out[THREAD] = angle;
}

template <class T> static const void *long_loops(int rounds)
{
    T *out = array_of<T>(1024);
    swing<<<4, 16>>>(noise(64), rounds, out);
    return out;
}

constexpr int SPECIES = 53, REACTIONS = 325;

// The compiler makes of these what a generator of mechanisms writes out: a few lines for each reaction.
template <int R> __device__ __forceinline__ void react(const double *amounts, double heat, double log_heat, double *rates)
{
    constexpr int a = R * 7 % SPECIES, b = (R * 11 + 3) % SPECIES, c = (R * 13 + 5) % SPECIES;
    double forward = exp(R % 5 + R % 3 * 0.5 * log_heat - (900.0 + 31 * R) / heat);
    double pressure = forward * amounts[c] / (1 + R % 9);
    double flow = forward * pressure / (1 + pressure) * (amounts[a] * amounts[b] - amounts[c] / fmax(forward, 1e-3));
    rates[a] -= flow, rates[b] -= flow, rates[c] += flow;
}

template <int... R> __global__ void kinetics(const float *state, size_t cells, double *out, std::integer_sequence<int, R...>)
{
    double amounts[SPECIES], rates[SPECIES] = {}, heat = 1000 * state[THREAD], log_heat = log(heat);
    for (int i = 0; i < SPECIES; i++)
        amounts[i] = state[(i + 1) * cells + THREAD];
    (react<R>(amounts, heat, log_heat, rates), ...);
    for (int i = 0; i < SPECIES; i++)
        out[i * cells + THREAD] = rates[i];
}

static const void *chemistry(int rounds)
{
    const size_t cells = 1 << 16;
    float *state = noise((SPECIES + 1) * cells);
    double *out = array_of<double>(SPECIES * cells);
    for (int i = 0; i < rounds; i++)
        kinetics<<<cells / BLOCK, BLOCK>>>(state, cells, out, std::make_integer_sequence<int, REACTIONS>());
    return out;
}

constexpr int COLUMNS = 256, CELLS = COLUMNS * 128, HALO = 2 * COLUMNS;

__global__ void wrap(double *air)
{
    air[int(THREAD) - HALO] = air[CELLS - HALO + THREAD];
    air[CELLS + THREAD] = air[THREAD];
}

template <int STRIDE> __global__ void fluxes(const double *air, double *flux)
{
    const double *at = air + THREAD;
    double face = (7 * (at[-STRIDE] + at[0]) - at[-2 * STRIDE] - at[STRIDE]) / 12;
    flux[THREAD] = 0.1 * pow(face, 1.4) - 0.2 * (at[0] - at[-STRIDE]);
}

template <int STRIDE> __global__ void tendencies(const double *flux, double *change)
{
    change[THREAD] = flux[THREAD] - flux[(THREAD + STRIDE) % CELLS];
}

__global__ void advance(const double *change, double *air) { air[THREAD] += 0.5 * change[THREAD]; }

template <int STRIDE> static void sweep(double *air, double *flux, double *change)
{
    wrap<<<HALO / BLOCK, BLOCK>>>(air);
    fluxes<STRIDE><<<CELLS / BLOCK, BLOCK>>>(air, flux);
    tendencies<STRIDE><<<CELLS / BLOCK, BLOCK>>>(flux, change);
    advance<<<CELLS / BLOCK, BLOCK>>>(change, air);
}

static const void *weather(int rounds)
{
    double *air = array_of<double>(CELLS + 2 * HALO) + HALO, *flux = array_of<double>(CELLS), *change = array_of<double>(CELLS);
    widen<<<CELLS / BLOCK, BLOCK>>>(noise(CELLS), air);
    for (int i = 0; i < rounds; i++) {
        sweep<1>(air, flux, change);
        sweep<COLUMNS>(air, flux, change);
    }
    return air;
}
