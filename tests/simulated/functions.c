// What the driver knows of a kernel: its code, its parameters and its limits.
#include "kernel/image/cubin.h"
#include "kernel/ptx/unit.h"
#include "kernel/target/target.h"
#include "tests/simulated/callbacks.h"
#include "tests/simulated/device.h"
#include "tests/simulated/handles.h"
#include "tests/simulated/modules.h"

#include <stdlib.h>
#include <string.h>

// In a cubin, an attribute is a format, a kind and a 16-bit value. In one format, that is the size of what follows.
enum { FORMAT_SIZED = 4, ATTRIBUTE_MOST_THREADS = 0x05, ATTRIBUTE_REQUIRED_THREADS = 0x10, ATTRIBUTE_PARAMETER = 0x17 };
enum { PARAMETER_SIZE_SHIFT = 18, REGISTERS = 32, WARP_THREADS = 32 };

static void read_signature(struct function *function, struct lexer lexer, unsigned architecture)
{
    lexer_next(&lexer);
    bool more = lexer_accept(&lexer, "(") && !token_is(lexer.token, ")");
    uint32_t end = 0;
    for (struct declaration each; more && ptx_declaration(&lexer, &each); more = lexer_accept(&lexer, ",")) {
        uint32_t offset = target_parameter_offset(architecture, end, each.alignment);
        LIST_ADD(function->parameters, (struct parameter){offset, (uint32_t)each.size});
        end = offset + (uint32_t)each.size;
    }
    while (lexer.token.kind != TOKEN_END && !token_is(lexer.token, "{")) {
        struct token directive = lexer_next(&lexer);
        if (!token_is(directive, ".maxntid") && !token_is(directive, ".reqntid"))
            continue;
        function->most_threads = 1;
        for (uint64_t size; lexer_integer(&lexer, &size); lexer_accept(&lexer, ","))
            function->most_threads *= (uint32_t)size;
    }
}

static void read_attributes(struct function *function, const struct section *section)
{
    struct {
        uint8_t format, kind;
        uint16_t size;
    } header;
    uint32_t words[3];
    for (size_t at = 0; at + sizeof header <= section->size; at += header.format == FORMAT_SIZED ? header.size : 0) {
        memcpy(&header, section->bytes + at, sizeof header);
        at += sizeof header;
        if (header.format != FORMAT_SIZED || header.size != sizeof words || at + sizeof words > section->size)
            continue;
        memcpy(words, section->bytes + at, sizeof words);
        if (header.kind == ATTRIBUTE_MOST_THREADS || header.kind == ATTRIBUTE_REQUIRED_THREADS)
            function->most_threads = words[0] * words[1] * words[2];
        if (header.kind != ATTRIBUTE_PARAMETER)
            continue;
        uint16_t ordinal = (uint16_t)words[1];
        while (function->parameters.count <= ordinal)
            LIST_ADD(function->parameters, (struct parameter){0});
        function->parameters.items[ordinal] = (struct parameter){words[1] >> 16, words[2] >> PARAMETER_SIZE_SHIFT};
    }
}

static bool read_from_ptx(struct function *function)
{
    struct program *program = function->owner->program;
    const struct definition *definition = table_get(&program->exported, hash_text(function->name));
    if (!definition || !definition->is_kernel)
        return false;
    read_signature(function, definition->signature, definition->unit->architecture);
    function->kernel = program_kernel(program, function->name);
    function->static_shared_size = function->kernel->shared_size;
    return true;
}

static bool read_from_cubin(struct function *function)
{
    LIST_EACH(cubin, function->owner->program->cubins) {
        const struct cubin_function *found = cubin_function(*cubin, function->name);
        if (!found)
            continue;
        uint64_t shared_size = cubin_section(*cubin, found->shared)->header.sh_size;
        read_attributes(function, cubin_section(*cubin, found->attributes));
        function->static_shared_size = (uint32_t)(shared_size - MIN(shared_size, SHARED_BYTES_RESERVED));
        return true;
    }
    return false;
}

// PTX comes first, since it needs no disassembler.
static void choose_code(struct function *function)
{
    if (function->kernel && !kernel_obstacle(function->kernel) && !getenv("SIMULATED_MACHINE_CODE"))
        return;
    struct kernel *machine = program_machine_kernel(function->owner->program, function->name, NULL);
    bool is_better = !function->kernel || (machine && !kernel_obstacle(machine));
    kernel_free(is_better ? function->kernel : machine);
    if (is_better)
        function->kernel = machine;
}

