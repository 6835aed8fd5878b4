#include "cupti/code.h"
#include "cupti/budget.h"
#include "cupti/calls.h"
#include "cupti/scouts.h"
#include "interpose/host.h"

#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const uint32_t FATBIN_MAGIC = 0xba55ed50, WRAPPER_MAGIC = 0x466243b1;
enum { WRAPPER_OF_LINKED_OBJECTS = 2, FATBIN_SIZE_OFFSET = 8, FATBIN_HEADER_SIZE = 16, LINKS_KEPT = 64 };

// The toolkit's fatbinary_section.h.
struct fatbin_wrapper {
    uint32_t magic, version;
    const void *fatbin;
    const void *const *objects; // ends with NULL
};

struct piece {
    struct piece *next;
    const void *bytes;
    size_t size;
    char copy[];
};

// A module, a library or a link in progress.
struct record {
    const void *handle;
    CUlibrary library; // for a module that is only a library's instance in one context
    uint64_t id;
    struct piece *pieces; // the first is what the driver loaded; they are dropped once the engine has them
    bool sent;
    uint32_t asked_for; // the architecture for which the next is known, or 0
    bool sets_no_conditions;
};

// A link's output has no PTX, so its inputs are remembered until that output is loaded.
static struct finished_link {
    uint64_t hash;
    struct piece *inputs;
} finished_links[LINKS_KEPT];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *records;
static uint64_t record_count, link_count;

uint64_t code_hash(const void *bytes, size_t size)
{
    const uint64_t fnv_basis = 0xcbf29ce484222325, fnv_prime = 0x100000001b3;
    uint64_t hash = fnv_basis;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * fnv_prime;
    return hash;
}

// Without memory the piece is left out, and its kernels are unchecked for want of code.
static void append(struct piece **list, const void *bytes, size_t size, bool copied)
{
    struct piece *piece = malloc(sizeof *piece + (copied ? size : 0));
    if (!piece)
        return;
    *piece = (struct piece){NULL, bytes, size};
    if (copied)
        piece->bytes = memcpy(piece->copy, bytes, size);
    while (*list)
        list = &(*list)->next;
    *list = piece;
}

static void append_file(struct piece **list, const char *path)
{
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return;
    char *bytes = fstat(file, &status) == 0 && S_ISREG(status.st_mode) ? malloc((size_t)status.st_size) : NULL;
    if (bytes && read(file, bytes, (size_t)status.st_size) == status.st_size)
        append(list, bytes, (size_t)status.st_size, true);
    free(bytes);
    close(file);
}

static void drop(struct piece **list)
{
    while (*list) {
        struct piece *next = (*list)->next;
        free(*list);
        *list = next;
    }
}

static bool starts_with(const void *image, const void *magic)
{
    return strncmp(image, magic, sizeof(uint32_t)) == 0;
}

// The driver takes images without their sizes. It has accepted this one, so the headers can be believed.
static size_t image_size(const char *image)
{
    if (starts_with(image, &FATBIN_MAGIC)) {
        uint64_t size;
        memcpy(&size, image + FATBIN_SIZE_OFFSET, sizeof size);
        return FATBIN_HEADER_SIZE + size;
    }
    if (!starts_with(image, ELFMAG))
        return strlen(image);
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    size_t size = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    size_t segments_end = header.e_phoff + (size_t)header.e_phnum * header.e_phentsize;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section;
        memcpy(&section, image + header.e_shoff + i * header.e_shentsize, sizeof section);
        if (section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC && section.sh_offset + section.sh_size > size)
            size = section.sh_offset + section.sh_size;
    }
    return size > segments_end ? size : segments_end;
}

static void append_image(struct piece **list, const void *image)
{
    if (!starts_with(image, &WRAPPER_MAGIC)) {
        append(list, image, image_size(image), true);
        return;
    }
    // A wrapper is in the program's own constant data, which outlives the module. Most are never launched from.
    const struct fatbin_wrapper *wrapper = image;
    append(list, wrapper->fatbin, image_size(wrapper->fatbin), false);
    if (wrapper->version == WRAPPER_OF_LINKED_OBJECTS)
        for (const void *const *object = wrapper->objects; object && *object; object++)
            append(list, *object, image_size(*object), false);
}

