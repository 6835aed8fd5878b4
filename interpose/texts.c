#include "interpose/texts.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_BYTES_MAX = 32 << 20 };

static int compare_texts(const void *first, const void *second)
{
    return strcmp(first, second);
}

const char *text_keep(const char *text)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *texts;
    static size_t bytes;
    pthread_mutex_lock(&lock);
    const char **kept = tfind(text, &texts, compare_texts);
    char *copy = kept || bytes > TEXT_BYTES_MAX ? NULL : strdup(text);
    if (copy && (kept = tsearch(copy, &texts, compare_texts)))
        bytes += strlen(copy) + 1;
    else
        free(copy);
    const char *result = kept ? *kept : NULL;
    pthread_mutex_unlock(&lock);
    return result;
}
