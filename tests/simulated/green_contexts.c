// Green contexts. Each has all the multiprocessors, and shares all but its streams with the primary context.
#include "tests/simulated/callbacks.h"
#include "tests/simulated/device.h"
#include "tests/simulated/handles.h"
#include "tests/simulated/streams.h"

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type)
{
    *resource = (CUdevResource){type, .sm.smCount = MULTIPROCESSORS};
    return device ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *description, CUdevResource *resources, unsigned count)
{
    *description = (CUdevResourceDesc)context_primary();
    return resources && count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGreenCtxCreate(CUgreenCtx *green, CUdevResourceDesc description, CUdevice device, unsigned flags)
{
    REPORTED(cuGreenCtxCreate, (*green = handle_create(HANDLE_GREEN_CONTEXT, context_primary()), CUDA_SUCCESS), green,
             description, device, flags);
}

CUresult cuGreenCtxDestroy(CUgreenCtx green)
{
    REPORTED(cuGreenCtxDestroy, (handle_destroy(green), CUDA_SUCCESS), green);
}

CUresult cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green)
{
    *context = (CUcontext)green;
    return context_is_green(*context) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green)
{
    CUresult result = cuStreamGetCtx(stream, context);
    *green = !result && context_is_green(*context) ? (CUgreenCtx)*context : NULL;
    *context = context_primary();
    return result;
}
