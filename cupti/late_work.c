#include "cupti/late_work.h"

#include <pthread.h>
#include <stdatomic.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool was_overtaken;

bool late_work_begin(void)
{
    pthread_mutex_lock(&lock);
    bool may_begin = !was_overtaken;
    if (!may_begin)
        pthread_mutex_unlock(&lock);
    return may_begin;
}

void late_work_end(void)
{
    pthread_mutex_unlock(&lock);
}

void late_work_overtake(void)
{
    pthread_mutex_lock(&lock);
    was_overtaken = true;
    pthread_mutex_unlock(&lock);
}

bool late_work_was_overtaken(void)
{
    return was_overtaken;
}
