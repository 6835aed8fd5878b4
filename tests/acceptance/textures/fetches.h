// Textures and surfaces of each geometry, format and kind of edge. The host works out every result from the programming
// guide, and the program fails when one differs.
#pragma once
#include "case.h"
#include <algorithm>
#include <cstring>
#include <cuda_fp16.h>

// A row is no divisor of a page, and a slice takes more than one.
enum { WIDTH = 37, HEIGHT = 29, DEPTH = 3, ELEMENTS = WIDTH * HEIGHT * DEPTH, THREADS = 256 };
enum Geometry { LINE, PLANE, VOLUME, LINES, PLANES, LINEAR, PITCHED };
struct Point {
    float x, y, z;
};
int failures;

template <Geometry G, class T> __global__ void fetch(cudaTextureObject_t texture, const Point *points, T *out)
{
    Point at = points[threadIdx.x];
    out[threadIdx.x] = G == LINE     ? tex1D<T>(texture, at.x)
                       : G == VOLUME ? tex3D<T>(texture, at.x, at.y, at.z)
                       : G == LINES  ? tex1DLayered<T>(texture, at.x, int(at.z))
                       : G == PLANES ? tex2DLayered<T>(texture, at.x, at.y, int(at.z))
                       : G == LINEAR ? tex1Dfetch<T>(texture, int(floorf(at.x)))
                                     : tex2D<T>(texture, at.x, at.y);
}

inline cudaExtent extent_of(Geometry shape)
{
    bool flat = shape == LINE || shape == LINES || shape == LINEAR;
    return {WIDTH, flat ? 0u : HEIGHT, shape == VOLUME || shape == LINES || shape == PLANES ? DEPTH : 0u};
}

template <class T> void copy(cudaArray_t array, Geometry shape, T *host, bool up)
{
    cudaMemcpy3DParms parts = {};
    size_t rows = std::max<size_t>(extent_of(shape).height, 1);
    (up ? parts.srcPtr : parts.dstPtr) = {host, WIDTH * sizeof(T), WIDTH, rows};
    (up ? parts.dstArray : parts.srcArray) = array;
    parts.extent = {WIDTH, rows, std::max<size_t>(extent_of(shape).depth, 1)};
    parts.kind = up ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    must(cudaMemcpy3D(&parts));
}

template <class T> cudaResourceDesc resource_of(Geometry shape, std::vector<T> &host, cudaChannelFormatDesc format)
{
    cudaResourceDesc resource = {};
    if (shape == LINEAR) {
        resource.resType = cudaResourceTypeLinear;
        resource.res.linear = {upload(host), format, WIDTH * sizeof(T)};
    } else if (shape == PITCHED) {
        resource.resType = cudaResourceTypePitch2D;
        auto &rows = resource.res.pitch2D = {nullptr, format, WIDTH, HEIGHT};
        size_t row = WIDTH * sizeof(T);
        must(cudaMallocPitch(&rows.devPtr, &rows.pitchInBytes, row, HEIGHT));
        must(cudaMemcpy2D(rows.devPtr, rows.pitchInBytes, host.data(), row, row, HEIGHT, cudaMemcpyHostToDevice));
    } else {
        unsigned flags = cudaArraySurfaceLoadStore | (shape == LINES || shape == PLANES ? cudaArrayLayered : 0);
        must(cudaMalloc3DArray(&resource.res.array.array, &format, extent_of(shape), flags));
        copy(resource.res.array.array, shape, host.data(), true);
    }
    return resource;
}

// -1 beyond a border.
inline int index_of(int index, int size, cudaTextureAddressMode edge)
{
    int round = (index + 8 * size) / size, rest = (index + 8 * size) % size;
    return edge == cudaAddressModeWrap     ? rest
           : edge == cudaAddressModeMirror ? (round % 2 ? size - 1 - rest : rest)
           : edge == cudaAddressModeClamp  ? std::clamp(index, 0, size - 1)
           : index == rest                 ? index
                                           : -1;
}

inline void tell(const char *name, int wrong)
{
    printf("%s: %d wrong\n", name, wrong);
    failures += wrong != 0;
}

// No half has an exponent of all ones, and no float.
template <class T> std::vector<T> any_bits()
{
    std::vector<T> values(ELEMENTS);
    auto bytes = noise<float>(ELEMENTS * sizeof(T), 0, 256, sizeof(T));
    for (size_t i = 0; i < bytes.size(); i++)
        ((unsigned char *)values.data())[i] = int(bytes[i]) & (i % 4 % 2 ? 0xfb : 0xff);
    return values;
}

