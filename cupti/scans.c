#include "cupti/scans.h"
#include "cupti/calls.h"
#include "cupti/late_work.h"
#include "interpose/host.h"

#include <string.h>

enum { MAX_BLOCKS = 2048, MOST_BYTES_FOR_A_BLOCK = 1 << 20, REMEMBERED_LAUNCHES = 1 << 14 };

// A pool holds stale values and harmless ones. By kernel and ranges: where they were before a launch that made none.
static _Atomic uint64_t harmless[REMEMBERED_LAUNCHES][SCAN_CLASSES];

bool scan_queue(struct scan *scan, bool after)
{
    uint32_t wanted = scan->orders.patterns;
    scan->orders.after = after;
    scan->orders.patterns |= after ? 0 : SCAN_NARROW_NANS;
    const struct scan_extent *extent = &scan->extent;
    uint64_t blocks = 1;
    for (const struct scan_range *range = extent->ranges; range < extent->ranges + extent->count; range++)
        while (blocks < MAX_BLOCKS && blocks * SCAN_BLOCK * SCAN_VECTOR < range->end - range->start &&
               (blocks * extent->count < MAX_BLOCKS || blocks * MOST_BYTES_FOR_A_BLOCK < range->end - range->start))
            blocks *= 2;
    memcpy(scan->orders.ranges, extent->ranges, extent->count * sizeof *extent->ranges);
    CUlaunchConfig config = {(unsigned)blocks, extent->count, 1, SCAN_BLOCK, 1, 1, .hStream = scan->stream};
    bool queued = driver.cuLaunchKernelEx(&config, scan->function, (void *[]){&scan->orders}, NULL) == CUDA_SUCCESS;
    scan->orders.patterns = wanted;
    return queued;
}

static bool await_scan(const struct scan *scan)
{
    uint32_t ticket = next_ticket();
    return mailbox_post(&scan->mailbox, scan->stream, ticket) && mailbox_await(&scan->mailbox, scan->stream, ticket);
}

// One that reads pieces which the program may unmap is never left in the queue.
static bool run_scan(struct scan *scan, bool after)
{
    if (!scan->extent.in_pieces)
        return scan_queue(scan, after) && (!after || await_scan(scan));
    if (!await_scan(scan) || !extent_hold(&scan->extent))
        return false;
    bool finished = scan_queue(scan, after) && await_scan(scan);
    extent_let_go();
    return finished;
}

void scan_aim(struct scan *scan, const struct scouted_launch *launch, uint32_t patterns)
{
    scan->kernel_key = launch->kernel->key;
    scan->context = launch->kernel->context;
    scan->stream = launch->stream;
    scan->orders.answer = scan->mailbox.on_device + offsetof(struct scout_mailbox, ledger);
    scan->orders.ticket = next_ticket();
    scan->orders.patterns = patterns;
}

enum watch scan_begin(struct scan *scan, const struct scouted_launch *launch, uint32_t scout)
{
    scan->scout = scouts_at(scout);
    scan->closing.ticket = 0;
    scan->function = *office_scan(scan->scout->office);
    bool pushed = context_enter(launch->kernel->context);
    scan->inputs.count = 0;
    bool taken =
        extent_find(&scan->extent, launch, late_work_was_overtaken() ? NULL : &scan->scout->inputs, &scan->inputs) &&
        mailbox_take(scan->scout->office, MAILBOX_SCAN, &scan->mailbox);
    scan_aim(scan, launch, scan->scout->patterns);
    bool begun = taken && (!watch_options->overhead || mailbox_await_stream(&scan->mailbox, scan->stream)) &&
                 run_scan(scan, false);
    context_leave(pushed);
    if (taken && !begun)
        mailbox_give_back(&scan->mailbox);
    if (!begun)
        scan->scout = NULL;
    scan->watch = !begun ? WATCH_NONE : scan->extent.cut ? WATCH_SCANNED_IN_PART : WATCH_SCANNED;
    return scan->watch;
}

