// Every driver function that fpwatch looks for, failing unless another file has it.
#include "cupti/driver.h"

#define QUOTE(name) #name

static CUresult unsupported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

#define X(name) __attribute__((weak, alias("unsupported"))) CUresult weak_##name(void) __asm__(QUOTE(name));
DRIVER_FUNCTIONS(X)

// PyTorch and Triton look for these too.
X(cuCtxGetLimit)
X(cuCtxSetLimit)
X(cuMemExportToShareableHandle)
X(cuMemGetAllocationPropertiesFromHandle)
X(cuMemImportFromShareableHandle)
X(cuMemRetainAllocationHandle)
X(cuOccupancyMaxActiveClusters)