// A filter is sampled in the middle of elements and halfway between two, where any precision gives the same.
template <Geometry G, class Stored, class Read = Stored, class Convert>
void try_texture(const char *name, cudaTextureAddressMode edge, Convert read,
                 std::vector<Stored> host = any_bits<Stored>(), bool filters = false)
{
    bool is_half = std::is_same_v<Stored, __half>,
         scaled = edge == cudaAddressModeWrap || edge == cudaAddressModeMirror;
    cudaResourceDesc resource =
        resource_of(G, host, is_half ? cudaCreateChannelDescHalf() : cudaCreateChannelDesc<Stored>());
    cudaTextureDesc sampling = {{edge, edge, edge}, filters ? cudaFilterModeLinear : cudaFilterModePoint};
    sampling.readMode = std::is_same_v<Stored, Read> || is_half ? cudaReadModeElementType : cudaReadModeNormalizedFloat;
    sampling.normalizedCoords = scaled;
    Read border = {};
    if constexpr (std::is_same_v<Stored, float> && G != LINEAR)
        border = sampling.borderColor[0] = 7.5f;
    cudaTextureObject_t texture;
    must(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));

    cudaExtent extent = extent_of(G);
    auto draws = noise<float>(3 * THREADS, -0.4, 1.4, G + 1);
    std::vector<Point> points;
    std::vector<Read> expected;
    for (int i = 0; i < THREADS; i++) {
        int x = floorf(draws[3 * i] * WIDTH), y = floorf(draws[3 * i + 1] * HEIGHT),
            z = floorf(draws[3 * i + 2] * DEPTH);
        z = G == VOLUME ? z : abs(z);
        auto at = [&](int x) {
            int column = index_of(x, WIDTH, edge), row = extent.height ? index_of(y, HEIGHT, edge) : 0;
            int slice = extent.depth ? index_of(z, DEPTH, G == VOLUME ? edge : cudaAddressModeClamp) : 0;
            return (column | row | slice) < 0
                       ? border
                       : read(host[(slice * std::max<int>(extent.height, 1) + row) * WIDTH + column]);
        };
        expected.push_back(at(x));
        float part = filters ? 0.5f : scaled ? 0.125f + i % 7 / 8.f : i % 8 / 8.f, across = filters ? i % 2 * 0.5f : 0;
        if constexpr (std::is_same_v<Read, float>)
            if (across)
                expected.back() = (at(x) + at(x + 1)) / 2;
        points.push_back({(x + part + across) / (scaled ? WIDTH : 1), (y + part) / (scaled ? HEIGHT : 1),
                          G == VOLUME ? (z + part) / (scaled ? DEPTH : 1) : z});
    }
    Read *out = filled(THREADS, Read{});
    fetch<G><<<1, THREADS>>>(texture, upload(points), out);
    auto gpu = download(out, THREADS);
    int wrong = 0;
    for (int i = 0; i < THREADS; i++)
        wrong += memcmp(&gpu[i], &expected[i], sizeof(Read)) != 0;
    tell(name, wrong);
}

// Each thread reads one element, and then writes another, in the lower rows or the right half.
template <Geometry G, class T, cudaSurfaceBoundaryMode EDGE>
__global__ void shift(cudaSurfaceObject_t surface, const int3 *from, const int3 *to, T *out)
{
    int3 a = from[threadIdx.x], b = to[threadIdx.x];
    a.x *= sizeof(T), b.x *= sizeof(T);
    T value = out[threadIdx.x] = G == LINE     ? surf1Dread<T>(surface, a.x, EDGE)
                                 : G == PLANE  ? surf2Dread<T>(surface, a.x, a.y, EDGE)
                                 : G == VOLUME ? surf3Dread<T>(surface, a.x, a.y, a.z, EDGE)
                                 : G == LINES  ? surf1DLayeredread<T>(surface, a.x, a.z, EDGE)
                                               : surf2DLayeredread<T>(surface, a.x, a.y, a.z, EDGE);
    __syncthreads();
    if (G == LINE)
        surf1Dwrite(value, surface, b.x, cudaBoundaryModeZero);
    if (G == PLANE)
        surf2Dwrite(value, surface, b.x, b.y, EDGE);
    if (G == VOLUME)
        surf3Dwrite(value, surface, b.x, b.y, b.z, EDGE);
    if (G == LINES)
        surf1DLayeredwrite(value, surface, b.x, b.z, cudaBoundaryModeZero);
    if (G == PLANES)
        surf2DLayeredwrite(value, surface, b.x, b.y, b.z, EDGE);
}

