#include "cupti/sieve.h"
#include "cupti/aids.h"
#include "cupti/extents.h"
#include "cupti/timing.h"

#include <string.h>

_Static_assert(sizeof(struct sieve_orders) == 144, "the PTX has its offsets");

// The GPU idles between a sieve and the next launch, which a short kernel cannot make up for.
enum { LEAST_NANOSECONDS = 50000, THREADS = 256, BYTES_OF_A_BLOCK = 16 << 10, BLOCKS_MAX = 1 << 16, MILLION = 1000000 };
// A scout takes about as long as its kernel, or as the kernel's loads.
enum { MOST_PERCENT_OF_KERNEL = 55 };

static uint64_t bytes_in_a_nanosecond(uint32_t device)
{
    static _Atomic uint64_t rates[WIRE_DEVICES];
    int kilohertz = 0, bits = 0;
    if (!rates[device]) {
        driver.cuDeviceGetAttribute(&kilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, (CUdevice)device);
        driver.cuDeviceGetAttribute(&bits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, (CUdevice)device);
        rates[device] = 2 * (uint64_t)kilohertz * (uint64_t)bits / 8 / MILLION + 1;
    }
    return rates[device];
}

// Returns their bytes, or UINT64_MAX when they cannot all be read.
static uint64_t find_outputs(struct sieve *sieve, const struct scouted_launch *launch,
                             const struct argument_list *stores)
{
    uint64_t bytes = 0;
    sieve->count = 0;
    for (unsigned i = 0; i < stores->count; i++) {
        uint64_t word;
        memcpy(&word, launch->parameters + stores->offsets[i], sizeof word);
        if (!may_be_address(word))
            continue;
        struct scan_range range = extent_around(word, launch);
        unsigned at = 0;
        while (at < sieve->count && sieve->orders.ranges[at].start != range.start)
            at++;
        if (!range.end || at == SIEVED_RANGES || range.start % SCAN_VECTOR)
            return UINT64_MAX;
        bytes += at == sieve->count ? range.end - range.start : 0;
        sieve->count += at == sieve->count;
        sieve->orders.ranges[at] = range;
    }
    return sieve->count ? bytes : UINT64_MAX;
}

bool sieve_plan(struct sieve *sieve, const struct scouted_launch *launch, struct loaded_scout *scout, uint32_t slot)
{
    uint64_t exponents = scout->hindsight.exponents;
    if (!exponents || launch->ordinal < scout->sieve_rests_until)
        return false;
    uint64_t time = timing_latest(slot);
    if (time < LEAST_NANOSECONDS ||
        find_outputs(sieve, launch, &scout->hindsight.stores) >
            time * bytes_in_a_nanosecond(launch->kernel->device) / 100 * MOST_PERCENT_OF_KERNEL)
        return false;
    bool pushed = context_enter(launch->kernel->context);
    const struct aids *aids = aids_get(launch->kernel->context, AID_SIEVE);
    context_leave(pushed);
    if (!aids)
        scout->sieve_rests_until = 2 * launch->ordinal;
    sieve->orders.exponents = exponents;
    sieve->function = aids ? aids->sieve : NULL;
    return aids;
}

void sieve_queue(struct sieve *sieve, const struct scouted_launch *launch, const struct loaded_scout *scout,
                 struct scout_run *run)
{
    if (!mailbox_take(scout->office, MAILBOX_SCOUT, &run->mailbox))
        return;
    uint64_t blocks = 1;
    for (const struct scan_range *range = sieve->orders.ranges; range < sieve->orders.ranges + sieve->count; range++)
        while (blocks < BLOCKS_MAX && blocks * BYTES_OF_A_BLOCK < range->end - range->start)
            blocks *= 2;
    sieve->orders.note = run->mailbox.on_device + offsetof(struct scout_mailbox, stopped);
    CUlaunchConfig config = {(unsigned)blocks, sieve->count, 1, THREADS, 1, 1, .hStream = launch->stream};
    uint32_t ticket = next_ticket();
    bool pushed = context_enter(launch->kernel->context);
    if (driver.cuLaunchKernelEx(&config, sieve->function, (void *[]){&sieve->orders}, NULL) == CUDA_SUCCESS &&
        mailbox_post(&run->mailbox, launch->stream, ticket))
        run->ticket = ticket;
    else
        mailbox_give_back(&run->mailbox);
    context_leave(pushed);
}

enum scouting sieve_read(const struct scouted_launch *launch, struct loaded_scout *scout, struct scout_run *run)
{
    if (!run->ticket)
        return SCOUTING_FAILED;
    enum scouting result = !mailbox_await(&run->mailbox, launch->stream, run->ticket) ? SCOUTING_LATE
                           : run->mailbox.here->stopped                               ? SCOUTING_FAILED
                                                                                      : SCOUTING_SEEN;
    mailbox_give_back(&run->mailbox);
    // A pool holds other types, and stale values.
    if (result != SCOUTING_SEEN)
        scout->sieve_rests_until = 2 * launch->ordinal;
    return result;
}
