#include "cupti/graph_memory.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct aids *owner;
static struct allocation *allocations;
static _Atomic size_t live;

bool graph_memory_open(const struct aids *aids, size_t count)
{
    owner = aids;
    allocations = calloc(count + 1, sizeof *allocations);
    return allocations;
}

void graph_memory_close(void)
{
    pthread_mutex_lock(&lock);
    live = 0;
    free(allocations);
    allocations = NULL;
    pthread_mutex_unlock(&lock);
}

void graph_memory_add(struct allocation allocation)
{
    pthread_mutex_lock(&lock);
    allocations[live] = allocation;
    live++;
    pthread_mutex_unlock(&lock);
}

// With the lock held. NULL for none.
static struct allocation *holder_of(uint64_t address)
{
    for (size_t i = live; i--;)
        if (address - allocations[i].base < allocations[i].size)
            return &allocations[i];
    return NULL;
}

struct allocation graph_memory_remove(uint64_t base)
{
    pthread_mutex_lock(&lock);
    struct allocation *holder = holder_of(base), removed = holder ? *holder : (struct allocation){0};
    if (holder)
        *holder = allocations[--live];
    pthread_mutex_unlock(&lock);
    return removed;
}

struct allocation graph_memory_find(uint64_t address)
{
    if (!live)
        return (struct allocation){0};
    pthread_mutex_lock(&lock);
    struct allocation *holder = holder_of(address), found = holder ? *holder : (struct allocation){0};
    pthread_mutex_unlock(&lock);
    return found;
}

// A kernel of another context could not reach the memory.
static bool is_owners_context(void)
{
    unsigned long long id = 0;
    return driver.cuCtxGetId(NULL, &id) == CUDA_SUCCESS && office_if_open(id) == owner->office;
}

// Holding the lock keeps the memory claimed, whichever thread reads.
static bool ferry_over(uint8_t *to, uint64_t from, size_t size)
{
    pthread_mutex_lock(&lock);
    bool read = holder_of(from) && is_owners_context();
    for (size_t done = 0; read && done < size; done += FERRY_BYTES) {
        CUDA_MEMCPY3D part = {.srcDevice = from + done,
                              .dstDevice = owner->ferry,
                              .WidthInBytes = size - done < FERRY_BYTES ? size - done : FERRY_BYTES,
                              .Height = 1,
                              .Depth = 1};
        read = box_launch(owner, box_of_copy(&part), NULL) == CUDA_SUCCESS &&
               driver.cuMemcpyDtoH(to + done, owner->ferry, part.WidthInBytes) == CUDA_SUCCESS;
    }
    pthread_mutex_unlock(&lock);
    return read;
}

bool read_device_memory(void *to, uint64_t from, size_t size)
{
    return graph_memory_find(from).size ? ferry_over(to, from, size)
                                        : driver.cuMemcpyDtoH(to, from, size) == CUDA_SUCCESS;
}
