// What nvcc's generated code calls to register kernels and configure launches. Code is loaded when it is first used.
#include "tests/simulated/runtime.h"

#include <pthread.h>
#include <stdlib.h>

enum { CONFIGURATIONS = 16 };

// A kernel or a variable, known by its stand-in on the host.
struct entry {
    struct entry *next;
    struct binary *binary; // NULL once that is unregistered
    const void *on_host;
    const char *name;
    bool is_managed; // `on_host` is the pointer through which the host reaches it
};

struct binary {
    const void *wrapper;
    CUlibrary library;
};

struct configuration {
    dim3 grid, block;
    size_t shared_size;
    cudaStream_t stream;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *_Atomic entries;
// A launch's arguments may themselves launch kernels.
static _Thread_local struct configuration configurations[CONFIGURATIONS];
static _Thread_local unsigned configuration_count;

static void add_entry(void **binary, const void *on_host, const char *name, bool is_managed)
{
    struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        abort();
    pthread_mutex_lock(&lock);
    *entry = (struct entry){entries, (struct binary *)binary, on_host, name, is_managed};
    entries = entry;
    pthread_mutex_unlock(&lock);
}

static const struct entry *entry_for(const void *on_host)
{
    const struct entry *entry = entries;
    while (entry && !(entry->binary && entry->on_host == on_host))
        entry = entry->next;
    return entry;
}

static CUresult load(struct binary *binary)
{
    pthread_mutex_lock(&lock);
    CUresult result = binary->library
                          ? CUDA_SUCCESS
                          : cuLibraryLoadData(&binary->library, binary->wrapper, NULL, NULL, 0, NULL, NULL, 0);
    pthread_mutex_unlock(&lock);
    return result;
}

int runtime_find_kernel(const void *function, CUkernel *kernel)
{
    const struct entry *entry = entry_for(function);
    if (entry)
        return (int)(load(entry->binary) ?: cuLibraryGetKernel(kernel, entry->binary->library, entry->name));
    *kernel = (CUkernel)function;
    return cuKernelGetName(&(const char *){NULL}, *kernel) ? cudaErrorInvalidDeviceFunction : cudaSuccess;
}

cudaError_t runtime_find_variable(const void *symbol, CUdeviceptr *address, size_t *size)
{
    const struct entry *entry = entry_for(symbol);
    if (!entry)
        return cudaErrorInvalidSymbol;
    return (cudaError_t)(load(entry->binary) ?: cuLibraryGetGlobal(address, size, entry->binary->library, entry->name));
}

void **__cudaRegisterFatBinary(void *wrapper)
{
    struct binary *binary = calloc(1, sizeof *binary);
    if (!binary)
        abort();
    binary->wrapper = wrapper;
    return (void **)binary;
}

void __cudaRegisterFatBinaryEnd(void **binary)
{
    (void)binary;
}

// This comes at exit, which must not wait for kernels, so the code stays loaded.
void __cudaUnregisterFatBinary(void **binary)
{
    for (struct entry *entry = entries; entry; entry = entry->next)
        if (entry->binary == (struct binary *)binary)
            entry->binary = NULL;
    free((void *)binary);
}

// These three have more parameters, which say nothing that the code does not.
void __cudaRegisterFunction(void **binary, const char *on_host, const char *name)
{
    add_entry(binary, on_host, name, false);
}

void __cudaRegisterVar(void **binary, const char *on_host, const char *name)
{
    add_entry(binary, on_host, name, false);
}

void __cudaRegisterManagedVar(void **binary, void **pointer, const char *name)
{
    add_entry(binary, (const void *)pointer, name, true);
}

// Comes before the host's first use of a managed variable.
char __cudaInitModule(void **binary)
{
    bool ready = !runtime_enter();
    for (const struct entry *entry = entries; ready && entry; entry = entry->next)
        if (entry->binary == (struct binary *)binary && entry->is_managed)
            ready = !runtime_find_variable(entry->on_host, (CUdeviceptr *)entry->on_host, NULL);
    return (char)ready;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_size, cudaStream_t stream)
{
    if (configuration_count == CONFIGURATIONS)
        return runtime_leave(cudaErrorMemoryAllocation);
    configurations[configuration_count++] = (struct configuration){grid, block, shared_size, stream};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_size, cudaStream_t *stream)
{
    if (!configuration_count)
        return runtime_leave(cudaErrorMissingConfiguration);
    const struct configuration *top = &configurations[--configuration_count];
    *grid = top->grid;
    *block = top->block;
    *shared_size = top->shared_size;
    *stream = top->stream;
    return cudaSuccess;
}

// The program keeps this for good, even if it fails. The stand-in serves as the handle, so that each launch tries anew.
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *function)
{
    *kernel = (cudaKernel_t)function;
    return cudaSuccess;
}

static int attribute_of(CUkernel kernel, CUfunction_attribute attribute)
{
    int value = 0;
    cuKernelGetAttribute(&value, attribute, kernel, 0);
    return value;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function)
{
    CUkernel kernel = NULL;
    cudaError_t error = THROUGH_DRIVER(runtime_find_kernel(function, &kernel));
    *attributes = (struct cudaFuncAttributes){
        .sharedSizeBytes = (size_t)attribute_of(kernel, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .localSizeBytes = (size_t)attribute_of(kernel, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
        .maxThreadsPerBlock = attribute_of(kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .numRegs = attribute_of(kernel, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .ptxVersion = attribute_of(kernel, CU_FUNC_ATTRIBUTE_PTX_VERSION),
        .binaryVersion = attribute_of(kernel, CU_FUNC_ATTRIBUTE_BINARY_VERSION),
        .maxDynamicSharedSizeBytes = attribute_of(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)};
    return error;
}

cudaError_t cudaFuncSetAttribute(const void *function, enum cudaFuncAttribute attribute, int value)
{
    CUkernel kernel = NULL;
    return THROUGH_DRIVER(runtime_find_kernel(function, &kernel)
                              ?: (int)cuKernelSetAttribute((CUfunction_attribute)attribute, value, kernel, 0));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *function, int threads,
                                                                   size_t shared_size, unsigned flags)
{
    (void)flags;
    CUkernel kernel = NULL;
    return THROUGH_DRIVER(
        runtime_find_kernel(function, &kernel)
            ?: (int)cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (CUfunction)kernel, threads, shared_size));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function, int threads,
                                                          size_t shared_size)
{
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared_size, 0);
}

// The runtime has these from CUDA 12.8 on. Its options are numbered as the driver's.
#if CUDART_VERSION >= 12080
cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code, enum cudaJitOption *jit_options,
                                void **jit_values, unsigned jit_count, enum cudaLibraryOption *options, void **values,
                                unsigned count)
{
    return THROUGH_DRIVER(cuLibraryLoadData(library, code, (CUjit_option *)jit_options, jit_values, jit_count,
                                            (CUlibraryOption *)options, values, count));
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name)
{
    return THROUGH_DRIVER(cuLibraryGetKernel(kernel, library, name));
}
#endif
