// The runtime's device, errors, streams and events.
#include "tests/simulated/runtime.h"
#include "tests/simulated/callbacks.h"
#include "tests/simulated/errors.h"

#include <dlfcn.h>
#include <stdio.h>

enum { NEWEST_SUFFIX = 3 };

static _Thread_local cudaError_t last_error;

CUresult runtime_enter(void)
{
    CUcontext context = NULL;
    CUresult result = cuInit(0) ?: cuCtxGetCurrent(&context);
    return result || context ? result : cuDevicePrimaryCtxRetain(&context, 0) ?: cuCtxSetCurrent(context);
}

cudaError_t runtime_leave(int result)
{
    if (result && result != cudaErrorNotReady)
        last_error = (cudaError_t)result;
    return (cudaError_t)result;
}

cudaError_t cudaPeekAtLastError(void)
{
    simulated_report_runtime(CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020);
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    simulated_report_runtime(CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020);
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

#define RUNTIME_ERRORS(X) \
    ERRORS(X) \
    X(, cudaErrorInvalidSymbol, "invalid device symbol") \
    X(, cudaErrorInvalidDeviceFunction, "invalid device function") \
    X(, cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy") \
    X(, cudaErrorMissingConfiguration, "__global__ function call is not configured")

const char *cudaGetErrorName(cudaError_t error)
{
#define X(in_driver, in_runtime, text) error == in_runtime ? #in_runtime:
    return RUNTIME_ERRORS(X) "unrecognized error code";
#undef X
}

const char *cudaGetErrorString(cudaError_t error)
{
#define X(in_driver, in_runtime, text) error == in_runtime ? text:
    return RUNTIME_ERRORS(X) "unrecognized error code";
#undef X
}

static size_t attribute(CUdevice_attribute name)
{
    int value = 0;
    cuDeviceGetAttribute(&value, name, 0);
    return (size_t)value;
}

static CUresult get_properties(struct cudaDeviceProp *properties, int device)
{
    *properties = (struct cudaDeviceProp){
        .major = (int)attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        .minor = (int)attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        .multiProcessorCount = (int)attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .warpSize = (int)attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
        .maxThreadsPerBlock = (int)attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .maxThreadsPerMultiProcessor = (int)attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        .maxThreadsDim = {(int)attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
                          (int)attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                          (int)attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
        .maxGridSize = {(int)attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                        (int)attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                        (int)attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
        .regsPerMultiprocessor = (int)attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
        .sharedMemPerMultiprocessor = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .sharedMemPerBlock = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
        .sharedMemPerBlockOptin = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)};
    return cuMemGetInfo(&(size_t){0}, &properties->totalGlobalMem)
               ?: cuDeviceGetName(properties->name, sizeof properties->name, device);
}

// The driver has only the newest version of each call, and that is given whichever is asked for.
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags, enum cudaDriverEntryPointQueryResult *outcome)
{
    *function = NULL;
    for (int suffix = NEWEST_SUFFIX; suffix && !*function; suffix--) {
        char versioned[128];
        snprintf(versioned, sizeof versioned, "%s_v%d", name, suffix);
        *function = dlsym(RTLD_DEFAULT, suffix > 1 ? versioned : name);
    }
    if (outcome)
        *outcome = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return THROUGH_DRIVER(version > CUDA_VERSION                      ? CUDA_ERROR_INVALID_VALUE
                          : flags == cudaEnablePerThreadDefaultStream ? CUDA_ERROR_NOT_SUPPORTED
                                                                      : CUDA_SUCCESS);
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    return (cudaError_t)cuDriverGetVersion(version);
}

// NULL when there is no such GPU.
static CUcontext context_of(int device)
{
    CUcontext context;
    return cuDevicePrimaryCtxRetain(&context, device) ? NULL : context;
}

// A green context stays current.
static CUresult set_device(int device)
{
    CUdevice current;
    return cuDeviceGet(&(CUdevice){0}, device)
               ?: cuCtxGetDevice(&current) ?: current == device ? CUDA_SUCCESS : cuCtxSetCurrent(context_of(device));
}

// clang-format off
FORWARD(cudaGetDeviceCount, (int *count), cuDeviceGetCount(count))
FORWARD(cudaGetDevice, (int *device), cuCtxGetDevice(device))
FORWARD(cudaSetDevice, (int device), set_device(device))
FORWARD(cudaMemcpyPeer, (void *to, int to_device, const void *from, int from_device, size_t size),
        cuMemcpyPeer((uintptr_t)to, context_of(to_device), (uintptr_t)from, context_of(from_device), size))
FORWARD(cudaMemcpyPeerAsync,
        (void *to, int to_device, const void *from, int from_device, size_t size, cudaStream_t stream),
        cuMemcpyPeerAsync((uintptr_t)to, context_of(to_device), (uintptr_t)from, context_of(from_device), size, stream))
FORWARD(cudaGetDeviceProperties, (struct cudaDeviceProp *properties, int device), get_properties(properties, device))
FORWARD(cudaDeviceGetAttribute, (int *value, enum cudaDeviceAttr name, int device),
        cuDeviceGetAttribute(value, (CUdevice_attribute)name, device))
FORWARD(cudaDeviceSynchronize, (void), cuCtxSynchronize())
FORWARD(cudaDeviceReset, (void), cuDevicePrimaryCtxReset(0))

FORWARD(cudaStreamCreate, (cudaStream_t *stream), cuStreamCreate(stream, 0))
FORWARD(cudaStreamCreateWithFlags, (cudaStream_t *stream, unsigned flags), cuStreamCreate(stream, flags))
FORWARD(cudaStreamCreateWithPriority, (cudaStream_t *stream, unsigned flags, int priority),
        priority ? CUDA_ERROR_INVALID_VALUE : cuStreamCreate(stream, flags))
FORWARD(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest), *least = *greatest = 0)
FORWARD(cudaStreamDestroy, (cudaStream_t stream), cuStreamDestroy(stream))
FORWARD(cudaStreamQuery, (cudaStream_t stream), cuStreamQuery(stream))
FORWARD(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
        cuStreamWaitEvent(stream, event, flags))
FORWARD(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void *data),
        cuLaunchHostFunc(stream, function, data))

FORWARD(cudaEventCreate, (cudaEvent_t *event), cuEventCreate(event, 0))
FORWARD(cudaEventCreateWithFlags, (cudaEvent_t *event, unsigned flags), cuEventCreate(event, flags))
FORWARD(cudaEventDestroy, (cudaEvent_t event), cuEventDestroy(event))
FORWARD(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), cuEventRecord(event, stream))
FORWARD(cudaEventRecordWithFlags, (cudaEvent_t event, cudaStream_t stream, unsigned flags),
        flags ? CUDA_ERROR_NOT_SUPPORTED : cuEventRecord(event, stream))
FORWARD(cudaEventQuery, (cudaEvent_t event), cuEventQuery(event))
FORWARD(cudaEventSynchronize, (cudaEvent_t event), cuEventSynchronize(event))
FORWARD(cudaEventElapsedTime, (float *milliseconds, cudaEvent_t start, cudaEvent_t end),
        cuEventElapsedTime(milliseconds, start, end))

FORWARD(cudaStreamBeginCapture, (cudaStream_t stream, enum cudaStreamCaptureMode mode),
        cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode))
FORWARD(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode *mode),
        cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode))
FORWARD(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph), cuStreamEndCapture(stream, graph))
FORWARD(cudaStreamIsCapturing, (cudaStream_t stream, enum cudaStreamCaptureStatus *status),
        cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)status))
// clang-format on
