// The body of long_body.cu's loop, in a module that sets no condition.
__global__ void step(float *x) { x[threadIdx.x] += 1; }

void queue_steps(float *x, cudaStream_t stream)
{
    for (int i = 0; i < 300; i++)
        step<<<1, 32, 0, stream>>>(x);
}
