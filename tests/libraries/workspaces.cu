// Calls cuBLAS, cuFFT and cuSOLVER with workspaces and outputs that nothing has written, and downloads their results.
#include <cublas_v2.h>
#include <cufft.h>
#include <cusolverDn.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int side = 96, cells = side * side, depth = 4096;

static void require(int status)
{
    if (status)
        exit(2);
}

template <class T> static T *unwritten(size_t count)
{
    T *data;
    require(cudaMalloc(&data, count * sizeof(T)));
    return data;
}

// Its first square is symmetric, with a dominant diagonal.
static float *matrix(int count = cells)
{
    std::vector<float> values(count);
    for (int i = 0; i < count; i++)
        values[i] = (i / side == i % side ? side : 0) + (i / side + 1) * (i % side + 1) % 101 / 128.0F;
    float *data = unwritten<float>(count);
    require(cudaMemcpy(data, values.data(), count * sizeof(float), cudaMemcpyHostToDevice));
    return data;
}

static void show(const float *data, int count)
{
    std::vector<float> values(count);
    require(cudaMemcpy(values.data(), data, count * sizeof(float), cudaMemcpyDeviceToHost));
    printf("%g\n", values[0]);
}

static void multiply()
{
    const float one = 1, zero = 0;
    cublasHandle_t blas;
    require(cublasCreate(&blas));
    require(cublasSetWorkspace(blas, unwritten<char>(32 << 20), 32 << 20));
    float *wide = matrix(side * depth), *product = unwritten<float>(cells), *column = unwritten<float>(side), length;
    require(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, side, side, depth, &one, wide, side, wide, side, &zero, product, side));
    require(cublasSgemv(blas, CUBLAS_OP_N, side, depth, &one, wide, side, wide, 1, &zero, column, 1));
    require(cublasSnrm2(blas, side * depth, wide, 1, &length));
    show(product, cells);
    show(column, side);
}

static void transform(int length)
{
    cufftHandle plan;
    size_t room;
    require(cufftCreate(&plan));
    require(cufftSetAutoAllocation(plan, 0));
    require(cufftMakePlan1d(plan, length, CUFFT_R2C, 1, &room));
    require(cufftSetWorkArea(plan, unwritten<char>(room + 1)));
    cufftComplex *spectrum = unwritten<cufftComplex>(length / 2 + 1);
    require(cufftExecR2C(plan, matrix(length), spectrum));
    show(&spectrum->x, length / 2 * 2 + 2);
}

static void factorise()
{
    cusolverDnHandle_t solver;
    require(cusolverDnCreate(&solver));
    int room, *info = unwritten<int>(1);
    float *lu = matrix(), *cholesky = matrix(), *qr = matrix(), *vectors = matrix(), *values = unwritten<float>(side);
    require(cusolverDnSgetrf_bufferSize(solver, side, side, lu, side, &room));
    require(cusolverDnSgetrf(solver, side, side, lu, side, unwritten<float>(room), unwritten<int>(side), info));
    require(cusolverDnSpotrf_bufferSize(solver, CUBLAS_FILL_MODE_LOWER, side, cholesky, side, &room));
    require(cusolverDnSpotrf(solver, CUBLAS_FILL_MODE_LOWER, side, cholesky, side, unwritten<float>(room), room, info));
    require(cusolverDnSgeqrf_bufferSize(solver, side, side, qr, side, &room));
    require(cusolverDnSgeqrf(solver, side, side, qr, side, unwritten<float>(side), unwritten<float>(room), room, info));
    require(cusolverDnSsyevd_bufferSize(solver, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, side, vectors, side, values, &room));
    require(cusolverDnSsyevd(solver, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, side, vectors, side, values, unwritten<float>(room),
                             room, info));
    for (const float *result : {lu, cholesky, qr, vectors})
        show(result, cells);
    show(values, side);
}

// One library at a time, since a launch that is not replayed counts as writing all memory so far.
int main(int argc, char **argv)
{
    const std::string library = argv[argc - 1];
    if (library == "cublas")
        multiply();
    else if (library == "cusolver")
        factorise();
    else
        for (int length : {1 << 16, 10007})
            transform(length);
}
