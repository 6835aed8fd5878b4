// A CUDA graph runs none of the Python that it was captured from, so each node remembers that.
#include "interpose/texts.h"
#include "interpose/torch_results.h"
#include "interpose/work.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

// The oldest are forgotten. A replay's number goes above the operations' own.
enum { CAPTURES_KEPT = 1 << 16, OUTPUTS_KEPT = 2, BLOCKS_KEPT = 8, REPLAY_SHIFT = 40 };

static struct capture {
    struct graph_key key;
    uint64_t number;
    struct work work;
    unsigned output_count;
    struct tensor outputs[OUTPUTS_KEPT];
    struct kept_block {
        uint64_t argument; // 0 ends them
        struct byte_run block;
    } blocks[BLOCKS_KEPT];
} * captures;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *by_node;
static uint64_t capture_count;
static _Thread_local uint64_t latest, replayed, replay, shown;

static int compare_nodes(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t)((const struct capture *)first)->key.node,
              b = (uintptr_t)((const struct capture *)second)->key.node;
    return (a > b) - (a < b);
}

// With the lock held.
static struct capture *numbered(uint64_t number)
{
    return number && captures[number % CAPTURES_KEPT].number == number ? &captures[number % CAPTURES_KEPT] : NULL;
}

void captures_add(struct graph_key key, struct work work)
{
    work.op = work.op ? text_keep(work.op) : NULL;
    work.is_elsewhere = true;
    pthread_mutex_lock(&lock);
    captures = captures ? captures : calloc(CAPTURES_KEPT, sizeof *captures);
    if (captures) {
        struct capture *capture = &captures[(latest = ++capture_count) % CAPTURES_KEPT],
                       **place = tfind(capture, &by_node, compare_nodes);
        if (place && *place == capture)
            tdelete(capture, &by_node, compare_nodes);
        *capture = (struct capture){key, latest, .work = work};
        if ((place = tsearch(capture, &by_node, compare_nodes)))
            *place = capture;
    }
    pthread_mutex_unlock(&lock);
}

// An outer operator's result comes later, and takes the place of an inner one's at the same address.
void captures_add_output(const struct tensor *tensor)
{
    pthread_mutex_lock(&lock);
    struct capture *capture = numbered(latest);
    unsigned at = 0;
    while (capture && at < capture->output_count && capture->outputs[at].address != tensor->address)
        at++;
    if (capture && at < OUTPUTS_KEPT) {
        capture->outputs[at] = *tensor;
        capture->output_count += at == capture->output_count;
    }
    pthread_mutex_unlock(&lock);
}

// The argument's entry, or else the first free one; or NULL.
static struct kept_block *entry_for(struct capture *capture, uint64_t argument)
{
    for (unsigned i = 0; capture && i < BLOCKS_KEPT; i++)
        if (!capture->blocks[i].argument || capture->blocks[i].argument == argument)
            return &capture->blocks[i];
    return NULL;
}

void captures_keep_blocks(const uint8_t *parameters, size_t size)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, parameters + at, sizeof word);
        struct byte_run block = may_be_address(word) ? torch_block_at(word) : (struct byte_run){0};
        pthread_mutex_lock(&lock);
        struct kept_block *entry = block.end ? entry_for(numbered(latest), word) : NULL;
        if (entry)
            *entry = (struct kept_block){word, block};
        pthread_mutex_unlock(&lock);
    }
}

struct byte_run captures_block_of(uint64_t argument)
{
    pthread_mutex_lock(&lock);
    const struct kept_block *entry = entry_for(numbered(replayed), argument);
    struct byte_run block = entry ? entry->block : (struct byte_run){0};
    pthread_mutex_unlock(&lock);
    return block;
}

uint64_t names_of_node(struct graph_key key)
{
    pthread_mutex_lock(&lock);
    struct capture **found = tfind(&(struct capture){.key = key}, &by_node, compare_nodes);
    uint64_t number = found && (*found)->key.threads == key.threads ? (*found)->number : 0;
    pthread_mutex_unlock(&lock);
    return number;
}

void names_begin_node(uint64_t names, uint64_t run)
{
    replayed = names;
    replay = run << REPLAY_SHIFT;
}

bool captures_is_replaying(void)
{
    return replayed;
}

static struct capture replayed_capture(void)
{
    pthread_mutex_lock(&lock);
    struct capture capture = numbered(replayed) ? *numbered(replayed) : (struct capture){0};
    pthread_mutex_unlock(&lock);
    capture.work.operation ^= replay;
    return capture;
}

bool captures_replayed_work(struct work *work)
{
    struct capture capture = replayed ? replayed_capture() : (struct capture){0};
    *work = capture.work;
    shown = work->operation;
    return capture.number;
}

void names_end_node(void)
{
    struct capture capture = replayed && shown ? replayed_capture() : (struct capture){0};
    for (unsigned i = 0; capture.work.operation == shown && i < capture.output_count; i++) {
        capture.outputs[i].operation = shown;
        tensors_send(&capture.outputs[i]);
    }
    if (replayed && *watch_options->digests)
        results_end_node(capture.outputs, capture.output_count);
    replayed = 0;
}
