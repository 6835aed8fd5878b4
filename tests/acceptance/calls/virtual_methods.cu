// Separate compilation. One kernel makes objects, and another calls their virtual methods. One divides 0 by 0.
// expect: nan-born
// severity: error
// at most: 1
// flags: -rdc=true
#include "case.h"
#include <new>

struct Material {
  float strength;
  __device__ virtual float stress(float strain) const { return strength * strain; }
};
struct Plastic : Material {
  __device__ float stress(float strain) const override { return strength * strain / fabsf(strain); } // <- here
};

__global__ void make(Material *all) {
  Material *own = threadIdx.x % 2 ? new (all + threadIdx.x) Plastic : new (all + threadIdx.x) Material;
  own->strength = 1 + threadIdx.x;
}

__global__ void load(const Material *all, const float *strain, float *out) {
  out[threadIdx.x] = all[threadIdx.x].stress(strain[threadIdx.x]);
}

int main() {
  auto strains = noise<float>(64, 1, 2);
  strains[33] = 0;
  Material *all;
  must(cudaMalloc(&all, 64 * sizeof *all));
  float *out = filled(64, 0.f);
  make<<<1, 64>>>(all);
  load<<<1, 64>>>(all, upload(strains), out);
  auto gpu = download(out, 64);
  printf("%g %g\n", gpu[32], gpu[33]);
}
