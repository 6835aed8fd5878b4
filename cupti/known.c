#include "cupti/known.h"
#include "cupti/calls.h"
#include "cupti/scouts.h"
#include "cupti/turn.h"

#include <fnmatch.h>
#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CACHED_KERNELS = 1021 };
// CUDA Programming Guide, "Technical Specifications per Compute Capability".
enum { BLOCK_THREADS_MAX = 1024, BLOCK_DEPTH_MAX = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t generation = 1;
static void *histories;
static struct {
    uint64_t generation;
    struct known_kernel kernel;
} cache[CACHED_KERNELS];

void known_forget_all(void)
{
    generation++;
}

uint64_t known_generation(void)
{
    return generation;
}

static int compare_histories(const void *first, const void *second)
{
    uint64_t a = ((const struct kernel_history *)first)->name_hash,
             b = ((const struct kernel_history *)second)->name_hash;
    return (a > b) - (a < b);
}

// Without memory, kernels share one history.
static struct kernel_history *history_of(uint64_t name_hash)
{
    static struct kernel_history shared;
    pthread_mutex_lock(&lock);
    struct kernel_history **found =
        tfind(&(struct kernel_history){.name_hash = name_hash}, &histories, compare_histories);
    struct kernel_history *fresh = found ? NULL : calloc(1, sizeof *fresh);
    if (fresh) {
        fresh->name_hash = name_hash;
        found = tsearch(fresh, &histories, compare_histories);
    }
    struct kernel_history *history = found ? *found : &shared;
    pthread_mutex_unlock(&lock);
    if (!found)
        free(fresh);
    return history;
}

// Whether any of the comma-separated globs matches a part of the name.
static bool matches(const char *globs, const char *name)
{
    while (*globs) {
        char pattern[PATH_MAX + 2];
        size_t length = strcspn(globs, ",");
        snprintf(pattern, sizeof pattern, "*%.*s*", (int)length, globs);
        if (length && fnmatch(pattern, name, 0) == 0)
            return true;
        globs += length + (globs[length] == ',');
    }
    return false;
}

static void learn_limits(struct known_kernel *kernel)
{
    int threads = 0;
    kernel->in_context = kernel->handle.module ? kernel->handle.function : NULL;
    if (!kernel->in_context)
        driver.cuKernelGetFunction(&kernel->in_context, (CUkernel)kernel->handle.function);
    if (kernel->in_context)
        driver.cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel->in_context);
    kernel->most_threads = threads > 0 ? (uint32_t)threads : BLOCK_THREADS_MAX;
}

bool known_to_be_refused(const struct known_kernel *kernel, const struct wire_shape *shape)
{
    int most_shared = INT_MAX;
    // The program may change this limit at any time.
    if (shape->dynamic_shared_size && kernel->in_context)
        driver.cuFuncGetAttribute(&most_shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel->in_context);
    return !kernel->context || !kernel->handle.name || !shape_threads(shape) ||
           (uint64_t)shape->block[0] * shape->block[1] * shape->block[2] > kernel->most_threads ||
           shape->block[2] > BLOCK_DEPTH_MAX || shape->grid[0] > INT_MAX || shape->grid[1] > UINT16_MAX ||
           shape->grid[2] > UINT16_MAX || shape->dynamic_shared_size > (uint32_t)most_shared;
}

// A library's kernel runs in its stream's context, which need not be the current one.
static struct known_kernel learn(CUfunction function, CUcontext context, const char *stand_in)
{
    struct known_kernel kernel = {.handle = code_find_kernel(function)};
    CUdevice device = 0;
    unsigned long long context_id = 0;
    bool pushed = context && driver.cuCtxPushCurrent(context) == CUDA_SUCCESS;
    driver.cuCtxGetDevice(&device);
    if (pushed) {
        if (kernel.handle.name) {
            code_learn_parameters(&kernel.handle);
            learn_limits(&kernel);
        }
        kernel.whole = context_whole(context);
        driver.cuCtxGetId(kernel.whole, &context_id);
        driver.cuCtxPopCurrent(&(CUcontext){NULL});
    }
    kernel.name = kernel.handle.name ? kernel.handle.name : stand_in;
    kernel.history = history_of(code_hash(kernel.name, strlen(kernel.name)));
    kernel.key = code_hash((uint64_t[]){kernel.history->name_hash, kernel.handle.module_id}, 2 * sizeof(uint64_t));
    kernel.context = pushed ? context : NULL;
    kernel.context_id = context_id;
    kernel.device = (uint32_t)device % WIRE_DEVICES;
    kernel.scout = pushed ? scouts_find(kernel.key, context_id) : 0;
    kernel.selected = (!*watch_options->kernels || !function || matches(watch_options->kernels, kernel.name)) &&
                      !matches(watch_options->skip, kernel.name);
    return kernel;
}

struct known_kernel known_kernel(CUfunction function, CUstream stream, const char *stand_in)
{
    CUcontext context = NULL;
    if (streams_are_capturing() || driver.cuStreamGetCtx(stream, &context) != CUDA_SUCCESS)
        context = NULL;
    uint64_t now = generation;
    __auto_type entry = &cache[((uintptr_t)function + (uintptr_t)context) / sizeof(void *) % CACHED_KERNELS];
    pthread_mutex_lock(&lock);
    struct known_kernel kernel = entry->kernel;
    bool cached = entry->generation == now && kernel.handle.function == function && kernel.context == context;
    pthread_mutex_unlock(&lock);
    if (cached)
        return kernel;
    kernel = learn(function, context, stand_in);
    pthread_mutex_lock(&lock);
    entry->generation = kernel.context && kernel.handle.name ? now : 0;
    entry->kernel = kernel;
    pthread_mutex_unlock(&lock);
    return kernel;
}
