// Takes the program's own calls to CUPTI, which it has to share with fpwatch.
#include "cupti/sharing.h"
#include "interpose/libraries.h"

// Each has another name in C, where <cupti.h> gives it its true parameters.
#define X(name) \
    __attribute__((visibility("default"))) shared_function exported_##name __asm__(#name); \
    CUptiResult exported_##name(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth) \
    { \
        shared_function *real = (shared_function *)library_hidden_function(#name, __builtin_return_address(0)); \
        if (!real || real == exported_##name) \
            return CUPTI_ERROR_NOT_INITIALIZED; \
        return sharing_call(SHARED_##name, real, (uintptr_t[]){first, second, third, fourth}); \
    }
SHARED_CALLS(X)
