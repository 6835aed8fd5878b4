// Nothing tells when a tensor is freed. But one that Python holds was returned by an operator, and no other storage can
// have been returned in its place since. So the latest there is right for a kernel that is launched outside operators.
#include "interpose/torch_storage.h"
#include "interpose/host.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { STORAGES_MAX = 1 << 18 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *storages; // of struct byte_run, none of which overlap
static size_t storage_count;
static atomic_bool in_doubt;
static void (*report_empty)(struct byte_run storage);

static int compare_places(const void *first, const void *second)
{
    const struct byte_run *a = first, *b = second;
    return (a->start >= b->end) - (a->end <= b->start);
}

// With the lock held. One that overlaps, or NULL.
static struct byte_run *storage_in(struct byte_run place)
{
    struct byte_run **found = tfind(&place, &storages, compare_places);
    return found ? *found : NULL;
}

// With the lock held.
static void put(struct byte_run storage)
{
    for (struct byte_run *old; (old = storage_in(storage)); storage_count--) {
        if (old->start == storage.start && old->end == storage.end)
            return;
        tdelete(old, &storages, compare_places);
        free(old);
    }
    struct byte_run *kept = storage_count < STORAGES_MAX ? malloc(sizeof *kept) : NULL;
    if (kept && tsearch(memcpy(kept, &storage, sizeof storage), &storages, compare_places))
        storage_count++;
    else
        free(kept);
}

void storage_note(const struct tensor *tensor)
{
    if (in_doubt || tensor->storage_end <= tensor->storage_start)
        return;
    pthread_mutex_lock(&lock);
    put((struct byte_run){tensor->storage_start, tensor->storage_end});
    pthread_mutex_unlock(&lock);
}

void torch_report_empty_with(void (*report)(struct byte_run storage))
{
    report_empty = report;
}

void storage_report_empty(const struct tensor *tensor)
{
    if (report_empty && tensor->storage_end > tensor->storage_start)
        report_empty((struct byte_run){tensor->storage_start, tensor->storage_end});
}

void storage_doubt(void)
{
    in_doubt = true;
}

struct byte_run storage_at(uint64_t address)
{
    pthread_mutex_lock(&lock);
    const struct byte_run *found = in_doubt ? NULL : storage_in((struct byte_run){address, address + 1});
    struct byte_run storage = found ? *found : (struct byte_run){0};
    pthread_mutex_unlock(&lock);
    return storage;
}

void storage_describe(struct wire_launch *launch, const uint8_t *parameters)
{
    pthread_mutex_lock(&lock);
    for (size_t at = 0; at + sizeof(uint64_t) <= launch->parameters_size && !in_doubt; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, parameters + at, sizeof word);
        const struct byte_run *storage = may_be_address(word) ? storage_in((struct byte_run){word, word + 1}) : NULL;
        if (storage && launch->tensor_count < WIRE_TENSORS)
            launch->tensors[launch->tensor_count++] = *storage;
    }
    pthread_mutex_unlock(&lock);
}