template <Geometry G, class T, cudaSurfaceBoundaryMode EDGE> void try_surface(const char *name)
{
    auto host = any_bits<T>(), after = host, seen = host;
    cudaResourceDesc resource = resource_of(G, host, cudaCreateChannelDesc<T>());
    cudaSurfaceObject_t surface;
    must(cudaCreateSurfaceObject(&surface, &resource));
    int rows = std::max<int>(extent_of(G).height, 1), slices = std::max<int>(extent_of(G).depth, 1), wrong = 0;
    auto edge = EDGE == cudaBoundaryModeClamp ? cudaAddressModeClamp : cudaAddressModeBorder;
    auto draws = EDGE == cudaBoundaryModeTrap ? noise<float>(2 * THREADS, 0, 1) : noise<float>(2 * THREADS, -0.2, 1.2);
    std::vector<int3> from, to;
    std::vector<T> expected;
    for (int i = 0; i < THREADS; i++) {
        from.push_back(
            {int(floorf(draws[2 * i] * WIDTH)), rows > 1 ? int(floorf(draws[2 * i + 1] * rows)) : 0, i % slices});
        to.push_back({rows > 1 ? i % WIDTH : i, rows > 1 ? i / WIDTH * 4 : 0, slices - 1});
        int column = index_of(from[i].x, WIDTH, edge), row = index_of(from[i].y, rows, edge);
        expected.push_back((column | row) < 0 ? T{} : host[(from[i].z * rows + row) * WIDTH + column]);
        if (to[i].x < WIDTH)
            after[(to[i].z * rows + to[i].y) * WIDTH + to[i].x] = expected[i];
    }
    T *out = filled(THREADS, T{});
    shift<G, T, EDGE><<<1, THREADS>>>(surface, upload(from), upload(to), out);
    wrong += memcmp(download(out, THREADS).data(), expected.data(), THREADS * sizeof(T)) != 0;
    copy(resource.res.array.array, G, seen.data(), false);
    tell(name, wrong + (memcmp(seen.data(), after.data(), ELEMENTS * sizeof(T)) != 0));
}

int main()
{
    auto same = [](auto value) { return value; };
    const auto wrap = cudaAddressModeWrap, mirror = cudaAddressModeMirror, clamp = cudaAddressModeClamp,
               border = cudaAddressModeBorder;
    try_texture<LINEAR, float>("linear floats", border, same);
    try_texture<LINEAR, int4>("linear words", border, same);
    try_texture<LINE, short2>("a line", mirror, same);
    try_texture<PLANE, float>("a plane with a border", border, same);
    try_texture<PLANE, float4>("a plane that wraps", wrap, same);
    try_texture<PITCHED, float2>("pitched rows", clamp, same);
    try_texture<VOLUME, uchar4>("a volume", border, same);
    try_texture<VOLUME, signed char>("a volume that mirrors", mirror, same);
    try_texture<LINES, unsigned short>("layered lines", clamp, same);
    try_texture<PLANES, float>("layered planes", wrap, same);
    try_texture<PLANE, __half, float>("halves", clamp, [](__half value) { return float(value); });
    try_texture<PLANE, unsigned char, float>("fractions of bytes", clamp, [](int value) { return value / 255.f; });
    try_texture<PLANE, unsigned short, float>("fractions of pairs", clamp, [](int value) { return value / 65535.f; });
    try_texture<PLANE, signed char, float>("signed bytes", clamp, [](int value) { return fmaxf(value / 127.f, -1); });
    try_texture<PLANE, short, float>("signed pairs", clamp, [](int value) { return fmaxf(value / 32767.f, -1); });
    auto whole = noise<float>(ELEMENTS, 1, 100);
    for (float &value : whole)
        value = floorf(value);
    try_texture<PLANE, float>("a filtered plane", clamp, same, whole, true);
    try_texture<VOLUME, float>("a filtered volume", border, same, whole, true);
    try_surface<LINE, float, cudaBoundaryModeClamp>("a line's surface");
    try_surface<PLANE, float4, cudaBoundaryModeZero>("a plane's surface");
    try_surface<PLANE, int2, cudaBoundaryModeClamp>("a clamped surface");
    try_surface<VOLUME, unsigned short, cudaBoundaryModeTrap>("a volume's surface");
    try_surface<LINES, unsigned char, cudaBoundaryModeZero>("layered lines' surface");
    try_surface<PLANES, uchar4, cudaBoundaryModeTrap>("layered planes' surface");
    return failures != 0;
}