bool function_prepare(struct function *function)
{
    function->most_threads = BLOCK_THREADS_MAX;
    if (!read_from_ptx(function) && !read_from_cubin(function))
        return false;
    choose_code(function);
    LIST_EACH(parameter, function->parameters)
        function->parameters_size = MAX(function->parameters_size, parameter->offset + parameter->size);
    function->most_dynamic_shared = SHARED_BYTES_DEFAULT - MIN(function->static_shared_size, SHARED_BYTES_DEFAULT);
    return true;
}

static CUresult get_parameter(const struct function *function, size_t index, size_t *offset, size_t *size)
{
    if (!function || index >= function->parameters.count)
        return function ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_HANDLE;
    *offset = function->parameters.items[index].offset;
    if (size)
        *size = function->parameters.items[index].size;
    return CUDA_SUCCESS;
}

static CUresult get_attribute(const struct function *function, CUfunction_attribute attribute, int *value)
{
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = (int)function->most_threads; break;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: *value = (int)function->static_shared_size; break;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: *value = (int)function->kernel->local_size; break;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: *value = REGISTERS; break;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: *value = (int)function->kernel->architecture; break;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: *value = (int)device_architecture(); break;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: *value = (int)function->most_dynamic_shared; break;
    default: *value = 0;
    }
    return (unsigned)attribute < CU_FUNC_ATTRIBUTE_MAX ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// The other attributes that can be set are hints.
static CUresult set_attribute(struct function *function, CUfunction_attribute attribute, int value)
{
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return CUDA_SUCCESS;
    if (value < 0 || (uint32_t)value + function->static_shared_size > SHARED_BYTES_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    function->most_dynamic_shared = (uint32_t)value;
    return CUDA_SUCCESS;
}

// Defines the calls that functions and kernels share. Each refuses the other's handle, which is how they are told
// apart.
#define QUERIES(prefix, type, kind, get_owner, owner_type, owner_handle) \
    CUresult prefix##GetParamInfo(type handle, size_t index, size_t *offset, size_t *size) \
    { \
        return get_parameter(handle_object(handle, kind), index, offset, size); \
    } \
    CUresult prefix##GetName(const char **name, type handle) \
    { \
        const struct function *function = handle_object(handle, kind); \
        if (function) \
            *name = function->name; \
        return function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE; \
    } \
    CUresult get_owner(owner_type *owner, type handle) \
    { \
        const struct function *function = handle_object(handle, kind); \
        if (function) \
            *owner = function->owner->owner_handle; \
        return function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE; \
    }
QUERIES(cuFunc, CUfunction, HANDLE_FUNCTION, cuFuncGetModule, CUmodule, as_module)
QUERIES(cuKernel, CUkernel, HANDLE_KERNEL, cuKernelGetLibrary, CUlibrary, as_library)

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    REPORTED(cuFuncGetAttribute, get_attribute(handle_object(function, HANDLE_FUNCTION), attribute, value), value,
             attribute, function);
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device)
{
    REPORTED(cuKernelGetAttribute, get_attribute(handle_object(kernel, HANDLE_KERNEL), attribute, value), value,
             attribute, kernel, device);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    REPORTED(cuFuncSetAttribute, set_attribute(handle_object(function, HANDLE_FUNCTION), attribute, value), function,
             attribute, value);
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device)
{
    REPORTED(cuKernelSetAttribute, set_attribute(handle_object(kernel, HANDLE_KERNEL), attribute, value), attribute,
             value, kernel, device);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction handle, int threads, size_t shared_size)
{
    const struct function *function = function_of(handle);
    if (!function || threads <= 0)
        return function ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_HANDLE;
    *blocks = (int)resident_blocks(function, (uint32_t)threads, shared_size);
    return CUDA_SUCCESS;
}

uint32_t resident_blocks(const struct function *function, uint32_t threads, size_t dynamic_shared_size)
{
    size_t by_threads = MULTIPROCESSOR_THREADS / WARP_THREADS / ((threads + WARP_THREADS - 1) / WARP_THREADS);
    size_t by_memory =
        MULTIPROCESSOR_SHARED_BYTES / (function->static_shared_size + dynamic_shared_size + SHARED_BYTES_RESERVED);
    return (uint32_t)MIN(MIN(by_threads, by_memory), MULTIPROCESSOR_BLOCKS);
}

// Only a hint.
CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache preference)
{
    (void)preference;
    return function_of(function) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}
