// Many launches of a kernel that is too large to replay in full. With an argument, a late one makes a NaN.
#include <cstdio>

__global__ void root(const float *in, float *out, int bad)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = sqrtf(in[i] + (i == bad ? -1 : 1));
}

int main(int argc, char **)
{
    enum { COUNT = 1 << 18, STEPS = 30, BAD = 123456 };
    float *in, *out, seen = 0;
    cudaMalloc(&in, COUNT * sizeof *in), cudaMalloc(&out, COUNT * sizeof *out);
    cudaMemset(in, 0, COUNT * sizeof *in);
    for (int step = 1; step <= STEPS; step++)
        root<<<COUNT / 256, 256>>>(in, out, argc > 1 && step == STEPS ? BAD : -1);
    cudaMemcpy(&seen, out + BAD, sizeof seen, cudaMemcpyDeviceToHost);
    printf("%d\n", seen != seen);
}