bool scan_weigh(const struct scan *scan, const struct scan_answer *answer, struct wire_sighting *sighting)
{
    uint64_t key = scan->kernel_key ^ code_hash(scan->orders.ranges, scan->extent.count * sizeof(struct scan_range));
    bool fresh[SCAN_CLASSES] = {0}, born = false;
    for (unsigned pattern = 0; pattern < SCAN_PATTERN_COUNT; pattern++)
        fresh[scan_class(pattern)] |= answer->places[pattern] != 0;
    for (unsigned class = 0; class < SCAN_CLASSES; class ++) {
        _Atomic uint64_t *known = &harmless[(key ^ key >> 32) % REMEMBERED_LAUNCHES][class];
        uint64_t digest = answer->before[class];
        sighting->inherited[class] = digest && *known != (digest ^ key);
        if (!fresh[class])
            *known = digest ^ key;
        born |= fresh[class] && !sighting->inherited[class];
    }
    memcpy(sighting->places, answer->places, sizeof sighting->places);
    // A mask's infinities pass through in every step, and the engine need not see that each time.
    static _Atomic uint32_t passes[REMEMBERED_LAUNCHES];
    uint64_t same = key ^ answer->before[SCAN_INFINITE];
    uint32_t count = fresh[SCAN_INFINITE] ? ++passes[(same ^ same >> 32) % REMEMBERED_LAUNCHES] : 0;
    return born || fresh[SCAN_NAN] || (count && (link_shared()->following || !(count & (count - 1))));
}

bool scan_close(struct scan *scan)
{
    uint32_t ticket = next_ticket();
    bool pushed = context_enter(scan->context);
    if (!scan->extent.in_pieces && scan_queue(scan, true) && mailbox_post(&scan->mailbox, scan->stream, ticket))
        scan->closing = (struct scout_run){scan->mailbox, ticket};
    context_leave(pushed);
    return scan->closing.ticket;
}

static bool saw_something_new(const struct scan_answer *answer)
{
    for (unsigned pattern = 0; pattern < SCAN_PATTERN_COUNT; pattern++)
        if (answer->places[pattern])
            return true;
    return false;
}

// Adds what the inputs hold, which is as it was. Inputs that can no longer be read may have held anything.
static void look_at_inputs(struct scan *scan, struct scan_answer *answer)
{
    struct scan late = {.mailbox = scan->mailbox,
                        .function = scan->function,
                        .stream = scan->stream,
                        .orders = {scan->orders.answer, next_ticket(), SCAN_EVERY_PATTERN},
                        .extent = scan->inputs};
    uint32_t ticket = next_ticket();
    bool queued = false;
    if (late_work_begin()) {
        bool pushed = context_enter(scan->context);
        queued =
            scan_queue(&late, false) && scan_queue(&late, true) && mailbox_post(&late.mailbox, late.stream, ticket);
        context_leave(pushed);
        late_work_end();
    }
    bool read = queued && mailbox_await(&late.mailbox, late.stream, ticket);
    struct scan_answer of_inputs;
    memcpy(&of_inputs, &late.mailbox.here->ledger, sizeof of_inputs);
    for (unsigned class = 0; class < SCAN_CLASSES; class ++)
        answer->before[class] += read ? of_inputs.before[class] : ticket;
}

bool scan_read(struct scan *scan, struct wire_sighting *sighting)
{
    struct scan_answer answer;
    bool pushed = !scan->closing.ticket && context_enter(scan->context);
    *sighting = (struct wire_sighting){.sent = true};
    sighting->finished =
        scan->closing.ticket ? mailbox_await(&scan->mailbox, scan->stream, scan->closing.ticket) : run_scan(scan, true);
    context_leave(pushed);
    memcpy(&answer, &scan->mailbox.here->ledger, sizeof answer);
    if (sighting->finished && scan->inputs.count && saw_something_new(&answer))
        look_at_inputs(scan, &answer);
    mailbox_give_back(&scan->mailbox);
    bool shown = !sighting->finished || scan_weigh(scan, &answer, sighting);
    scan->scout = NULL;
    return shown;
}
