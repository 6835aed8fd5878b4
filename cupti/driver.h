// The CUDA driver, opened at run time so that fpwatch loads on machines that have none. Uses only libc.
#pragma once
#include "event/wire.h"

#include <cuda.h>

// Every driver has these versions, which newer headers hide.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);
CUresult cuGraphAddNode_v2(CUgraphNode *added, CUgraph graph, const CUgraphNode *inputs, const CUgraphEdgeData *edges,
                           size_t count, CUgraphNodeParams *parameters);

#define DRIVER_FUNCTIONS(X) \
    X(cuInit) \
    X(cuDriverGetVersion) \
    X(cuGetErrorString) \
    X(cuDeviceGetCount) \
    X(cuDeviceGetName) \
    X(cuDeviceGetUuid) \
    X(cuDeviceGetAttribute) \
    X(cuDevicePrimaryCtxRetain) \
    X(cuCtxGetDevice) \
    X(cuCtxGetCurrent) \
    X(cuCtxGetId) \
    X(cuStreamWriteValue32) \
    X(cuMemHostRegister) \
    X(cuMemHostGetDevicePointer) \
    X(cuCtxSetCurrent) \
    X(cuCtxPushCurrent) \
    X(cuCtxPopCurrent) \
    X(cuCtxSynchronize) \
    X(cuStreamCreate) \
    X(cuStreamDestroy) \
    X(cuStreamSynchronize) \
    X(cuStreamGetFlags) \
    X(cuStreamGetCtx) \
    X(cuStreamGetCtx_v2) \
    X(cuStreamIsCapturing) \
    X(cuThreadExchangeStreamCaptureMode) \
    X(cuStreamGetCaptureInfo_v3) \
    X(cuModuleLoadData) \
    X(cuLinkCreate) \
    X(cuLinkAddData) \
    X(cuLinkComplete) \
    X(cuModuleUnload) \
    X(cuModuleGetFunction) \
    X(cuModuleGetGlobal) \
    X(cuLibraryLoadData) \
    X(cuLibraryUnload) \
    X(cuLibraryGetGlobal) \
    X(cuLibraryGetManaged) \
    X(cuFuncGetAttribute) \
    X(cuFuncGetModule) \
    X(cuFuncGetName) \
    X(cuFuncGetParamInfo) \
    X(cuFuncSetAttribute) \
    X(cuKernelGetFunction) \
    X(cuKernelGetLibrary) \
    X(cuKernelGetName) \
    X(cuKernelGetParamInfo) \
    X(cuLaunchKernelEx) \
    X(cuTexObjectGetResourceDesc) \
    X(cuTexObjectGetResourceViewDesc) \
    X(cuTexObjectGetTextureDesc) \
    X(cuSurfObjectGetResourceDesc) \
    X(cuArray3DGetDescriptor) \
    X(cuMemcpy3D) \
    X(cuPointerGetAttributes) \
    X(cuMemGetAddressRange) \
    X(cuMemAlloc) \
    X(cuMemFreeAsync) \
    X(cuMemGetInfo) \
    X(cuMemAddressReserve) \
    X(cuMemCreate) \
    X(cuMemMap) \
    X(cuMemSetAccess) \
    X(cuMemcpyDtoH) \
    X(cuMemcpyDtoHAsync) \
    X(cuMemcpyHtoD) \
    X(cuMemcpy3DAsync) \
    X(cuMemsetD8Async) \
    X(cuMemsetD16Async) \
    X(cuMemsetD32Async) \
    X(cuEventCreate) \
    X(cuEventDestroy) \
    X(cuEventElapsedTime) \
    X(cuEventQuery) \
    X(cuStreamQuery) \
    X(cuEventRecord) \
    X(cuStreamWaitEvent) \
    X(cuGraphCreate) \
    X(cuGraphClone) \
    X(cuGraphDestroy) \
    X(cuGraphDestroyNode) \
    X(cuGraphAddNode_v2) \
    X(cuGraphAddKernelNode) \
    X(cuGraphAddMemcpyNode) \
    X(cuGraphAddMemsetNode) \
    X(cuGraphAddHostNode) \
    X(cuGraphAddEmptyNode) \
    X(cuGraphAddChildGraphNode) \
    X(cuGraphConditionalHandleCreate) \
    X(cuGraphGetNodes) \
    X(cuGraphNodeGetType) \
    X(cuGraphNodeGetDependencies_v2) \
    X(cuGraphNodeGetEnabled) \
    X(cuGraphNodeSetEnabled) \
    X(cuGraphNodeFindInClone) \
    X(cuGraphNodeSetParams) \
    X(cuGraphChildGraphNodeGetGraph) \
    X(cuGraphKernelNodeGetAttribute) \
    X(cuGraphKernelNodeGetParams) \
    X(cuGraphKernelNodeSetParams) \
    X(cuGraphMemcpyNodeGetParams) \
    X(cuGraphMemcpyNodeSetParams) \
    X(cuGraphMemsetNodeGetParams) \
    X(cuGraphMemsetNodeSetParams) \
    X(cuGraphMemAllocNodeGetParams) \
    X(cuGraphMemFreeNodeGetParams) \
    X(cuGraphHostNodeGetParams) \
    X(cuGraphHostNodeSetParams) \
    X(cuGraphEventRecordNodeSetEvent) \
    X(cuGraphEventWaitNodeSetEvent) \
    X(cuGraphInstantiateWithFlags) \
    X(cuGraphExecGetFlags) \
    X(cuGraphExecDestroy) \
    X(cuGraphUpload) \
    X(cuGraphLaunch)

