// Takes the program's own calls to CUPTI, which it has to share with fpwatch.
#include "cupti/sharing.h"

#include <dlfcn.h>

// A library that was opened privately, as Python opens them, has its CUPTI out of RTLD_NEXT's sight.
static shared_function *find_real(const char *name, const void *caller)
{
    Dl_info info;
    void *real = dlsym(RTLD_NEXT, name);
    void *library = !real && dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library) {
        real = dlsym(library, name);
        dlclose(library);
    }
    return (shared_function *)real;
}

// Each has another name in C, where <cupti.h> gives it its true parameters.
#define X(name) \
    __attribute__((visibility("default"))) shared_function exported_##name __asm__(#name); \
    CUptiResult exported_##name(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth) \
    { \
        shared_function *real = find_real(#name, __builtin_return_address(0)); \
        if (!real || real == exported_##name) \
            return CUPTI_ERROR_NOT_INITIALIZED; \
        return sharing_call(SHARED_##name, real, (uintptr_t[]){first, second, third, fourth}); \
    }
SHARED_CALLS(X)
