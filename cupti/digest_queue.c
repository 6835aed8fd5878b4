#include "cupti/digest_queue.h"
#include "cupti/digest_kernels.h"
#include "cupti/turn.h"
#include "interpose/clock.h"
#include "interpose/host.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { ENTRIES = 4 * BATCH_OUTPUTS_MAX, STATIONS_MAX = 256, SPIN_NANOSECONDS = 200000 };
// A large array gets enough blocks to fill a GPU once, and a small one so few that adding up their parts is quick.
enum { BLOCKS_MAX = 512, BYTES_OF_A_BLOCK = 4 * DIGEST_THREADS * DIGEST_VECTOR, ELEMENTS_OF_A_BLOCK = 8192 };

// No sum of doubles gives this NaN, and a digest does once in 2^64.
static const uint64_t UNANSWERED = 0x7ff5a5a5c3c3e1e1;

struct station {
    uint64_t context_id;
    CUfunction digest, walk; // NULL when they could not be loaded
    CUdeviceptr sums, answers_on_device;
    volatile uint64_t *answers; // our own pages, so they outlive the context
};

static struct entry {
    atomic_bool is_ended;
    enum message_type type; // MESSAGE_NONE when it is not to be sent
    struct station *station;
    uint32_t awaited; // a bit for each word
    union {
        struct wire_work work;
        struct wire_output output;
        uint64_t fresh;
    };
} * entries;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct station stations[STATIONS_MAX];
static _Atomic unsigned station_count;
static uint64_t taken;
static _Atomic uint64_t sent, lowest_address = UINT64_MAX, highest_address;
static atomic_bool stopped;

static void stop(const char *reason)
{
    if (!atomic_exchange(&stopped, true))
        report_gap("%s, so the rest of the run has no digests", reason);
}

static bool open_station(struct station *station, CUcontext context)
{
    const size_t words = (size_t)ENTRIES * DIGEST_WORDS, size = words * sizeof(uint64_t);
    CUmodule module;
    station->answers = driver_map_shared(size, &station->answers_on_device);
    return station->answers && driver.cuMemAlloc(&station->sums, words * SUM_BYTES) == CUDA_SUCCESS &&
           driver.cuMemsetD32Async(station->sums, 0, words * SUM_BYTES / sizeof(uint32_t), NULL) == CUDA_SUCCESS &&
           driver_compile(&module, digest_kernels) &&
           driver_find_function(&station->digest, module, "fpwatch_digest") &&
           driver_find_function(&station->walk, module, "fpwatch_walk") && !turn_wait_after(context_whole(context));
}

static struct station *find_station(uint64_t context_id)
{
    for (unsigned i = station_count; i--;)
        if (stations[i].context_id == context_id)
            return &stations[i];
    return NULL;
}

// Exit handlers run in reverse, so this one comes before the runtime's, which destroys the context.
static void drain_at_exit(void)
{
    if (link_is_up())
        queue_drain();
}

struct station *station_of(CUcontext context, uint64_t context_id)
{
    struct station *station = find_station(context_id);
    if (station || stopped)
        return station;
    if (!turn_take_idle(context)) {
        stop("the GPU was not idle when fpwatch had to load its kernels");
        return NULL;
    }
    station = find_station(context_id);
    if (!station && station_count < STATIONS_MAX && open_station(&stations[station_count], context)) {
        station = &stations[station_count];
        station->context_id = context_id;
        if (!station_count++)
            atexit(drain_at_exit);
    }
    turn_give_back();
    if (!station)
        stop("the driver did not load fpwatch's kernels, or had no memory for them");
    return station;
}

static struct entry *entry_at(uint64_t number)
{
    return &entries[number % ENTRIES];
}

static uint32_t first_word(uint64_t number)
{
    return (uint32_t)(number % ENTRIES * DIGEST_WORDS);
}

