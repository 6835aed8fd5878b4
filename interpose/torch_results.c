#include "interpose/torch_results.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local struct {
    uint64_t awaited; // a bit for each depth
    results_taker *take;
    int arguments_depth;
    struct tensor_list arguments, results;
} thread;

static pthread_key_t ending;

static void free_lists(void *unused)
{
    (void)unused;
    free(thread.arguments.items);
    free(thread.results.items);
    thread.arguments = thread.results = (struct tensor_list){0};
}

static void make_key(void)
{
    pthread_key_create(&ending, free_lists);
}

static void free_lists_with_thread(void)
{
    static pthread_once_t made = PTHREAD_ONCE_INIT;
    pthread_once(&made, make_key);
    pthread_setspecific(ending, &thread);
}

void results_await(int depth, results_taker *take)
{
    thread.awaited |= UINT64_C(1) << depth;
    thread.take = take;
}

// ATen's operators that work in place end in an underscore, and return their first argument unless that is a list.
// An extension's may change any of its arguments.
void results_begin_operator(const void *record, int depth)
{
    const char *name = record_name(record), *scope_end = strchr(name, ':');
    bool is_atens = strncmp(name, "aten::", strlen("aten::")) == 0;
    if (is_atens ? name[strlen(name) - 1] != '_' || !record_starts_with_list(record) : !scope_end || strchr(name, ' '))
        return;
    free_lists_with_thread();
    record_inputs(record, is_atens ? 1 : SIZE_MAX, &thread.arguments);
    thread.arguments_depth = depth;
}

static bool stop_awaiting(int depth)
{
    uint64_t bit = depth > 0 && depth <= NODE_DEPTH ? UINT64_C(1) << depth & thread.awaited : 0;
    thread.awaited ^= bit;
    return bit;
}

void results_end_operator(const void *record, int depth)
{
    int saved_errno = errno;
    bool has_arguments = thread.arguments_depth == depth;
    thread.arguments_depth = has_arguments ? 0 : thread.arguments_depth;
    if (!stop_awaiting(depth))
        return;
    free_lists_with_thread();
    record_all_outputs(record, &thread.results);
    thread.take(depth, !thread.results.count && has_arguments ? &thread.arguments : &thread.results);
    errno = saved_errno;
}

void results_end_node(struct tensor *results, size_t count)
{
    if (count && stop_awaiting(NODE_DEPTH))
        thread.take(NODE_DEPTH, &(struct tensor_list){results, count, count, false});
}
