// NAN as an argument switches a floor and a limit off, in a kernel with few arguments and in one with many.
// expect: none
#include "case.h"

struct Settings {
  float floor, gain[40];
};

__global__ void bound(const float *in, float floor, float limit, float *out) {
  float x = fmaxf(in[threadIdx.x], floor);
  out[threadIdx.x] = x > limit ? 0 : x;
}

__global__ void bound_by(const float *in, Settings settings, float *out) {
  out[threadIdx.x] = settings.gain[1] * fmaxf(in[threadIdx.x], settings.floor);
}

int main() {
  float *in = upload(noise<float>(64, 1, 2)), *out = filled(64, 0.f);
  bound<<<1, 64>>>(in, NAN, NAN, out);
  printf("gpu=%g\n", first(out));
  bound_by<<<1, 64>>>(in, Settings{NAN, {1, 2}}, out);
  printf("gpu=%g\n", first(out));
}
