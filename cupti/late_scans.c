#include "cupti/late_scans.h"
#include "cupti/turn.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// Each takes one of its context's mailboxes until it is read.
enum { LATE_SCANS = 16, ARRAYS_MAX = SCOUTED_PARAMETERS_MAX / sizeof(uint64_t) };

struct late_scan {
    enum { LATE_FREE, LATE_BEGUN, LATE_QUEUED } state;
    struct scan scan;
    uint32_t ticket;
    bool crowded; // another stream has had work with unknown pointers
    // From each pointer up to the next that another stream has been handed.
    struct scan_range arrays[ARRAYS_MAX];
    unsigned array_count;
    struct late_sighting seen;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct late_scan scans[LATE_SCANS];

bool late_scans_load(const struct known_kernel *kernel, const char *text)
{
    struct post_office *office = office_of(kernel->context_id);
    for (unsigned copy = 0; office && copy < LATE_SCAN_COPIES; copy++) {
        CUmodule module;
        CUfunction *function = office_late_scan(office, copy);
        if (!*function && driver_compile(&module, text))
            driver.cuModuleGetFunction(function, module, SCAN_NAME);
    }
    return late_scans_are_loaded(kernel);
}

bool late_scans_are_loaded(const struct known_kernel *kernel)
{
    struct post_office *office = office_if_open(kernel->context_id);
    return office && *office_late_scan(office, 0);
}

bool late_scans_are_unread(void)
{
    return link_shared()->unread_scans;
}

// The per-thread stream's handle is the same in every thread, so it is no sign of one stream.
static bool is_in(const struct late_scan *late, CUstream stream)
{
    return late->scan.stream == stream && stream != CU_STREAM_PER_THREAD;
}

// With the lock held. A copy of the scan keeps its notes on the GPU, so it serves one stream at a time.
static CUfunction free_copy(struct post_office *office, CUstream stream)
{
    CUfunction chosen = NULL;
    for (unsigned copy = LATE_SCAN_COPIES; copy--;) {
        CUfunction function = *office_late_scan(office, copy);
        bool ours = false, others = false;
        for (const struct late_scan *late = scans; late < scans + LATE_SCANS; late++)
            if (late->state != LATE_FREE && late->scan.function == function)
                *(is_in(late, stream) && late->state == LATE_QUEUED ? &ours : &others) = true;
        if (ours && !others)
            return function;
        chosen = function && !others ? function : chosen;
    }
    return chosen;
}

static struct late_scan *take(const struct scouted_launch *launch)
{
    struct post_office *office = office_if_open(launch->kernel->context_id);
    struct late_scan *late = scans;
    pthread_mutex_lock(&lock);
    while (late < scans + LATE_SCANS && late->state != LATE_FREE)
        late++;
    CUfunction function = office && late < scans + LATE_SCANS ? free_copy(office, launch->stream) : NULL;
    late = function && mailbox_take(office, MAILBOX_LATE_SCAN, &late->scan.mailbox) ? late : NULL;
    if (late) {
        late->state = LATE_BEGUN;
        late->crowded = false;
        late->array_count = 0;
        late->scan.function = function;
        late->scan.stream = launch->stream;
        link_shared()->unread_scans++;
    }
    pthread_mutex_unlock(&lock);
    return late;
}

// With the lock held.
static void give_back(struct late_scan *late)
{
    mailbox_give_back(&late->scan.mailbox);
    late->state = LATE_FREE;
    link_shared()->unread_scans--;
}

static void find_arrays(struct late_scan *late, const struct scouted_launch *launch)
{
    pthread_mutex_lock(&lock);
    for (uint32_t offset = 0; offset + sizeof(uint64_t) <= launch->parameters_size; offset += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, launch->parameters + offset, sizeof word);
        uint64_t end = extent_end_behind(&late->scan.extent, word);
        if (end)
            late->arrays[late->array_count++] = (struct scan_range){word, end};
    }
    pthread_mutex_unlock(&lock);
}

struct late_scan *late_scan_begin(const struct scouted_launch *launch, enum watch *watch)
{
    struct late_scan *late = launch->parameters_size <= SCOUTED_PARAMETERS_MAX ? take(launch) : NULL;
    *watch = WATCH_NONE;
    if (!late)
        return NULL;
    bool pushed = context_enter(launch->kernel->context);
    scan_aim(&late->scan, launch, SCAN_EVERY_PATTERN);
    late->scan.extent.keeps_to_piece = true;
    bool begun = extent_find(&late->scan.extent, launch, NULL, NULL) && scan_queue(&late->scan, false);
    context_leave(pushed);
    if (!begun) {
        pthread_mutex_lock(&lock);
        give_back(late);
        pthread_mutex_unlock(&lock);
        return NULL;
    }
    find_arrays(late, launch);
    late->seen.kernel = *launch->kernel;
    memcpy(late->seen.parameters, launch->parameters, launch->parameters_size);
    // A graph's kernels may have memory that is not among their arguments, and its code has not been read.
    *watch = late->scan.extent.cut || launch->shape->obstacle == PROBLEM_DEVICE_LAUNCH ? WATCH_SCANNED_IN_PART
                                                                                       : WATCH_SCANNED;
    return late;
}

