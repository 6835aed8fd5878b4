// Nothing tells when a tensor is freed. But one that Python holds was returned by an operator, and no other storage can
// have been returned at its address since. So the latest at an address is right for a kernel that Python launches.
#include "interpose/torch_storage.h"
#include "interpose/host.h"

#include <pthread.h>
#include <string.h>

enum { PLACES = 1 << 12, ALIGNMENT_BITS = 9 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct place {
    uint64_t address;
    struct byte_run storage;
} places[PLACES];
static atomic_bool in_doubt;
static void (*report_empty)(struct byte_run storage);

static struct place *place_of(uint64_t address)
{
    return &places[(address ^ address >> ALIGNMENT_BITS ^ address >> 2 * ALIGNMENT_BITS) % PLACES];
}

void storage_note(const struct tensor *tensor)
{
    pthread_mutex_lock(&lock);
    *place_of(tensor->address) = (struct place){tensor->address, {tensor->storage_start, tensor->storage_end}};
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

void storage_describe(struct wire_launch *launch, const uint8_t *parameters)
{
    pthread_mutex_lock(&lock);
    for (size_t at = 0; at + sizeof(uint64_t) <= launch->parameters_size && !in_doubt; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, parameters + at, sizeof word);
        if (word && place_of(word)->address == word && launch->tensor_count < WIRE_TENSORS)
            launch->tensors[launch->tensor_count++] = place_of(word)->storage;
    }
    pthread_mutex_unlock(&lock);
}