static int compare_records(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t)((const struct record *)first)->handle;
    uintptr_t b = (uintptr_t)((const struct record *)second)->handle;
    return (a > b) - (a < b);
}

static struct record *find(const void *handle)
{
    struct record **found = tfind(&(struct record){.handle = handle}, &records, compare_records);
    return found ? *found : NULL;
}

static void forget(const void *handle)
{
    struct record *record = find(handle);
    if (!record)
        return;
    known_forget_all();
    if (record->sent) {
        scouts_retire(record->id);
        link_send(MESSAGE_UNLOAD, &(struct iovec){&record->id, sizeof record->id}, 1);
    }
    tdelete(record, &records, compare_records);
    drop(&record->pieces);
    free(record);
}

// The driver reuses the handles of a destroyed context, with no unload between.
static void remember(const void *handle, CUlibrary library, struct piece *pieces)
{
    pthread_mutex_lock(&lock);
    struct record *record = find(handle);
    // Libraries ask for the same function before every launch.
    if (library && record && record->library == library) {
        pthread_mutex_unlock(&lock);
        return;
    }
    forget(handle);
    record = malloc(sizeof *record);
    if (record)
        *record = (struct record){handle, library, ++record_count, .pieces = pieces};
    if (!record || !tsearch(record, &records, compare_records)) {
        drop(&pieces);
        free(record);
    }
    pthread_mutex_unlock(&lock);
}

static void remember_module(const void *handle, struct piece *pieces)
{
    pthread_mutex_lock(&lock);
    if (pieces && link_count && starts_with(pieces->bytes, ELFMAG)) {
        uint64_t hash = code_hash(pieces->bytes, image_size(pieces->bytes));
        const struct finished_link *link = finished_links;
        while (link < finished_links + LINKS_KEPT && link->hash != hash)
            link++;
        if (link < finished_links + LINKS_KEPT)
            for (const struct piece *input = link->inputs; input; input = input->next)
                append(&pieces, input->bytes, input->size, true);
    }
    pthread_mutex_unlock(&lock);
    remember(handle, NULL, pieces);
}

// Every load call starts with these two parameters: where its handle goes, and its image or path.
struct load_parameters {
    void *const *handle;
    const void *source;
};

static void loaded_image(struct call *call)
{
    const struct load_parameters *load = call->parameters;
    struct piece *pieces = NULL;
    if (!call->succeeded)
        return;
    uint64_t start = nanoseconds();
    append_image(&pieces, load->source);
    remember_module(*load->handle, pieces);
    budget_charge(nanoseconds() - start);
}

static void loaded_file(struct call *call)
{
    const struct load_parameters *load = call->parameters;
    struct piece *pieces = NULL;
    if (!call->succeeded)
        return;
    append_file(&pieces, load->source);
    remember_module(*load->handle, pieces);
}

static void unloading(struct call *call)
{
    pthread_mutex_lock(&lock);
    forget(*(void *const *)call->parameters);
    pthread_mutex_unlock(&lock);
}

static void got_library_module(struct call *call)
{
    const cuLibraryGetModule_params *get = call->parameters;
    if (call->succeeded)
        remember(*get->pMod, get->library, NULL);
}

static void got_kernel_function(struct call *call)
{
    const cuKernelGetFunction_params *get = call->parameters;
    CUmodule module;
    CUlibrary library;
    if (call->succeeded && driver.cuFuncGetModule(&module, *get->pFunc) == CUDA_SUCCESS &&
        driver.cuKernelGetLibrary(&library, get->kernel) == CUDA_SUCCESS)
        remember(module, library, NULL);
}

static void link_created(struct call *call)
{
    if (call->succeeded)
        remember(*((const cuLinkCreate_v2_params *)call->parameters)->stateOut, NULL, NULL);
}

