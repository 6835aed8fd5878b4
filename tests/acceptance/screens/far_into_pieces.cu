// An array lies in pieces that are mapped side by side, as in an expandable segment, with a hole behind them. A kernel
// that can have no scout, in a block that no sample takes, overflows 70 MiB into it.
// expect: inf-born
// names: kernel=*scatter*
#include "case.h"
#include <cuda.h>

template <class Function> Function *driver_function(const char *name) {
  void *function;
  must(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault));
  return (Function *)function;
}
#define DRIVER(name) driver_function<decltype(name)>(#name)

const size_t piece = 20 << 20, pieces = 4;

__global__ void scatter(const volatile float *in, int rounds, float *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = in[i];
  for (int round = 0; round < rounds; round++) value += 1;
  out[(70 << 18) + i] = value * value;
}

int main() {
  const int count = 1 << 16, odd = 40000;
  auto values = noise<float>(count, 1, 2);
  float *usual = upload(values);
  values[odd] = 1e30f;
  float *spoiled = upload(values);

  CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr start;
  DRIVER(cuMemAddressReserve)(&start, 2 * pieces * piece, 0, 0, 0);
  for (CUdeviceptr at = start; at < start + pieces * piece; at += piece) {
    CUmemGenericAllocationHandle handle;
    DRIVER(cuMemCreate)(&handle, piece, &properties, 0);
    DRIVER(cuMemMap)(at, piece, 0, handle, 0);
    DRIVER(cuMemSetAccess)(at, piece, &access, 1);
    must(cudaMemset((void *)at, 0, piece));
  }
  for (int step = 1; step <= 2; step++) scatter<<<count / 256, 256>>>(step == 2 ? spoiled : usual, 4000, (float *)start);
  printf("gpu=%g\n", first((float *)start + (70 << 18) + odd));
}
