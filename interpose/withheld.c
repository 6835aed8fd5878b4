// The engine takes an operation's tensors after its launches, and needs them only if it has seen one of those.
#include "interpose/host.h"
#include "interpose/work.h"

#include <pthread.h>

enum { TENSORS_MAX = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t withheld_operation, shown_operation;
static struct tensor tensors[TENSORS_MAX];
static unsigned count;

void tensors_withhold(uint64_t operation)
{
    pthread_mutex_lock(&lock);
    count = operation == withheld_operation ? count : 0;
    withheld_operation = operation == shown_operation ? 0 : operation;
    pthread_mutex_unlock(&lock);
}

void tensors_release(uint64_t operation)
{
    pthread_mutex_lock(&lock);
    shown_operation = operation;
    if (operation == withheld_operation) {
        for (unsigned i = count < TENSORS_MAX ? 0 : count - TENSORS_MAX; i < count; i++)
            link_send_later(MESSAGE_TENSOR, (struct iovec){&tensors[i % TENSORS_MAX], sizeof *tensors});
        withheld_operation = count = 0;
    }
    pthread_mutex_unlock(&lock);
}

void tensors_send(struct tensor *tensor)
{
    pthread_mutex_lock(&lock);
    if (tensor->operation && tensor->operation == withheld_operation)
        tensors[count++ % TENSORS_MAX] = *tensor;
    else
        link_send_later(MESSAGE_TENSOR, (struct iovec){tensor, sizeof *tensor});
    pthread_mutex_unlock(&lock);
}
