#include "tests/simulated/handles.h"
#include "base/memory.h"

#include <pthread.h>

// Handles look like aligned pointers, and lie above the small numbers that name the default streams.
enum { FIRST_HANDLE = 1 << 12, HANDLE_STEP = 16 };

struct entry {
    enum handle_kind kind;
    void *object;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(struct entry) entries;

static struct entry *entry_of(const void *handle)
{
    uintptr_t offset = (uintptr_t)handle - FIRST_HANDLE;
    return offset % HANDLE_STEP == 0 && offset / HANDLE_STEP < entries.count ? &entries.items[offset / HANDLE_STEP]
                                                                             : NULL;
}

void *handle_create(enum handle_kind kind, void *object)
{
    pthread_mutex_lock(&lock);
    uintptr_t handle = FIRST_HANDLE + entries.count * HANDLE_STEP;
    LIST_ADD(entries, (struct entry){kind, object});
    pthread_mutex_unlock(&lock);
    return (void *)handle;
}

void *handle_object(const void *handle, enum handle_kind kind)
{
    pthread_mutex_lock(&lock);
    const struct entry *entry = entry_of(handle);
    void *object = entry && entry->kind == kind ? entry->object : NULL;
    pthread_mutex_unlock(&lock);
    return object;
}

void handle_destroy(const void *handle)
{
    pthread_mutex_lock(&lock);
    struct entry *entry = entry_of(handle);
    if (entry)
        entry->object = NULL;
    pthread_mutex_unlock(&lock);
}
