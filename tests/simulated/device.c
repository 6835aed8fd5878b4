#include "tests/simulated/device.h"
#include "tests/simulated/callbacks.h"
#include "tests/simulated/handles.h"
#include "tests/simulated/memory.h"
#include "tests/simulated/streams.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { CONTEXT_STACK = 16 };

static atomic_bool started;
static _Atomic CUresult fault;
static _Atomic unsigned resets[DEVICES_MAX]; // a primary context is the address of its count
static _Thread_local CUcontext stack[CONTEXT_STACK];
static _Thread_local unsigned depth;

unsigned device_architecture(void)
{
    const char *chosen = getenv("SIMULATED_ARCHITECTURE");
    return chosen ? (unsigned)strtoul(chosen, NULL, 10) : 90;
}

bool device_is_started(void)
{
    return started;
}

static int device_count(void)
{
    const char *chosen = getenv("SIMULATED_GPUS");
    long count = chosen ? strtol(chosen, NULL, 10) : 1;
    return count < DEVICES_MAX ? (int)count : DEVICES_MAX;
}

CUcontext context_primary_of(CUdevice device)
{
    return (CUcontext)&resets[(unsigned)device % DEVICES_MAX];
}

CUdevice context_device(CUcontext context)
{
    CUdevice device = DEVICES_MAX - 1;
    while (device && context != context_primary_of(device))
        device--;
    return device;
}

CUdevice device_current(void)
{
    return context_device(context_current());
}

CUcontext context_primary(void)
{
    return context_primary_of(device_current());
}

bool context_is_green(CUcontext context)
{
    return handle_object(context, HANDLE_GREEN_CONTEXT);
}

static bool is_context(CUcontext context)
{
    return context == context_primary_of(context_device(context)) || context_is_green(context);
}

CUcontext context_current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUresult context_fault(void)
{
    return fault;
}

void context_set_fault(CUresult result)
{
    atomic_compare_exchange_strong(&fault, &(CUresult){CUDA_SUCCESS}, result);
}

CUresult context_problem(void)
{
    return !started ? CUDA_ERROR_NOT_INITIALIZED : !depth ? CUDA_ERROR_INVALID_CONTEXT : fault;
}

static CUresult device_problem(CUdevice device)
{
    bool lacking = device < 0 || device >= device_count();
    return !started ? CUDA_ERROR_NOT_INITIALIZED : lacking ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

// The streams' threads are not in the child.
static void stop_in_child(void)
{
    started = false;
}

static void start(void)
{
    started = true;
    pthread_atfork(NULL, NULL, stop_in_child);
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = path && *path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = tool ? (int (*)(void))dlsym(tool, "InitializeInjection") : NULL;
    if (initialize)
        initialize();
}

CUresult cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    pthread_once(&once, start);
    return device_problem(0);
}

CUresult cuDriverGetVersion(int *version)
{
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    REPORTED(cuDeviceGetCount, (*count = device_count(), CUDA_SUCCESS), count);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return device_problem(ordinal);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    snprintf(name, (size_t)size, "Simulated GPU");
    return device_problem(device);
}

CUresult cuDeviceTotalMem(size_t *size, CUdevice device)
{
    *size = MEMORY_CAPACITY;
    return device_problem(device);
}

CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice device)
{
    snprintf(id, (size_t)size, "0000:00:00.0");
    return device_problem(device);
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    const char *number = getenv("SIMULATED_GPU");
    *uuid = (CUuuid){{(char)(number ? strtol(number, NULL, 10) : 0), (char)device}};
    return device_problem(device);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = (int)device_architecture() / 10,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = (int)device_architecture() % 10,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = MULTIPROCESSORS,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
        // XLA plans with these.
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1 << 20,
        [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 1 << 21,
        [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 1 << 12,
        [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 1 << 25,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = BLOCK_THREADS_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = BLOCK_THREADS_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = BLOCK_THREADS_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = BLOCK_DEPTH_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = UINT16_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = UINT16_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = MULTIPROCESSOR_THREADS,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = MULTIPROCESSOR_BLOCKS,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 1 << 16,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 1 << 16,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = SHARED_BYTES_DEFAULT,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = SHARED_BYTES_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = MULTIPROCESSOR_SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK] = SHARED_BYTES_RESERVED,
        [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = true,
        [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = true,
        [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = true,
        [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = true,
        [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = true,
        [CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH] = true};
    if ((unsigned)attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    *value = values[attribute];
    return device_problem(device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    REPORTED(cuDevicePrimaryCtxRetain, (*context = context_primary_of(device), device_problem(device)), context,
             device);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    *flags = 0;
    *active = true;
    return device_problem(device);
}

// The context outlives its last user.
CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    REPORTED(cuDevicePrimaryCtxRelease, device_problem(device), device);
}

// Modules, with their variables, and streams survive it.
static CUresult reset(CUdevice device)
{
    streams_synchronize();
    memory_reset();
    resets[device]++;
    fault = CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    REPORTED(cuDevicePrimaryCtxReset, device_problem(device) ?: reset(device), device);
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    if (!is_context(context) || depth == CONTEXT_STACK)
        return CUDA_ERROR_INVALID_CONTEXT;
    stack[depth++] = context;
    return device_problem(0);
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = context_current();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    if (context && !is_context(context))
        return CUDA_ERROR_INVALID_CONTEXT;
    depth -= depth != 0;
    if (context)
        stack[depth++] = context;
    return device_problem(0);
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = context_current();
    return device_problem(0);
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    *device = device_current();
    return depth ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    context = context ? context : context_current();
    unsigned device = (unsigned)context_device(context);
    *id = context_is_green(context) ? (uintptr_t)context : 1 + device + DEVICES_MAX * resets[device];
    return is_context(context) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxSynchronize(void)
{
    REPORTED_WITH(cuCtxSynchronize, depth ? streams_synchronize() : CUDA_ERROR_INVALID_CONTEXT, NULL);
}

// No call is refused for another thread's capture, so the mode is only kept.
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    static _Thread_local CUstreamCaptureMode own;
    CUstreamCaptureMode before = own;
    own = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}
