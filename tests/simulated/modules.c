// The driver's calls that load code and find things in it.
#include "tests/simulated/modules.h"
#include "tests/simulated/callbacks.h"
#include "tests/simulated/clock.h"
#include "tests/simulated/conditions.h"
#include "tests/simulated/device.h"
#include "tests/simulated/handles.h"
#include "tests/simulated/memory.h"
#include "tests/simulated/streams.h"

#include <elf.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const uint32_t FATBIN_MAGIC = 0xba55ed50, WRAPPER_MAGIC = 0x466243b1;
enum { WRAPPER_OF_LINKED_OBJECTS = 2, COMPILER_MICROSECONDS = 40000 };

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct fatbin_wrapper {
    uint32_t magic, version;
    const void *fatbin;
    const void *const *objects; // ends with NULL
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct function *function_of(CUfunction handle)
{
    return handle_object(handle, HANDLE_FUNCTION) ?: handle_object(handle, HANDLE_KERNEL);
}

// Text may be shorter than a magic number.
static bool has_magic(const void *image, const void *magic)
{
    return strncmp(image, magic, sizeof(uint32_t)) == 0;
}

// A cubin ends with its tables of sections and segments.
static size_t size_of_image(const void *image)
{
    struct fatbin_header fatbin;
    Elf64_Ehdr elf;
    if (has_magic(image, &FATBIN_MAGIC)) {
        memcpy(&fatbin, image, sizeof fatbin);
        return fatbin.header_size + fatbin.size;
    }
    if (!has_magic(image, ELFMAG))
        return strlen(image);
    memcpy(&elf, image, sizeof elf);
    return MAX(elf.e_shoff + (size_t)elf.e_shnum * elf.e_shentsize,
               elf.e_phoff + (size_t)elf.e_phnum * elf.e_phentsize);
}

CUresult find_code(struct arena *arena, const void *image, code_list *found)
{
    if (!image)
        return CUDA_ERROR_INVALID_VALUE;
    if (!has_magic(image, &WRAPPER_MAGIC)) {
        size_t size = size_of_image(image);
        return image_find_code(arena, arena_copy(arena, image, size), size, device_architecture(), found)
                   ? CUDA_ERROR_INVALID_IMAGE
                   : CUDA_SUCCESS;
    }
    const struct fatbin_wrapper *wrapper = image;
    CUresult result = find_code(arena, wrapper->fatbin, found);
    if (wrapper->version == WRAPPER_OF_LINKED_OBJECTS)
        for (const void *const *object = wrapper->objects; !result && object && *object; object++)
            result = find_code(arena, *object, found);
    return result;
}

// A cubin that was built for debuggers keeps the PTX that its assembler saw, which is closer to what a GPU would run.
static void prefer_assembled_ptx(struct loaded *loaded)
{
    code_list assembled = {0};
    size_t cubins = 0;
    LIST_EACH(code, loaded->code)
        if (code->kind == CODE_SASS) {
            image_find_code(&loaded->arena, code->bytes, code->size, device_architecture(), &assembled);
            cubins++;
        }
    bool has_ptx = assembled.count > cubins;
    free(has_ptx ? loaded->code.items : assembled.items);
    if (has_ptx)
        loaded->code = assembled;
}

const void *read_image_file(struct arena *arena, const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    size_t size = fstat(fileno(file), &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = arena_allocate(arena, size + 1, 1);
    bool whole = fread(bytes, 1, size, file) == size;
    fclose(file);
    return whole ? bytes : NULL;
}

static void discard(struct loaded *loaded)
{
    TABLE_EACH(entry, loaded->functions) {
        struct function *function = entry->value;
        handle_destroy(function->as_function);
        handle_destroy(function->as_kernel);
        kernel_free(function->kernel);
        free(function->parameters.items);
    }
    LIST_EACH(variable, loaded->variables)
        memory_free(variable->address);
    handle_destroy(loaded->as_module);
    handle_destroy(loaded->as_library);
    table_release(&loaded->functions);
    free(loaded->variables.items);
    free(loaded->code.items);
    snapshot_free(loaded->addresses);
    program_close(loaded->program);
    arena_release(&loaded->arena);
    free(loaded);
}

// The file is both the cache and a log of its use.
static void imitate_compiler(const char *ptx, const char *as)
{
    const char *path = getenv("SIMULATED_COMPILER_CACHE");
    if (!path || has_magic(ptx, ELFMAG) || has_magic(ptx, &FATBIN_MAGIC) || has_magic(ptx, &WRAPPER_MAGIC))
        return;
    struct arena arena = {0};
    const char *cache = read_image_file(&arena, path), *key = arena_format(&arena, "%016" PRIx64, hash_text(ptx));
    bool found = cache && strstr(cache, key);
    if (!found)
        usleep(COMPILER_MICROSECONDS);
    FILE *log = fopen(path, "ae");
    if (log) {
        fprintf(log, "%s %s %s\n", found ? "found" : "compiled", as, key);
        fclose(log);
    }
    arena_release(&arena);
}

// Gives whichever handle is asked for. A library needs no context.
static CUresult load(CUmodule *module, CUlibrary *library, const void *image)
{
    struct loaded *loaded = allocate(1, sizeof *loaded);
    CUresult result = (module ? context_problem() : CUDA_SUCCESS) ?: find_code(&loaded->arena, image, &loaded->code);
    if (!result)
        imitate_compiler(image, module ? "module" : "library");
    prefer_assembled_ptx(loaded);
    LIST_EACH(code, loaded->code) {
        clock_redirect(&loaded->arena, code);
        conditions_define(&loaded->arena, code);
    }
    loaded->program = program_open(loaded->code.items, loaded->code.count);
    loaded->addresses = snapshot_create();
    if (!result)
        result = !loaded->code.count                ? CUDA_ERROR_NO_BINARY_FOR_GPU
                 : program_problem(loaded->program) ? CUDA_ERROR_INVALID_PTX
                 : variables_create(loaded)         ? CUDA_SUCCESS
                                                    : CUDA_ERROR_OUT_OF_MEMORY;
    if (result) {
        discard(loaded);
        return result;
    }
    loaded->as_module = handle_create(HANDLE_MODULE, loaded);
    if (module)
        *module = loaded->as_module;
    if (library)
        *library = loaded->as_library = handle_create(HANDLE_LIBRARY, loaded);
    return CUDA_SUCCESS;
}

static CUresult load_file(CUmodule *module, CUlibrary *library, const char *path)
{
    struct arena arena = {0};
    const void *image = read_image_file(&arena, path);
    CUresult result = image ? load(module, library, image) : CUDA_ERROR_FILE_NOT_FOUND;
    arena_release(&arena);
    return result;
}

static CUresult unload(struct loaded *loaded)
{
    if (!loaded)
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult result = streams_synchronize();
    discard(loaded);
    return result;
}

static struct function *function_named(struct loaded *loaded, const char *name)
{
    struct function *function = table_get(&loaded->functions, hash_text(name));
    if (function)
        return function;
    function = arena_allocate(&loaded->arena, 1, sizeof *function);
    function->name = arena_text(&loaded->arena, name);
    function->owner = loaded;
    if (!function_prepare(function))
        return NULL;
    function->as_function = handle_create(HANDLE_FUNCTION, function);
    function->as_kernel = handle_create(HANDLE_KERNEL, function);
    return *table_at(&loaded->functions, hash_text(name)) = function;
}

static CUresult get_function(CUfunction *as_function, CUkernel *as_kernel, struct loaded *loaded, const char *name)
{
    if (!loaded)
        return CUDA_ERROR_INVALID_HANDLE;
    pthread_mutex_lock(&lock);
    const struct function *function = function_named(loaded, name);
    pthread_mutex_unlock(&lock);
    if (function && as_function)
        *as_function = function->as_function;
    if (function && as_kernel)
        *as_kernel = function->as_kernel;
    return function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static CUresult get_variable(CUdeviceptr *address, size_t *size, const struct loaded *loaded, const char *name)
{
    const struct variable *variable = loaded ? variable_named(loaded, name) : NULL;
    if (variable && address)
        *address = variable->address;
    if (variable && size)
        *size = variable->size;
    return variable ? CUDA_SUCCESS : loaded ? CUDA_ERROR_NOT_FOUND : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    REPORTED(cuModuleLoad, load_file(module, NULL, path), module, path);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    REPORTED(cuModuleLoadData, load(module, NULL, image), module, image);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values)
{
    REPORTED(cuModuleLoadDataEx, load(module, NULL, image), module, image, count, options, values);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    REPORTED(cuModuleLoadFatBinary, load(module, NULL, image), module, image);
}

CUresult cuModuleUnload(CUmodule module)
{
    REPORTED(cuModuleUnload, unload(handle_object(module, HANDLE_MODULE)), module);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    REPORTED(cuModuleGetFunction, get_function(function, NULL, handle_object(module, HANDLE_MODULE), name), function,
             module, name);
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    REPORTED(cuModuleGetGlobal, get_variable(address, size, handle_object(module, HANDLE_MODULE), name), address, size,
             module, name);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *compiler_options,
                           void **compiler_values, unsigned compiler_count, CUlibraryOption *options, void **values,
                           unsigned count)
{
    REPORTED(cuLibraryLoadData, load(NULL, library, image), library, image, compiler_options, compiler_values,
             compiler_count, options, values, count);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *compiler_options,
                               void **compiler_values, unsigned compiler_count, CUlibraryOption *options, void **values,
                               unsigned count)
{
    REPORTED(cuLibraryLoadFromFile, load_file(NULL, library, path), library, path, compiler_options, compiler_values,
             compiler_count, options, values, count);
}

CUresult cuLibraryUnload(CUlibrary library)
{
    REPORTED(cuLibraryUnload, unload(handle_object(library, HANDLE_LIBRARY)), library);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    REPORTED(cuLibraryGetKernel, get_function(NULL, kernel, handle_object(library, HANDLE_LIBRARY), name), kernel,
             library, name);
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name)
{
    REPORTED(cuLibraryGetGlobal, get_variable(address, size, handle_object(library, HANDLE_LIBRARY), name), address,
             size, library, name);
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    const struct loaded *loaded = handle_object(library, HANDLE_LIBRARY);
    REPORTED(cuLibraryGetModule, loaded ? (*module = loaded->as_module, CUDA_SUCCESS) : CUDA_ERROR_INVALID_HANDLE,
             module, library);
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    const struct function *found = handle_object(kernel, HANDLE_KERNEL);
    REPORTED(cuKernelGetFunction, found ? (*function = found->as_function, CUDA_SUCCESS) : CUDA_ERROR_INVALID_HANDLE,
             function, kernel);
}
