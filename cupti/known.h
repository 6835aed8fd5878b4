// What has been learned about a function handle, so that launching it again asks the driver almost nothing.
#pragma once
#include "cupti/code.h"
#include "cupti/patience.h"

// All the kernels of one name.
struct kernel_history {
    uint64_t name_hash;
    _Atomic uint64_t launches;
    _Atomic uint64_t infinite_sightings; // by late scans
    atomic_bool watched;
    atomic_bool exchanges; // the engine has found that it talks to other ranks
    struct queued_work work;
};

struct known_kernel {
    struct kernel_handle handle;
    const char *name;
    struct kernel_history *history;
    uint64_t key;          // of its name and module
    CUcontext context;     // NULL when the driver cannot be asked now
    CUcontext whole;       // see context_whole()
    uint64_t context_id;   // of that
    CUfunction in_context; // what the driver launches there; NULL when it does not say
    uint32_t device, scout, most_threads;
    bool selected; // by the options kernels and skip
};

// `stand_in` names a launch that has no function.
struct known_kernel known_kernel(CUfunction function, CUstream stream, const char *stand_in);
// Whether the driver is going to refuse the launch, which a scout must then not make either.
bool known_to_be_refused(const struct known_kernel *kernel, const struct wire_shape *shape);
// Handles and contexts may be reused after an unload or a reset, and scouts come later.
void known_forget_all(void);
// Changes with each such call, and is never 0.
uint64_t known_generation(void);

// A launch's shape, with the members that its kernel decides filled in.
static inline struct wire_shape known_shape(const struct known_kernel *kernel, struct wire_shape shape)
{
    shape.device = kernel->device;
    shape.context = kernel->context_id;
    shape.name_hash = kernel->history->name_hash;
    shape.module = kernel->handle.module_id;
    return shape;
}
