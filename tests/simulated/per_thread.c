// The driver's entry points for programs whose threads each have a default stream.
#include "tests/simulated/callbacks.h"

// The extra step lets <cuda.h> add the version to `name`.
#define TWIN(name, suffix, parameters, arguments) TWIN_OF_VERSION(name, suffix, parameters, arguments)
#define TWIN_OF_VERSION(name, suffix, parameters, arguments) \
    CUresult name##suffix parameters \
    { \
        CALLBACK_OF(name##suffix); \
        call_become(&callback); \
        return name arguments; \
    }

// clang-format off
TWIN(cuMemcpy, _ptds, (CUdeviceptr to, CUdeviceptr from, size_t size), (to, from, size))
TWIN(cuMemcpyAsync, _ptsz, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream), (to, from, size, stream))
TWIN(cuMemcpyHtoD, _ptds, (CUdeviceptr to, const void *from, size_t size), (to, from, size))
TWIN(cuMemcpyHtoDAsync, _ptsz,
     (CUdeviceptr to, const void *from, size_t size, CUstream stream),
     (to, from, size, stream))
TWIN(cuMemcpyDtoH, _ptds, (void *to, CUdeviceptr from, size_t size), (to, from, size))
TWIN(cuMemcpyDtoHAsync, _ptsz, (void *to, CUdeviceptr from, size_t size, CUstream stream), (to, from, size, stream))
TWIN(cuMemcpyDtoD, _ptds, (CUdeviceptr to, CUdeviceptr from, size_t size), (to, from, size))
TWIN(cuMemcpyDtoDAsync, _ptsz,
     (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream),
     (to, from, size, stream))
TWIN(cuMemsetD8, _ptds, (CUdeviceptr address, unsigned char value, size_t count), (address, value, count))
TWIN(cuMemsetD8Async, _ptsz,
     (CUdeviceptr address, unsigned char value, size_t count, CUstream stream),
     (address, value, count, stream))
TWIN(cuLaunchKernel, _ptsz,
     (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y, unsigned z,
      unsigned shared_size, CUstream stream, void **arguments, void **extra),
     (function, grid_x, grid_y, grid_z, x, y, z, shared_size, stream, arguments, extra))
TWIN(cuLaunchCooperativeKernel, _ptsz,
     (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y, unsigned z,
      unsigned shared_size, CUstream stream, void **arguments),
     (function, grid_x, grid_y, grid_z, x, y, z, shared_size, stream, arguments))
TWIN(cuLaunchKernelEx, _ptsz,
     (const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra),
     (config, function, arguments, extra))
TWIN(cuGraphLaunch, _ptsz, (CUgraphExec executable, CUstream stream), (executable, stream))
TWIN(cuStreamSynchronize, _ptsz, (CUstream stream), (stream))
// clang-format on
