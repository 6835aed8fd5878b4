// Runs each formula once on the inputs in a file, a thread for each, and writes the outputs to another.
#pragma once
#include "case.h"

enum { THREADS = 64, MOST_ARGUMENTS = 16 };

// Either each output is an array of its own, and so has no neighbours, or they all lie in `together`.
template <class T> struct Places {
  T *together, *apart[THREADS];
};

#define FORMULA(name) \
  __global__ void name(const T *inputs, Places<T> places) { \
    const T *in = inputs + threadIdx.x * MOST_ARGUMENTS; \
    T *out = places.together ? places.together + threadIdx.x : places.apart[threadIdx.x];

template <class T> int run(std::vector<void (*)(const T *, Places<T>)> formulas, char **argv) {
  FILE *inputs = fopen(argv[2], "rb"), *outputs = fopen(argv[3], "wb");
  bool apart = argv[1][0] == 'a';
  for (auto formula : formulas) {
    std::vector<T> values(THREADS * MOST_ARGUMENTS);
    if (!inputs || !outputs || fread(values.data(), sizeof(T), values.size(), inputs) != values.size()) return 2;
    T *in = upload(values), *out = filled(THREADS, T(0));
    Places<T> places = {apart ? nullptr : out};
    for (int i = 0; i < THREADS && apart; i++) places.apart[i] = out + i;
    formula<<<1, THREADS>>>(in, places);
    fwrite(download(out, THREADS).data(), sizeof(T), THREADS, outputs);
    must(cudaFree(in));
    must(cudaFree(out));
  }
  return fclose(outputs);
}
