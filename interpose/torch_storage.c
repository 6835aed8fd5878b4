// Nothing tells when a tensor is freed. But one that Python holds was returned by an operator, and no other storage can
// have been returned in its place since. So the latest there is right for a kernel that is launched outside operators.
#include "interpose/torch_storage.h"
#include "interpose/byte_runs.h"
#include "interpose/host.h"

#include <string.h>

static struct byte_runs storages = BYTE_RUNS_START;
static atomic_bool in_doubt;
static void (*report_empty)(struct byte_run storage);

void storage_note(const struct tensor *tensor)
{
    if (!in_doubt && tensor->storage_end > tensor->storage_start)
        runs_put(&storages, (struct byte_run){tensor->storage_start, tensor->storage_end});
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
    return in_doubt ? (struct byte_run){0} : runs_at(&storages, address);
}

void storage_describe(struct wire_launch *launch, const uint8_t *parameters)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= launch->parameters_size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, parameters + at, sizeof word);
        struct byte_run storage = may_be_address(word) ? storage_at(word) : (struct byte_run){0};
        if (storage.end && launch->tensor_count < WIRE_TENSORS)
            launch->tensors[launch->tensor_count++] = storage;
    }
}
