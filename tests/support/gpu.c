#include "tests/support/gpu.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static void *driver, *context;

static void *entry(const char *name)
{
    void *function = driver ? dlsym(driver, name) : NULL;
    if (!function) {
        fprintf(stderr, "this test needs a GPU: the NVIDIA driver's %s was not found\n", name);
        exit(2);
    }
    return function;
}

static void require(int status, const char *name)
{
    if (status) {
        fprintf(stderr, "%s failed with error %d\n", name, status);
        exit(2);
    }
}

#define CALL(name, parameters, ...) require((__extension__(int(*) parameters) entry(#name))(__VA_ARGS__), #name)

const char *gpu_open(void)
{
    static char name[128];
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    CALL(cuInit, (unsigned), 0);
    CALL(cuDevicePrimaryCtxRetain, (void **, int), &context, 0);
    CALL(cuCtxSetCurrent, (void *), context);
    CALL(cuDeviceGetName, (char *, int, int), name, sizeof name, 0);
    return name;
}

unsigned gpu_architecture(void)
{
    enum { MAJOR = 75, MINOR }; // of CUdevice_attribute
    int major = 0, minor = 0;
    CALL(cuDeviceGetAttribute, (int *, int, int), &major, MAJOR, 0);
    CALL(cuDeviceGetAttribute, (int *, int, int), &minor, MINOR, 0);
    return (unsigned)(10 * major + minor);
}

void *gpu_load(const void *image)
{
    void *module;
    CALL(cuCtxSetCurrent, (void *), context);
    CALL(cuModuleLoadData, (void **, const void *), &module, image);
    return module;
}

void gpu_run(const struct gpu_launch *launch)
{
    void *function;
    uint64_t input;
    CALL(cuCtxSetCurrent, (void *), context);
    CALL(cuModuleGetFunction, (void **, void *, const char *), &function, launch->module, launch->kernel);
    CALL(cuMemAlloc_v2, (uint64_t *, size_t), &input, launch->input_size + launch->output_size);
    uint64_t output = input + launch->input_size, both[] = {input, output};
    void *arguments[] = {both, launch->orders ? launch->orders : &output};
    CALL(cuMemcpyHtoD_v2, (uint64_t, const void *, size_t), input, launch->input, launch->input_size);
    CALL(cuMemsetD8_v2, (uint64_t, unsigned char, size_t), output, 0, launch->output_size);
    CALL(cuLaunchKernel,
         (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **),
         function, launch->blocks, 1, 1, launch->threads, 1, 1, launch->shared_size, NULL, arguments, NULL);
    CALL(cuMemcpyDtoH_v2, (void *, uint64_t, size_t), launch->output, launch->in_place ? input : output,
         launch->output_size);
    CALL(cuMemFree_v2, (uint64_t), input);
}

void gpu_encode_map(const struct map_request *request, uint32_t words[MAP_WORDS])
{
    typedef const void *array;
    if (request->im2col)
        CALL(cuTensorMapEncodeIm2col,
             (void *, unsigned, unsigned, uint64_t, array, array, array, array, unsigned, unsigned, array, unsigned,
              unsigned, unsigned, unsigned),
             words, request->type, request->rank, request->address, request->sizes, request->strides, request->lower,
             request->upper, request->box[0], request->box[1], request->steps, 0, request->swizzle, request->promotion,
             request->fills_nan);
    else
        CALL(cuTensorMapEncodeTiled,
             (void *, unsigned, unsigned, uint64_t, array, array, array, array, unsigned, unsigned, unsigned, unsigned),
             words, request->type, request->rank, request->address, request->sizes, request->strides, request->box,
             request->steps, 0, request->swizzle, request->promotion, request->fills_nan);
}
