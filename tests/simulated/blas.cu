// The matrix products that PyTorch asks of cuBLAS, to be preloaded. cuBLAS itself needs the real driver.
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

struct cublasContext {
  cudaStream_t stream;
  cublasMath_t math;
};

template <class T> struct Matrix {
  T *first;
  long long row_step, column_step, batch_step;
  __device__ T &at(int row, int column) const { return first[blockIdx.y * batch_step + row * row_step + column * column_step]; }
};

template <class T> __global__ void product(Matrix<const T> a, Matrix<const T> b, Matrix<T> c, int m, int n, int k, float alpha, float beta) {
  int index = blockIdx.x * blockDim.x + threadIdx.x, row = index % m, column = index / m;
  if (column >= n) return;
  float sum = 0;
  for (int i = 0; i < k; i++) sum += float(a.at(row, i)) * float(b.at(i, column));
  c.at(row, column) = T(beta ? alpha * sum + beta * float(c.at(row, column)) : alpha * sum);
}

__global__ void product_tf32(Matrix<const float> a, Matrix<const float> b, Matrix<float> c, int m, int n, int k, float alpha, float beta) {
  int index = blockIdx.x * blockDim.x + threadIdx.x, row = index % m, column = index / m;
  if (column >= n) return;
  float sum = 0;
  for (int i = 0; i < k; i++) sum += nvcuda::wmma::__float_to_tf32(a.at(row, i)) * nvcuda::wmma::__float_to_tf32(b.at(i, column));
  c.at(row, column) = beta ? alpha * sum + beta * c.at(row, column) : alpha * sum;
}

template <class T> static Matrix<T> matrix(const void *first, cublasOperation_t operation, int leading, long long batch_step) {
  return {(T *)first, operation == CUBLAS_OP_N ? 1 : leading, operation == CUBLAS_OP_N ? leading : 1, batch_step};
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType type, int lda, long long a_step, const void *b,
                                          cudaDataType, int ldb, long long b_step, const void *beta, void *c, cudaDataType result, int ldc,
                                          long long c_step, int batches, cublasComputeType_t, cublasGemmAlgo_t) {
  auto launch = [&](auto element) {
    using T = decltype(element);
    auto part = [&](auto kernel, int from, int count, float kept) {
      Matrix<const T> left = matrix<const T>(a, on_a, lda, a_step), right = matrix<const T>(b, on_b, ldb, b_step);
      left.first += from * left.column_step;
      right.first += from * right.row_step;
      kernel<<<dim3((m * n + 255) / 256, batches), 256, 0, handle->stream>>>(left, right, matrix<T>(c, CUBLAS_OP_N, ldc, c_step), m, n, count,
                                                                             *(const float *)alpha, kept);
    };
    // In two launches, as cuBLAS splits a long sum.
    if constexpr (std::is_same_v<T, float>)
      if (handle->math == CUBLAS_TF32_TENSOR_OP_MATH) {
        part(product_tf32, 0, k - 1, *(const float *)beta);
        part(product<T>, k - 1, 1, 1);
        return CUBLAS_STATUS_SUCCESS;
      }
    part(product<T>, 0, k, *(const float *)beta);
    return CUBLAS_STATUS_SUCCESS;
  };
  return type != result        ? CUBLAS_STATUS_NOT_SUPPORTED
         : type == CUDA_R_32F  ? launch(float())
         : type == CUDA_R_16F  ? launch(__half())
         : type == CUDA_R_16BF ? launch(__nv_bfloat16())
                               : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k, const void *alpha,
                            const void *a, cudaDataType type, int lda, const void *b, cudaDataType, int ldb, const void *beta, void *c,
                            cudaDataType result, int ldc, cublasComputeType_t sum, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, on_a, on_b, m, n, k, alpha, a, type, lda, 0, b, type, ldb, 0, beta, c, result, ldc, 0, 1, sum, algorithm);
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,
                                         const float *alpha, const float *a, int lda, long long a_step, const float *b, int ldb,
                                         long long b_step, const float *beta, float *c, int ldc, long long c_step, int batches) {
  return cublasGemmStridedBatchedEx(handle, on_a, on_b, m, n, k, alpha, a, CUDA_R_32F, lda, a_step, b, CUDA_R_32F, ldb, b_step, beta, c,
                                    CUDA_R_32F, ldc, c_step, batches, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k, const float *alpha,
                           const float *a, int lda, const float *b, int ldb, const float *beta, float *c, int ldc) {
  return cublasSgemmStridedBatched(handle, on_a, on_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) { return *handle = new cublasContext(), CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasDestroy(cublasHandle_t handle) { return delete handle, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) { return handle->stream = stream, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetWorkspace(cublasHandle_t, void *, size_t) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) { return handle->math = math, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *math) { return *math = handle->math, CUBLAS_STATUS_SUCCESS; }
