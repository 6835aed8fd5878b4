#include "cupti/refusals.h"
#include "cupti/sharing.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// A loop may be refused without end.
enum { REFUSALS_TOLD = 16 };

static _Thread_local unsigned unasked;
static _Thread_local bool went_on;

static void tell(enum refusal_news news)
{
    struct wire_refusal message = {news, (uint32_t)syscall(SYS_gettid), .reason = ""};
    link_send(MESSAGE_REFUSAL, &(struct iovec){&message, sizeof message}, 1);
}

// Seeing one of the waits or copies also shows that this runtime's calls are reported at all.
static void on_runtime_call(CUpti_CallbackId id)
{
    bool asks = id == CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020 ||
                id == CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020;
    int saved_errno = errno;
    if (unasked && (asks || !went_on))
        tell(asks ? REFUSAL_ASKED : REFUSAL_PASSED);
    went_on = true;
    unasked = asks ? 0 : unasked;
    errno = saved_errno;
}

// Only from the first refusal on, so that other programs pay nothing.
static bool follow_runtime(void)
{
    static const CUpti_CallbackId ids[] = {CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020,
                                           CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020,
                                           CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020,
                                           CUPTI_RUNTIME_TRACE_CBID_cudaEventSynchronize_v3020,
                                           CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020,
                                           CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_ptsz_v7000,
                                           CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_v3020,
                                           CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_ptds_v7000,
                                           CUPTI_RUNTIME_TRACE_CBID_cudaFree_v3020};
    bool follows = true;
    for (size_t i = 0; i < sizeof ids / sizeof *ids; i++)
        follows = follows && sharing_follow_runtime(ids[i], on_runtime_call);
    return follows;
}

static void give_reason(struct wire_refusal *message, const struct call *call, const struct known_kernel *kernel,
                        const struct wire_shape *shape)
{
    unsigned long long threads = (unsigned long long)shape->block[0] * shape->block[1] * shape->block[2];
    int most_shared = INT_MAX;
    const char *text = NULL;
    if (kernel->in_context)
        driver.cuFuncGetAttribute(&most_shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel->in_context);
    driver.cuGetErrorString(call->result, &text);
    if (threads > kernel->most_threads)
        snprintf(message->reason, sizeof message->reason, "a block has %llu threads, and this kernel may have %llu",
                 threads, (unsigned long long)kernel->most_threads);
    else if (shape->dynamic_shared_size > (uint32_t)most_shared)
        snprintf(message->reason, sizeof message->reason,
                 "it wants %u bytes of shared memory, and may have %d until cudaFuncSetAttribute() grants more",
                 shape->dynamic_shared_size, most_shared);
    else
        snprintf(message->reason, sizeof message->reason, "a grid of %u x %u x %u blocks of %u x %u x %u got \"%s\"",
                 shape->grid[0], shape->grid[1], shape->grid[2], shape->block[0], shape->block[1], shape->block[2],
                 text ? text : "an error");
}

// Other errors stay with the context, so every later call returns them.
void refusals_note(const struct call *call, const struct known_kernel *kernel, const struct wire_shape *shape)
{
    bool passes = call->result == CUDA_ERROR_INVALID_VALUE || call->result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    if (!passes || !shape_threads(shape) || unasked == REFUSALS_TOLD || !follow_runtime())
        return;
    struct wire_refusal message = {REFUSAL_MADE, (uint32_t)syscall(SYS_gettid), .reason = ""};
    give_reason(&message, call, kernel, shape);
    call_describe(call, &message.call);
    struct iovec parts[] = {{&message, sizeof message}, {(char *)kernel->name, strnlen(kernel->name, WIRE_NAME_MAX)}};
    unasked += link_send(MESSAGE_REFUSAL, parts, sizeof parts / sizeof *parts);
    went_on = false;
}