// <cuda.h> renames many of these to their current versions, and so renames the members too.
extern struct driver {
#define X(name) __typeof__(name) *(name);
    DRIVER_FUNCTIONS(X)
#undef X
} driver;

// Returns NULL, or why there is no usable driver.
const char *driver_open(void);
// Loads fpwatch's own PTX. False once the process is exiting: the driver's compiler crashes after its destructors.
bool driver_compile(CUmodule *module, const char *ptx);
bool driver_can_compile(void);
struct wire_device driver_describe_device(CUdevice device);
// Zeroed host memory that the current context's kernels can write, or NULL. It is never freed.
void *driver_map_shared(size_t size, CUdeviceptr *on_device);

// Asking for an attribute makes the driver load the function now, and not in its first launch.
static inline bool driver_find_function(CUfunction *function, CUmodule module, const char *name)
{
    return driver.cuModuleGetFunction(function, module, name) == CUDA_SUCCESS &&
           driver.cuFuncGetAttribute(&(int){0}, CU_FUNC_ATTRIBUTE_NUM_REGS, *function) == CUDA_SUCCESS;
}

// Makes a context current. What it returns goes to context_leave().
static inline bool context_enter(CUcontext context)
{
    CUcontext current = NULL;
    driver.cuCtxGetCurrent(&current);
    return current != context && driver.cuCtxPushCurrent(context) == CUDA_SUCCESS;
}

static inline void context_leave(bool pushed)
{
    if (pushed)
        driver.cuCtxPopCurrent(&(CUcontext){NULL});
}

// The driver reuses a destroyed context's handle, but never its id.
struct context_identity {
    CUcontext context;
    unsigned long long id;
};

static inline bool context_lives(struct context_identity identity)
{
    unsigned long long id = 0;
    return identity.context && driver.cuCtxGetId(identity.context, &id) == CUDA_SUCCESS && id == identity.id;
}

// A green context is a part of its device's primary one: they share memory, code and events, and only a wait for the
// primary one is a wait for all their work. Any other context is whole.
static inline CUcontext context_whole(CUcontext context)
{
    CUcontext primary = NULL;
    CUgreenCtx green = NULL;
    bool pushed = context_enter(context);
    bool is_green = driver.cuStreamGetCtx_v2(NULL, &primary, &green) == CUDA_SUCCESS && green && primary;
    context_leave(pushed);
    return is_green ? primary : context;
}
