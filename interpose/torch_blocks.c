// The blocks that PyTorch's caching allocator has handed out. It tells its profiler of each, whether or not that is on,
// by a call from one of its libraries to another, which a preloaded library is given first.
#include "interpose/byte_runs.h"
#include "interpose/host.h"
#include "interpose/libraries.h"

#include <errno.h>

// c10::reportMemoryUsageToProfiler(). The size is negative for a block that is freed.
#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

// c10::Device.
struct torch_device {
    int8_t type, index;
};

enum { DEVICE_CUDA = 1 };

typedef void usage_report(void *block, int64_t size, size_t allocated, size_t reserved, struct torch_device device);

static struct byte_runs blocks = BYTE_RUNS_START;

__attribute__((visibility("default"))) usage_report take_usage_report __asm__(REPORT_USAGE);
void take_usage_report(void *block, int64_t size, size_t allocated, size_t reserved, struct torch_device device)
{
    static _Atomic(usage_report *) real;
    int saved_errno = errno;
    uint64_t start = (uintptr_t)block;
    if (!real)
        real = (usage_report *)library_hidden_function(REPORT_USAGE, __builtin_return_address(0));
    if (device.type == DEVICE_CUDA && size > 0 && link_is_up())
        runs_put(&blocks, (struct byte_run){start, start + (uint64_t)size});
    else if (device.type == DEVICE_CUDA && link_is_up())
        runs_clear(&blocks, (struct byte_run){start, start + 1});
    errno = saved_errno;
    if (real && real != take_usage_report)
        real(block, size, allocated, reserved, device);
}

struct byte_run torch_block_at(uint64_t address)
{
    return runs_at(&blocks, address);
}