// Archives, such as the device runtime, and NVVM bitcode hold no PTX that replay could use.
static struct record *link_taking(const struct call *call, CUlinkState state, CUjitInputType type)
{
    return call->succeeded && type < CU_JIT_INPUT_LIBRARY ? find(state) : NULL;
}

static void link_got_data(struct call *call)
{
    const cuLinkAddData_v2_params *add = call->parameters;
    pthread_mutex_lock(&lock);
    struct record *link = link_taking(call, add->state, add->type);
    if (link && add->type == CU_JIT_INPUT_FATBINARY)
        append_image(&link->pieces, add->data);
    else if (link)
        append(&link->pieces, add->data, add->size, true);
    pthread_mutex_unlock(&lock);
}

static void link_got_file(struct call *call)
{
    const cuLinkAddFile_v2_params *add = call->parameters;
    pthread_mutex_lock(&lock);
    struct record *link = link_taking(call, add->state, add->type);
    if (link)
        append_file(&link->pieces, add->path);
    pthread_mutex_unlock(&lock);
}

static void link_completed(struct call *call)
{
    const cuLinkComplete_params *complete = call->parameters;
    pthread_mutex_lock(&lock);
    struct record *link = call->succeeded && complete->cubinOut ? find(complete->state) : NULL;
    if (link) {
        struct finished_link *finished = &finished_links[link_count++ % LINKS_KEPT];
        drop(&finished->inputs);
        *finished =
            (struct finished_link){code_hash(*complete->cubinOut, image_size(*complete->cubinOut)), link->pieces};
        link->pieces = NULL;
    }
    pthread_mutex_unlock(&lock);
}

const struct handler code_handlers[] = {
    {"cuModuleLoad", CALL_USES_GPU, NULL, loaded_file, 0},
    {"cuModuleLoadData", CALL_USES_GPU, NULL, loaded_image, 0},
    {"cuModuleLoadDataEx", CALL_USES_GPU, NULL, loaded_image, 0},
    {"cuModuleLoadFatBinary", CALL_USES_GPU, NULL, loaded_image, 0},
    {"cuModuleUnload", CALL_USES_GPU | CALL_PRINTS, unloading, NULL, 0},
    {"cuLibraryLoadData", CALL_USES_GPU, NULL, loaded_image, 0},
    {"cuLibraryLoadFromFile", CALL_USES_GPU, NULL, loaded_file, 0},
    {"cuLibraryUnload", CALL_USES_GPU, unloading, NULL, 0},
    {"cuLibraryGetModule", CALL_USES_GPU, NULL, got_library_module, 0},
    {"cuKernelGetFunction", CALL_USES_GPU, NULL, got_kernel_function, 0},
    {"cuLinkCreate", 0, NULL, link_created, 0},
    {"cuLinkCreate_v2", 0, NULL, link_created, 0},
    {"cuLinkAddData", 0, NULL, link_got_data, 0},
    {"cuLinkAddData_v2", 0, NULL, link_got_data, 0},
    {"cuLinkAddFile", 0, NULL, link_got_file, 0},
    {"cuLinkAddFile_v2", 0, NULL, link_got_file, 0},
    {"cuLinkComplete", 0, NULL, link_completed, 0},
    {"cuLinkDestroy", 0, unloading, NULL, 0},
    {0},
};

static struct record *record_of(const struct kernel_handle *kernel)
{
    struct record *record = find(kernel->module ? (void *)kernel->module : (void *)kernel->library);
    return record && record->library ? find(record->library) : record;
}

// Its length is 0 past the last one. False when the driver does not say.
static bool ask_for_parameter(const struct kernel_handle *kernel, size_t index, struct parameter *parameter)
{
    size_t offset = 0, length = 0;
    CUresult result = kernel->module ? driver.cuFuncGetParamInfo(kernel->function, index, &offset, &length)
                                     : driver.cuKernelGetParamInfo((CUkernel)kernel->function, index, &offset, &length);
    *parameter =
        result == CUDA_SUCCESS ? (struct parameter){(uint16_t)offset, (uint16_t)length} : (struct parameter){0};
    return result == CUDA_SUCCESS ? length && offset + length <= UINT16_MAX : result == CUDA_ERROR_INVALID_VALUE;
}

