// The driver's calls that launch a kernel, and what they refuse.
#include "tests/simulated/launches.h"
#include "tests/simulated/callbacks.h"
#include "tests/simulated/device.h"
#include "tests/simulated/modules.h"
#include "tests/simulated/streams.h"

#include <stdlib.h>
#include <string.h>

static CUresult check_shape(const struct function *function, const struct work *work)
{
    const uint32_t *grid = work->kernel.grid, *block = work->kernel.block;
    for (unsigned axis = 0; axis < 3; axis++)
        if (!grid[axis] || grid[axis] > (axis ? UINT16_MAX : INT32_MAX) || !block[axis] ||
            block[axis] > (axis == 2 ? BLOCK_DEPTH_MAX : BLOCK_THREADS_MAX))
            return CUDA_ERROR_INVALID_VALUE;
    uint32_t threads = block[0] * block[1] * block[2];
    if (threads > function->most_threads || work->kernel.shared_size > function->most_dynamic_shared)
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t resident = (uint64_t)MULTIPROCESSORS * resident_blocks(function, threads, work->kernel.shared_size);
    return work->kernel.cooperative && (uint64_t)grid[0] * grid[1] * grid[2] > resident
               ? CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
               : CUDA_SUCCESS;
}

static bool unpack_extra(const struct function *function, void **extra, uint8_t *packed)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        buffer = extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER ? extra[1] : buffer;
        size = extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE ? extra[1] : size;
    }
    if (buffer && size)
        memcpy(packed, buffer, MIN(*size, function->parameters_size));
    return buffer && size;
}

static bool pack(const struct function *function, void **arguments, void **extra, uint8_t *packed)
{
    if (extra && *extra != CU_LAUNCH_PARAM_END)
        return !arguments && unpack_extra(function, extra, packed);
    for (size_t i = 0; i < function->parameters.count; i++) {
        if (!arguments || !arguments[i])
            return false;
        memcpy(packed + function->parameters.items[i].offset, arguments[i], function->parameters.items[i].size);
    }
    return true;
}

static CUresult take_attribute(struct work *work, CUlaunchAttributeID id, const CUlaunchAttributeValue *value)
{
    if (id == CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN)
        work->kernel.remote = value->memSyncDomain == CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE;
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        work->kernel.cooperative = value->cooperative;
    if (id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        return CUDA_SUCCESS;
    if (MAX(MAX(value->clusterDim.x, value->clusterDim.y), value->clusterDim.z) > MAX_CLUSTER_BLOCKS)
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    work->kernel.cluster[0] = (uint8_t)value->clusterDim.x;
    work->kernel.cluster[1] = (uint8_t)value->clusterDim.y;
    work->kernel.cluster[2] = (uint8_t)value->clusterDim.z;
    return CUDA_SUCCESS;
}

CUresult launch_describe(const CUlaunchConfig *config, CUfunction handle, void **arguments, void **extra,
                         struct work *described)
{
    const struct function *function = function_of(handle);
    if (context_problem() || !function || !config)
        return context_problem() ?: function ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_HANDLE;
    struct work work = {WORK_KERNEL, .kernel = {handle,
                                                {config->gridDimX, config->gridDimY, config->gridDimZ},
                                                {config->blockDimX, config->blockDimY, config->blockDimZ},
                                                config->sharedMemBytes,
                                                .cooperative = false}};
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (take_attribute(&work, config->attrs[i].id, &config->attrs[i].value))
            return CUDA_ERROR_NOT_SUPPORTED;
    work.size = MAX(function->parameters_size, function->kernel->parameter_size);
    work.bytes = allocate(work.size, 1);
    CUresult problem = check_shape(function, &work)
                           ?: pack(function, arguments, extra, work.bytes) ? CUDA_SUCCESS
                                                                           : CUDA_ERROR_INVALID_VALUE;
    if (problem)
        free(work.bytes);
    else
        *described = work;
    return problem;
}

static CUresult launch(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)
{
    struct work work;
    return launch_describe(config, function, arguments, extra, &work) ?: stream_submit(config->hStream, work);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)
{
    REPORTED(cuLaunchKernelEx, launch(config, function, arguments, extra), config, function, arguments, extra);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
                        unsigned z, unsigned shared_size, CUstream stream, void **arguments, void **extra)
{
    CUlaunchConfig config = {grid_x, grid_y, grid_z, x, y, z, shared_size, .hStream = stream};
    REPORTED(cuLaunchKernel, launch(&config, function, arguments, extra), function, grid_x, grid_y, grid_z, x, y, z,
             shared_size, stream, arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
                                   unsigned y, unsigned z, unsigned shared_size, CUstream stream, void **arguments)
{
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = true};
    CUlaunchConfig config = {grid_x, grid_y, grid_z, x, y, z, shared_size, stream, &cooperative, 1};
    REPORTED(cuLaunchCooperativeKernel, launch(&config, function, arguments, NULL), function, grid_x, grid_y, grid_z, x,
             y, z, shared_size, stream, arguments);
}