static bool is_answered(uint64_t number)
{
    struct entry *entry = entry_at(number);
    for (unsigned word = 0; entry->awaited >> word; word++) {
        if (!(entry->awaited >> word & 1))
            continue;
        entry->output.words[word] = entry->station->answers[first_word(number) + word];
        if (entry->output.words[word] == UNANSWERED)
            return false;
    }
    return true;
}

// With the lock held.
static void send_answered(void)
{
    for (; sent < taken && entry_at(sent)->is_ended && is_answered(sent); sent++) {
        struct entry *entry = entry_at(sent);
        size_t size = entry->type == MESSAGE_WORK     ? sizeof entry->work
                      : entry->type == MESSAGE_OUTPUT ? sizeof entry->output
                                                      : sizeof entry->fresh;
        if (entry->type != MESSAGE_NONE)
            link_send_later(entry->type, (struct iovec){&entry->work, size});
    }
}

// Returns with the lock held, and so few entries in the queue unless it has stopped. Each digest that comes moves the
// deadline.
static void lock_with_at_most(uint64_t count)
{
    pthread_mutex_lock(&lock);
    send_answered();
    for (uint64_t deadline = 0, seen = UINT64_MAX; taken - sent > count && !stopped; send_answered()) {
        deadline = seen == sent ? deadline : deadline_from_now();
        seen = sent;
        pthread_mutex_unlock(&lock);
        if (!pause_until(deadline))
            stop("a kernel faulted, or did not finish before the deadline");
        pthread_mutex_lock(&lock);
    }
}

static bool take_entries(uint32_t count, uint64_t *first)
{
    lock_with_at_most(ENTRIES - count);
    entries = entries ? entries : calloc(ENTRIES, sizeof *entries);
    bool has_room = entries && !stopped;
    for (*first = taken; has_room && taken < *first + count; taken++) {
        entry_at(taken)->is_ended = false;
        entry_at(taken)->awaited = 0;
    }
    pthread_mutex_unlock(&lock);
    if (!has_room)
        stop("the program had no memory left");
    return has_room;
}

bool batch_begin(struct batch *batch, struct wire_work work, const struct digest_target *targets)
{
    work.is_partial |= !batch->station;
    batch->count = work.output_count = batch->station ? work.output_count : 0;
    if (!take_entries(1 + batch->count, &batch->first))
        return false;
    link_shared()->board.works_begun++;
    entry_at(batch->first)->type = MESSAGE_WORK;
    entry_at(batch->first)->work = work;
    for (uint32_t i = 0; i < batch->count; i++) {
        struct entry *entry = entry_at(batch->first + 1 + i);
        entry->type = MESSAGE_OUTPUT;
        entry->station = batch->station;
        entry->output = targets[i].output;
    }
    return true;
}

// Returns the first word's position among all.
static uint32_t expect(uint64_t number, unsigned word, unsigned count)
{
    struct entry *entry = entry_at(number);
    for (unsigned i = word; i < word + count; i++)
        entry->station->answers[first_word(number) + i] = UNANSWERED;
    entry->awaited |= ((1U << count) - 1) << word;
    return first_word(number) + word;
}

static uint32_t blocks_for(uint64_t amount, uint64_t each)
{
    return amount / each < BLOCKS_MAX ? (uint32_t)(amount / each) + 1 : BLOCKS_MAX;
}

static void launch(const struct batch *batch, CUfunction function, uint32_t blocks, uint32_t rows, void *orders)
{
    CUlaunchConfig config = {blocks, rows, 1, DIGEST_THREADS, 1, 1, .hStream = batch->stream};
    if (driver.cuLaunchKernelEx(&config, function, (void *[]){orders}, NULL) != CUDA_SUCCESS)
        stop("the driver refused fpwatch's kernel, as it does after a fault");
}