void code_learn_parameters(struct kernel_handle *kernel)
{
    unsigned *known = &kernel->known_parameters;
    while (*known < KNOWN_PARAMETERS && (!*known || kernel->parameters[*known - 1].length) &&
           ask_for_parameter(kernel, *known, &kernel->parameters[*known]))
        ++*known;
}

struct kernel_handle code_find_kernel(CUfunction function)
{
    struct kernel_handle kernel = {.function = function};
    if (function && driver.cuKernelGetLibrary(&kernel.library, (CUkernel)function) == CUDA_SUCCESS)
        driver.cuKernelGetName(&kernel.name, (CUkernel)function);
    else if (function && driver.cuFuncGetModule(&kernel.module, function) == CUDA_SUCCESS)
        driver.cuFuncGetName(&kernel.name, function);
    pthread_mutex_lock(&lock);
    const struct record *record = record_of(&kernel);
    kernel.module_id = record ? record->id : 0;
    pthread_mutex_unlock(&lock);
    return kernel;
}

void code_send(const struct kernel_handle *kernel)
{
    pthread_mutex_lock(&lock);
    struct record *record = record_of(kernel);
    if (record) {
        for (const struct piece *piece = record->pieces; piece; piece = piece->next)
            link_send(MESSAGE_IMAGE,
                      (struct iovec[]){{&record->id, sizeof record->id}, {(void *)piece->bytes, piece->size}}, 2);
        drop(&record->pieces);
        record->sent = true;
    }
    pthread_mutex_unlock(&lock);
}

bool code_may_set_conditions(const struct kernel_handle *kernel, uint32_t architecture)
{
    code_send(kernel);
    pthread_mutex_lock(&lock);
    struct record *record = record_of(kernel);
    if (record && record->asked_for != architecture) {
        struct wire_module module = {record->id, architecture};
        record->sets_no_conditions = link_ask(MESSAGE_SETTERS, (struct iovec){&module, sizeof module});
        record->asked_for = architecture;
    }
    bool may = !record || !record->sets_no_conditions;
    pthread_mutex_unlock(&lock);
    return may;
}

static bool copy_packed(void **extra, uint8_t *packed, size_t room, uint32_t *size)
{
    const void *buffer = NULL;
    const size_t *buffer_size = NULL;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            buffer_size = extra[1];
    }
    if (!buffer || !buffer_size || *buffer_size > room)
        return false;
    memcpy(packed, buffer, *buffer_size);
    *size = (uint32_t)*buffer_size;
    return true;
}

bool code_pack_parameters(const struct kernel_handle *kernel, void **arguments, void **extra, uint8_t *packed,
                          size_t room, uint32_t *size)
{
    *size = 0;
    if (extra && *extra != CU_LAUNCH_PARAM_END)
        return copy_packed(extra, packed, room, size);
    for (size_t i = 0;; i++) {
        struct parameter parameter;
        if (i < kernel->known_parameters)
            parameter = kernel->parameters[i];
        else if (!ask_for_parameter(kernel, i, &parameter))
            return false;
        uint32_t end = (uint32_t)parameter.offset + parameter.length;
        if (!parameter.length)
            return true;
        if (!arguments || !arguments[i] || parameter.offset < *size || end > room)
            return false;
        memset(packed + *size, 0, parameter.offset - *size);
        memcpy(packed + parameter.offset, arguments[i], parameter.length);
        *size = end;
    }
}

struct allocation code_find_variable(const struct kernel_handle *kernel, const char *name)
{
    CUdeviceptr address;
    size_t size;
    bool found = kernel->module ? driver.cuModuleGetGlobal(&address, &size, kernel->module, name) == CUDA_SUCCESS
                                : driver.cuLibraryGetManaged(&address, &size, kernel->library, name) == CUDA_SUCCESS ||
                                      driver.cuLibraryGetGlobal(&address, &size, kernel->library, name) == CUDA_SUCCESS;
    return found ? (struct allocation){address, size, false} : (struct allocation){0};
}
