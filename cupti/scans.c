#include "cupti/scans.h"
#include "cupti/calls.h"
#include "interpose/host.h"

#include <string.h>

// A pointer into a pool says nothing of where its array ends. So much is read behind it, if the allocation goes on.
enum { LEAST_REACH = 64 << 20, REACH_PER_THREAD = 256 };
enum { MAX_BLOCKS = 2048, REMEMBERED_LAUNCHES = 1 << 14 };

// A pool holds stale values and harmless ones. By kernel and ranges: where they were before a launch that made none.
static _Atomic uint64_t harmless[REMEMBERED_LAUNCHES][SCAN_CLASSES];

// A word among the parameters may be padding that only looks like a pointer, so this kernel must be able to read it.
// Reading managed or mapped memory would move or fetch all of it.
static bool range_behind(uint64_t address, const struct scouted_launch *launch, struct scan_range *range,
                         bool *left_out)
{
    unsigned type = 0, managed = 0, access = 0;
    int device = -1;
    CUcontext owner = NULL;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                        CU_POINTER_ATTRIBUTE_CONTEXT};
    void *values[] = {&type, &managed, &access, &device, (void *)&owner};
    CUdeviceptr base;
    size_t size;
    driver.cuPointerGetAttributes(sizeof attributes / sizeof *attributes, attributes, values, address);
    *left_out |= managed;
    if (type != CU_MEMORYTYPE_DEVICE || managed || !access || device != (int)launch->kernel->device ||
        (owner && owner != launch->kernel->context) ||
        driver.cuMemGetAddressRange(&base, &size, address) != CUDA_SUCCESS)
        return false;
    uint64_t reach = shape_threads(launch->shape) * REACH_PER_THREAD;
    reach = reach > LEAST_REACH ? reach : LEAST_REACH;
    *range = (struct scan_range){address - address % SCAN_VECTOR,
                                 reach < base + size - address ? address + reach : base + size};
    return true;
}

static bool add_range(struct scan *scan, struct scan_range range)
{
    struct scan_range *ranges = scan->orders.ranges;
    for (unsigned i = scan->range_count; i--;) {
        if (ranges[i].start >= range.end || range.start >= ranges[i].end)
            continue;
        range = (struct scan_range){ranges[i].start < range.start ? ranges[i].start : range.start,
                                    ranges[i].end > range.end ? ranges[i].end : range.end};
        ranges[i] = ranges[--scan->range_count];
    }
    if (scan->range_count == SCAN_RANGES)
        return false;
    ranges[scan->range_count++] = range;
    return true;
}

static bool find_ranges(struct scan *scan, const struct scouted_launch *launch)
{
    bool left_out = false;
    scan->range_count = 0;
    for (uint32_t offset = 0; offset + sizeof(uint64_t) <= launch->parameters_size; offset += sizeof(uint64_t)) {
        uint64_t word;
        struct scan_range range;
        memcpy(&word, launch->parameters + offset, sizeof word);
        if (may_be_address(word) && range_behind(word, launch, &range, &left_out))
            left_out |= !add_range(scan, range);
    }
    return scan->range_count && !left_out;
}

static bool launch_scan(struct scan *scan, bool after)
{
    uint64_t blocks = 1;
    for (const struct scan_range *range = scan->orders.ranges; range < scan->orders.ranges + scan->range_count; range++)
        while (blocks * scan->range_count < MAX_BLOCKS && blocks * SCAN_BLOCK * SCAN_VECTOR < range->end - range->start)
            blocks *= 2;
    scan->orders.after = after;
    CUlaunchConfig config = {(unsigned)blocks, scan->range_count, 1, SCAN_BLOCK, 1, 1, .hStream = scan->stream};
    return driver.cuLaunchKernelEx(&config, *office_scan(scan->scout->office), (void *[]){&scan->orders}, NULL) ==
           CUDA_SUCCESS;
}

enum watch scan_begin(struct scan *scan, const struct scouted_launch *launch, uint32_t scout)
{
    scan->scout = scouts_at(scout);
    scan->context = launch->kernel->context;
    scan->stream = launch->stream;
    bool pushed = context_enter(scan->context);
    bool taken = find_ranges(scan, launch) && mailbox_take(scan->scout->office, true, &scan->mailbox);
    scan->orders.answer = scan->mailbox.on_device + offsetof(struct scout_mailbox, ledger);
    scan->orders.ticket = next_ticket();
    scan->orders.patterns = scan->scout->patterns;
    bool begun = taken && (!watch_options->overhead || mailbox_await_stream(&scan->mailbox, scan->stream)) &&
                 launch_scan(scan, false);
    context_leave(pushed);
    if (taken && !begun)
        mailbox_give_back(&scan->mailbox);
    if (!begun)
        scan->scout = NULL;
    return scan->watch = begun ? WATCH_SCANNED : WATCH_NONE;
}

// Returns whether the engine has to see what is new.
static bool weigh(const struct scan *scan, const struct scan_answer *answer, struct wire_sighting *sighting)
{
    uint64_t key =
        scan->scout->kernel_key ^ code_hash(scan->orders.ranges, scan->range_count * sizeof(struct scan_range));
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

bool scan_end(struct scan *scan, struct wire_sighting *sighting)
{
    struct scan_answer answer;
    uint32_t ticket = scan->orders.ticket;
    bool pushed = context_enter(scan->context);
    *sighting = (struct wire_sighting){.sent = true};
    sighting->finished = launch_scan(scan, true) && mailbox_post(&scan->mailbox, scan->stream, ticket) &&
                         mailbox_await(&scan->mailbox, scan->stream, ticket);
    context_leave(pushed);
    memcpy(&answer, &scan->mailbox.here->ledger, sizeof answer);
    mailbox_give_back(&scan->mailbox);
    bool shown = !sighting->finished || weigh(scan, &answer, sighting);
    scan->scout = NULL;
    return shown;
}