static void walk(const struct batch *batch, uint64_t number, const struct tensor *tensor)
{
    struct walk_orders orders = {batch->station->sums,
                                 batch->station->answers_on_device,
                                 tensor->address,
                                 1,
                                 .element_size = tensor->element_size,
                                 .rank = 1,
                                 .axes = {{1, tensor->element_size}}};
    for (unsigned format = SKETCH_F16; format < SKETCH_FORMATS; format++)
        orders.format = strcmp(sketch_types[format], tensor->dtype) == 0 ? format : orders.format;
    for (unsigned axis = tensor->rank; axis--;) {
        __auto_type latest = &orders.axes[orders.rank - 1];
        uint64_t size = tensor->shape[axis], stride = tensor->strides[axis] * tensor->element_size;
        orders.count *= size;
        if (size == 1 || stride == latest->size * latest->stride)
            latest->size *= size;
        else
            orders.axes[latest->size == 1 ? orders.rank - 1 : orders.rank++] = (__typeof__(*latest)){size, stride};
    }
    orders.word = expect(number, WORD_WALKED, DIGEST_WORDS - WORD_WALKED);
    launch(batch, batch->station->walk, blocks_for(orders.count, ELEMENTS_OF_A_BLOCK), 1, &orders);
}

void batch_digest(const struct batch *batch, const struct digest_target *targets, bool before)
{
    if (!batch->count)
        return;
    uint64_t lowest = lowest_address, highest = highest_address;
    struct digest_orders orders = {batch->station->sums, batch->station->answers_on_device, lowest,
                                   .address_span = highest > lowest ? highest - lowest + 1 : 0};
    uint32_t rows = 0, blocks = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        const struct wire_output *output = &targets[i].output;
        uint64_t number = batch->first + 1 + i;
        if (!before && (output->is_walked || output->has_sketch))
            walk(batch, number, &targets[i].elements);
        if (!output->is_walked && (!before || output->has_before)) {
            orders.ranges[rows] = (struct digest_range){output->address, output->size,
                                                        expect(number, before ? WORD_BEFORE : WORD_DIGEST, 2),
                                                        blocks_for(output->size, BYTES_OF_A_BLOCK)};
            blocks = orders.ranges[rows].blocks > blocks ? orders.ranges[rows].blocks : blocks;
            rows++;
        }
        if (rows == DIGEST_RANGES || (rows && i + 1 == batch->count)) {
            launch(batch, batch->station->digest, blocks, rows, &orders);
            rows = blocks = 0;
        }
    }
}

bool batch_await(const struct batch *batch)
{
    uint64_t spin_end = nanoseconds() + SPIN_NANOSECONDS, deadline = deadline_from_now();
    bool has_pointers = false;
    for (uint64_t number = batch->first + 1; number <= batch->first + batch->count; number++) {
        while (!is_answered(number) && !stopped && (nanoseconds() < spin_end || pause_until(deadline)))
            continue;
        has_pointers |= entry_at(number)->output.words[WORD_ADDRESSES] != 0;
    }
    return has_pointers;
}

void batch_end(const struct batch *batch, bool happened)
{
    link_shared()->board.works_begun -= !happened;
    for (uint64_t number = batch->first; number <= batch->first + batch->count; number++) {
        entry_at(number)->type = happened ? entry_at(number)->type : MESSAGE_NONE;
        entry_at(number)->is_ended = true;
    }
}

void queue_note_allocation(uint64_t address, uint64_t size)
{
    uint64_t number;
    if (!take_entries(1, &number))
        return;
    pthread_mutex_lock(&lock);
    // A span over both kinds would take in most numbers.
    bool is_random = address >= LOWEST_RANDOM_ADDRESS, was_random = highest_address >= LOWEST_RANDOM_ADDRESS;
    if (is_random || !was_random) {
        lowest_address = address < lowest_address || is_random != was_random ? address : lowest_address;
        highest_address = address + size > highest_address ? address + size : highest_address;
    }
    pthread_mutex_unlock(&lock);
    entry_at(number)->type = MESSAGE_FRESH;
    entry_at(number)->fresh = address;
    entry_at(number)->is_ended = true;
}

void queue_collect(void)
{
    lock_with_at_most(ENTRIES);
    pthread_mutex_unlock(&lock);
    link_flush();
}

void queue_drain(void)
{
    lock_with_at_most(0);
    pthread_mutex_unlock(&lock);
}
