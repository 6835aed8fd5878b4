#include "engine/relaunch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Physical memory is mapped in granules. The driver takes address space in larger regions, and honours a wish for an
// address only at the start of one.
enum { GRANULE = 2 << 20, REGION = 32 << 20 };

// A module's variables are wherever the driver puts them this time.
struct variable {
    uint64_t recorded;
    CUdeviceptr address;
    size_t size;
};

struct range {
    uint64_t start, end;
};

typedef LIST(struct range) range_list;
typedef LIST(struct variable) variable_list;

static struct arena messages;

static const char *failure(CUresult result, const char *action)
{
    const char *text = "unknown error";
    if (result == CUDA_SUCCESS)
        return NULL;
    driver.cuGetErrorString(result, &text);
    return arena_format(&messages, "%s: %s", action, text);
}

const char *relaunch_count_devices(unsigned *count)
{
    int devices = 0;
    const char *problem = driver_open();
    if (!problem)
        problem = failure(driver.cuInit(0), "the CUDA driver did not start");
    if (!problem)
        problem = failure(driver.cuDeviceGetCount(&devices), "the CUDA driver lists no GPUs");
    *count = (unsigned)devices;
    return problem;
}

// Every allocation, rounded outwards to the unit and merged.
static range_list cover(const struct snapshot *snapshot, uint64_t unit)
{
    range_list ranges = {0};
    LIST_EACH(allocation, snapshot->allocations) {
        struct range range = {allocation->base & -unit, (allocation->base + allocation->size + unit - 1) & -unit};
        struct range *last = ranges.count ? &ranges.items[ranges.count - 1] : NULL;
        if (last && range.start <= last->end)
            last->end = MAX(last->end, range.end);
        else if (allocation->size)
            LIST_ADD(ranges, range);
    }
    return ranges;
}

static const char *reserve(struct relaunch *relaunch, struct range range)
{
    CUdeviceptr address = 0;
    driver.cuMemAddressReserve(&address, range.end - range.start, 0, range.start, 0);
    relaunch->address_taken = address != range.start;
    return relaunch->address_taken ? arena_format(&messages,
                                                  "the driver will not map memory at the recorded address 0x%" PRIx64
                                                  ", so the kernel's pointers would not be valid",
                                                  range.start)
                                   : NULL;
}

static const char *map_zeros(struct range range, CUdevice device)
{
    CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
    CUmemGenericAllocationHandle memory;
    size_t size = range.end - range.start;
    CUresult result = driver.cuMemCreate(&memory, size, &properties, 0);
    if (!result)
        result = driver.cuMemMap(range.start, size, 0, memory, 0);
    if (!result)
        result = driver.cuMemSetAccess(range.start, size,
                                       &(CUmemAccessDesc){location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
    if (!result)
        result = driver.cuMemsetD32Async(range.start, 0, size / sizeof(uint32_t), NULL);
    return failure(result, arena_format(&messages, "cannot map %zu MiB on the GPU", size >> 20));
}

static const char *prepare_memory(struct relaunch *relaunch, CUdevice device)
{
    range_list regions = cover(relaunch->snapshot, REGION), granules = cover(relaunch->snapshot, GRANULE);
    CUcontext context;
    const char *problem = failure(driver.cuDevicePrimaryCtxRetain(&context, device), "cannot use the GPU");
    if (!problem)
        problem = failure(driver.cuCtxSetCurrent(context), "cannot use the GPU");
    LIST_EACH(range, regions)
        problem = problem ? problem : reserve(relaunch, *range);
    LIST_EACH(range, granules)
        problem = problem ? problem : map_zeros(*range, device);
    free(regions.items);
    free(granules.items);
    return problem;
}

static const char *load(const struct relaunch *relaunch, CUmodule *module)
{
    CUresult result = CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (relaunch->cubin.size)
        result = driver.cuModuleLoadData(module, relaunch->cubin.bytes);
    if (result && relaunch->ptx_count) {
        CUlinkState link;
        void *linked;
        result = driver.cuLinkCreate(0, NULL, NULL, &link);
        for (size_t i = 0; i < relaunch->ptx_count && !result; i++)
            result = driver.cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)relaunch->ptx[i].bytes,
                                          relaunch->ptx[i].size + 1, NULL, 0, NULL, NULL);
        if (!result)
            result = driver.cuLinkComplete(link, &linked, &(size_t){0});
        if (!result)
            result = driver.cuModuleLoadData(module, linked);
    }
    return failure(result, "cannot load the kernel's code");
}

