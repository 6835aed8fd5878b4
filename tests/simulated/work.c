#include "tests/simulated/work.h"
#include "base/memory.h"
#include "tests/simulated/device.h"
#include "tests/simulated/execute.h"

#include <string.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 100 };

// The description names its fields alike, with src or dst in front.
#define START_OF(copy, side) \
    (((copy)->side##MemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)(copy)->side##Host : (copy)->side##Device) + \
     ((copy)->side##Z * (copy)->side##Height + (copy)->side##Y) * (copy)->side##Pitch + (copy)->side##XInBytes)

uint64_t copy_source(const CUDA_MEMCPY3D *copy)
{
    return START_OF(copy, src);
}

uint64_t copy_destination(const CUDA_MEMCPY3D *copy)
{
    return START_OF(copy, dst);
}

static void perform_copy(const struct work *work)
{
    const CUDA_MEMCPY3D *copy = &work->copy;
    char *to = (char *)copy_destination(copy);
    const char *from = work->bytes ? work->bytes : (const char *)copy_source(copy);
    for (size_t slice = 0; slice < copy->Depth; slice++)
        for (size_t row = 0; row < copy->Height; row++)
            memmove(to + (slice * copy->dstHeight + row) * copy->dstPitch,
                    from + (slice * copy->srcHeight + row) * copy->srcPitch, copy->WidthInBytes);
}

// A word is stored whole, since the host may be polling it.
static void perform_fill(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    for (size_t row = 0; row < fill->height; row++) {
        void *start = (void *)(fill->dst + row * fill->pitch);
        if (fill->elementSize == sizeof(uint8_t))
            memset(start, (int)fill->value, fill->width);
        for (size_t i = 0; fill->elementSize == sizeof(uint16_t) && i < fill->width; i++)
            ((uint16_t *)start)[i] = (uint16_t)fill->value;
        for (size_t i = 0; fill->elementSize == sizeof(uint32_t) && i < fill->width; i++)
            __atomic_store_n((uint32_t *)start + i, fill->value, __ATOMIC_RELEASE);
    }
}

static bool has_come(const struct work *work)
{
    uint32_t found = __atomic_load_n((uint32_t *)work->awaited.address, __ATOMIC_ACQUIRE), value = work->awaited.value;
    switch (work->awaited.flags & ~(unsigned)CU_STREAM_WAIT_VALUE_FLUSH) {
    case CU_STREAM_WAIT_VALUE_EQ: return found == value;
    case CU_STREAM_WAIT_VALUE_AND: return found & value;
    case CU_STREAM_WAIT_VALUE_NOR: return ~(found | value);
    default: return (int32_t)(found - value) >= 0;
    }
}

void work_perform(const struct work *work)
{
    switch (context_fault() ? WORK_NOTHING : work->kind) {
    case WORK_KERNEL: execute_kernel(work); break;
    case WORK_COPY: perform_copy(work); break;
    case WORK_FILL: perform_fill(&work->fill); break;
    case WORK_HOST: work->host.fn(work->host.userData); break;
    case WORK_AWAIT_VALUE:
        while (!has_come(work) && !context_fault())
            usleep(POLL_MICROSECONDS);
        break;
    default: break;
    }
}

struct work work_clone(const struct work *work)
{
    struct work clone = *work;
    if (work->bytes)
        clone.bytes = memcpy(allocate(work->size, 1), work->bytes, work->size);
    return clone;
}
