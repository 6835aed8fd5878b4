// A gain of NAN is multiplied with the data, so the NaN that fmaxf drops is no setting.
// expect: nan-dropped
#include "case.h"

struct Settings {
  float floor, gain[40];
};

__global__ void bound(const float *in, Settings settings, float *out) {
  out[threadIdx.x] = fmaxf(settings.gain[1] * in[threadIdx.x], settings.floor); // <- here
}

int main() {
  float *out = filled(64, 0.f);
  bound<<<1, 64>>>(upload(noise<float>(64, 1, 2)), Settings{0.5f, {1, NAN}}, out);
  printf("gpu=%g host=nan\n", first(out));
}