// The second scan is queued even for a launch that was refused, since it empties the notes of the first.
void late_scan_end(struct late_scan *late, const struct call *call, const struct wire_launch *message, bool launched)
{
    if (!late)
        return;
    late->seen.message = *message;
    call_describe(call, &late->seen.message.call);
    late->ticket = next_ticket();
    late->crowded |= !launched;
    bool pushed = context_enter(late->scan.context);
    bool queued = scan_queue(&late->scan, true) && mailbox_post(&late->scan.mailbox, late->scan.stream, late->ticket);
    context_leave(pushed);
    pthread_mutex_lock(&lock);
    late->state = LATE_QUEUED;
    if (!queued)
        give_back(late);
    pthread_mutex_unlock(&lock);
    if (!queued && launched)
        report_gap("the scan after a launch could not be queued, so its output was not scanned");
}

static bool is_in_own_array(const struct late_scan *late, uint64_t vector)
{
    for (unsigned i = 0; i < late->array_count; i++)
        if (vector + SCAN_VECTOR > late->arrays[i].start && vector < late->arrays[i].end)
            return true;
    return false;
}

// Returns whether the engine has to see it. A mask may come in every step, so infinities are shown ever more rarely.
static bool take_answer(struct late_scan *late)
{
    struct scan_answer answer;
    struct wire_sighting *sighting = &late->seen.message.sighting;
    bool nans = false, hidden = false;
    memcpy(&answer, &late->scan.mailbox.here->ledger, sizeof answer);
    for (unsigned pattern = 0; pattern < SCAN_PATTERN_COUNT; pattern++) {
        bool own = is_in_own_array(late, answer.places[pattern]), nan = scan_class(pattern) == SCAN_NAN;
        nans |= nan && own;
        hidden |= nan && !own && answer.places[pattern];
        answer.places[pattern] = own ? answer.places[pattern] : 0;
    }
    *sighting = (struct wire_sighting){.sent = true, .finished = !hidden || nans};
    bool shown = scan_weigh(&late->scan, &answer, sighting);
    sighting->inherited[SCAN_NAN] |= late->crowded;
    uint64_t count = shown && !nans ? ++late->seen.kernel.history->infinite_sightings : 0;
    return hidden || nans || (count && !(count & (count - 1)));
}

static bool has_answer(const struct late_scan *late)
{
    return late->state == LATE_QUEUED && mailbox_has(&late->scan.mailbox, late->ticket);
}

struct late_sighting *late_scans_read(void)
{
    struct late_sighting *seen = NULL;
    if (!late_scans_are_unread() || streams_are_capturing())
        return NULL;
    pthread_mutex_lock(&lock);
    while (!seen) {
        struct late_scan *oldest = NULL;
        for (struct late_scan *late = scans; late < scans + LATE_SCANS; late++)
            oldest = has_answer(late) && (!oldest || late->ticket < oldest->ticket) ? late : oldest;
        if (!oldest)
            break;
        seen = take_answer(oldest) ? malloc(sizeof *seen) : NULL;
        if (seen)
            *seen = oldest->seen;
        give_back(oldest);
    }
    pthread_mutex_unlock(&lock);
    return seen;
}

static void cut_arrays(struct late_scan *late, const uint8_t *words, size_t size)
{
    for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, words + offset, sizeof word);
        for (struct scan_range *array = late->arrays; array < late->arrays + late->array_count; array++)
            array->end = word > array->start && word < array->end ? word : array->end;
    }
}

void late_scans_meet(CUstream stream, const void *words, size_t size)
{
    if (!late_scans_are_unread())
        return;
    pthread_mutex_lock(&lock);
    for (struct late_scan *late = scans; late < scans + LATE_SCANS; late++) {
        if (late->state != LATE_QUEUED || is_in(late, stream) || has_answer(late))
            continue;
        late->crowded |= !words;
        cut_arrays(late, words, words ? size : 0);
    }
    pthread_mutex_unlock(&lock);
}

void late_scans_await_stream(CUstream stream)
{
    CUcontext context = NULL;
    unsigned long long id = 0;
    if (late_scans_are_unread() && !streams_are_capturing() &&
        driver.cuStreamGetCtx(stream, &context) == CUDA_SUCCESS &&
        driver.cuCtxGetId(context_whole(context), &id) == CUDA_SUCCESS)
        office_await_stream(office_if_open(id), stream, 0, NULL);
}
