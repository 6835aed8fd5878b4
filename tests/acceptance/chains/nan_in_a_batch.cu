// One value in the third batch is missing. It is scaled, element by element, and then summed.
// expect: bad-input
// severity: error
// flags: -g
// at most: 1
// names: message=*element?77*
#include "case.h"

__global__ void scale(const float *in, float *out) { out[threadIdx.x] = 2 * in[threadIdx.x]; }

__global__ void total(const float *in, int count, float *out) {
  float sum = 0;
  for (int i = 0; i < count; i++) sum += in[i];
  *out = sum;
}

int main() {
  float *batch = filled(128, 0.f), *scaled = filled(128, 0.f), *out = filled(1, 0.f);
  for (int step = 0; step < 3; step++) {
    auto values = noise<float>(128, 1, 2);
    values[77] = step == 2 ? NAN : 1;
    must(cudaMemcpy(batch, values.data(), 128 * sizeof(float), cudaMemcpyHostToDevice)); // <- here
    scale<<<1, 128>>>(batch, scaled);
    total<<<1, 1>>>(scaled, 128, out);
    printf("total=%g\n", first(out));
  }
}
