// Calls that frameworks link to, and that a program with one GPU and one process can do without.
#include <driver_types.h>

static cudaError_t unsupported(void)
{
    return cudaErrorNotSupported;
}

#define UNSUPPORTED(name) __attribute__((alias("unsupported"))) cudaError_t name(void)

UNSUPPORTED(cudaDeviceCanAccessPeer);
UNSUPPORTED(cudaDeviceEnablePeerAccess);
UNSUPPORTED(cudaDeviceGetDefaultMemPool);
UNSUPPORTED(cudaDeviceGetPCIBusId);
UNSUPPORTED(cudaGraphDebugDotPrint);
UNSUPPORTED(cudaGraphNodeGetDependencies);
UNSUPPORTED(cudaIpcCloseMemHandle);
UNSUPPORTED(cudaIpcGetEventHandle);
UNSUPPORTED(cudaIpcGetMemHandle);
UNSUPPORTED(cudaIpcOpenEventHandle);
UNSUPPORTED(cudaIpcOpenMemHandle);
UNSUPPORTED(cudaMemPoolGetAttribute);
UNSUPPORTED(cudaMemPoolSetAccess);
UNSUPPORTED(cudaMemPoolSetAttribute);
UNSUPPORTED(cudaMemPoolTrimTo);
UNSUPPORTED(cudaMemcpy2DAsync);
UNSUPPORTED(cudaProfilerStart);
UNSUPPORTED(cudaProfilerStop);
UNSUPPORTED(cudaStreamAddCallback);
UNSUPPORTED(cudaStreamGetPriority);
