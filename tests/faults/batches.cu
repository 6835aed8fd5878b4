// batches STORY: a kernel makes a NaN in row 2, column 5 of a table, of which batched copies take parts.
#include <cmath>
#include <cstdio>
#include <cstring>

constexpr int ROWS = 4, COLUMNS = 8, BYTES = ROWS * COLUMNS * sizeof(float);

__global__ void roots(float *table) { table[threadIdx.x] = sqrtf(table[threadIdx.x] + (threadIdx.x == 2 * COLUMNS + 5 ? -1 : 4)); }

#if CUDART_VERSION >= 13000
// Two layers of two rows, and two columns from this one on.
static cudaMemcpy3DBatchOp columns(float *to, float *from, int first)
{
    cudaMemcpy3DBatchOp box = {};
    box.src.type = box.dst.type = cudaMemcpyOperandTypePointer;
    box.src.op.ptr = {from + first, COLUMNS * sizeof(float), 2};
    box.dst.op.ptr = {to};
    box.extent = {2 * sizeof(float), 2, 2};
    box.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    return box;
}

int main(int, char **argv)
{
    float *table, *second, *host;
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaMalloc(&table, BYTES), cudaMalloc(&second, BYTES), cudaMallocHost(&host, BYTES), cudaMemset(table, 0, BYTES);
    roots<<<1, ROWS * COLUMNS, 0, stream>>>(table);
    cudaMemcpy3DBatchOp box = columns(strcmp(argv[1], "moved") ? host : second, table, strcmp(argv[1], "beside") ? 4 : 2);
    cudaMemcpy3DBatchAsync(1, &box, 0, stream);
    if (!strcmp(argv[1], "moved")) {
        void *to[] = {host, host + 4}, *from[] = {second, second + 4};
        size_t sizes[] = {4 * sizeof(float), 4 * sizeof(float)}, first = 0;
        cudaMemcpyAttributes in_order = {cudaMemcpySrcAccessOrderStream};
        cudaMemcpyBatchAsync(to, from, sizes, 2, &in_order, &first, 1, stream);
    }
    cudaError_t status = cudaStreamSynchronize(stream);
    printf("%g %s\n", fabsf(host[5]), cudaGetErrorName(status));
}
#else
int main() { puts("needs CUDA 13"); }
#endif