static CUresult move_bytes(bool to_device, CUdeviceptr address, uint8_t *bytes, size_t size)
{
    return to_device ? driver.cuMemcpyHtoD(address, bytes, size) : driver.cuMemcpyDtoH(bytes, address, size);
}

static const char *move_pages(const struct table *pages, const variable_list *variables, bool to_device)
{
    CUresult result = CUDA_SUCCESS;
    TABLE_EACH(entry, *pages) {
        uint8_t *bytes = (uint8_t *)((const struct page *)entry->value)->bytes;
        result = result ? result : move_bytes(to_device, entry->key, bytes, PAGE_BYTES);
        LIST_EACH(variable, *variables) {
            uint64_t start = MAX(entry->key, variable->recorded),
                     end = MIN(entry->key + PAGE_BYTES, variable->recorded + variable->size);
            if (start < end && !result)
                result = move_bytes(to_device, variable->address + (start - variable->recorded),
                                    bytes + (start - entry->key), end - start);
        }
    }
    return failure(result, "cannot copy the kernel's memory");
}

static const char *start_kernel(const struct launch *launch, CUmodule module)
{
    CUfunction function;
    CUresult result = driver.cuModuleGetFunction(&function, module, launch->kernel);
    if (result)
        return failure(result, "the recorded code lacks the kernel");
    size_t size = launch->parameters_size;
    void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)launch->parameters, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                      CU_LAUNCH_PARAM_END};
    CUlaunchAttribute attributes[] = {
        {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = true},
        {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
         .value.clusterDim = {launch->cluster[0], launch->cluster[1], launch->cluster[2]}}};
    CUlaunchConfig config = {launch->grid[0],
                             launch->grid[1],
                             launch->grid[2],
                             launch->block[0],
                             launch->block[1],
                             launch->block[2],
                             launch->dynamic_shared_size,
                             NULL,
                             attributes + !launch->cooperative,
                             (unsigned)launch->cooperative + (launch->cluster[0] != 0)};
    driver.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                              (int)launch->dynamic_shared_size);
    return failure(driver.cuLaunchKernelEx(&config, function, NULL, size ? packed : NULL),
                   "the driver refused the launch");
}

const char *relaunch_run(struct relaunch *relaunch, unsigned ordinal)
{
    const struct snapshot *snapshot = relaunch->snapshot;
    CUmodule module = NULL;
    variable_list variables = {0};
    const char *problem = prepare_memory(relaunch, (CUdevice)ordinal);
    problem = problem ? problem : load(relaunch, &module);
    LIST_EACH(symbol, snapshot->symbols) {
        struct variable variable = {.recorded = symbol->address};
        if (!problem &&
            driver.cuModuleGetGlobal(&variable.address, &variable.size, module, symbol->name) == CUDA_SUCCESS)
            LIST_ADD(variables, variable);
    }
    // What the kernel leaves alone on a page that it never reads is known only from afterwards.
    problem = problem ? problem : move_pages(&snapshot->after, &variables, true);
    problem = problem ? problem : move_pages(&snapshot->before, &variables, true);
    problem = problem ? problem : start_kernel(relaunch->launch, module);
    if (!problem)
        relaunch->fault = failure(driver.cuCtxSynchronize(), "the kernel faulted");
    if (!problem && !relaunch->fault)
        problem = move_pages(&snapshot->after, &variables, false);
    free(variables.items);
    return problem;
}
