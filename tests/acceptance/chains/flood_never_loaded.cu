// One kernel makes more NaNs in a pool than can be kept apart. A later kernel loads only the values between them.
// expect: none
#include "case.h"

enum { COUNT = 1 << 20, THREADS = 128, EACH = 4, BLOCKS = COUNT / THREADS / EACH };
#define FOR_OWN(i) for (int k = 0, i = blockIdx.x * THREADS * EACH + threadIdx.x; k < EACH; k++, i += THREADS)

__global__ void is_positive(const float *in, bool *out) { FOR_OWN(i) out[i] = in[i] > 0; }

__global__ void logarithm(const float *in, float *out) { FOR_OWN(i) out[i] = __logf(in[i]); }

__global__ void set(float *out, float value) { *out = value; }

__global__ void where(const bool *keep, const float *term, float other, float *out) {
  FOR_OWN(i) out[i] = keep[i] ? term[i] : other;
}

int main() {
  std::vector<float> host(5 * COUNT, 1.f);
  for (int i = 0; i < COUNT; i++) host[i] = i % 2 - 0.5f;
  float *pool = upload(host), *given = pool, *logs = pool + 2 * COUNT, *masked = pool + 3 * COUNT, *scalar = filled(1, 0.f);
  bool *keep = (bool *)(pool + COUNT);
  is_positive<<<BLOCKS, THREADS>>>(given, keep);
  logarithm<<<BLOCKS, THREADS>>>(given, logs);
  set<<<1, 1>>>(scalar, 0);
  where<<<BLOCKS, THREADS>>>(keep, logs, 0, masked);
  printf("%g\n", first(masked + 7));
}
