#include "cupti/scouts.h"
#include "cupti/calls.h"
#include "cupti/patience.h"
#include "interpose/host.h"

#include <pthread.h>
#include <string.h>

enum {
    SELF_COUNTED_THREADS = 1 << 16, // a larger scout's end is written by its stream, which takes one more call
    STATIC_SHARED_LIMIT = 48 << 10
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct loaded_scout scouts[WIRE_SCOUTS];
static uint32_t scout_count;

uint32_t scouts_find(uint64_t kernel_key, uint64_t context_id)
{
    pthread_mutex_lock(&lock);
    uint32_t number = scout_count;
    while (number && (scouts[number - 1].kernel_key != kernel_key || scouts[number - 1].context_id != context_id))
        number--;
    pthread_mutex_unlock(&lock);
    return number;
}

struct loaded_scout *scouts_at(uint32_t number)
{
    return &scouts[number - 1];
}

void scouts_retire(uint64_t module_id)
{
    pthread_mutex_lock(&lock);
    for (uint32_t i = 0; i < scout_count; i++)
        scouts[i].retired |= scouts[i].module_id == module_id;
    pthread_mutex_unlock(&lock);
}

// With the lock held. Returns the number of an unused entry, or 0.
static uint32_t make_room(uint64_t context_id)
{
    uint32_t unused = 0;
    for (uint32_t number = scout_count; number; number--) {
        struct loaded_scout *scout = scouts_at(number);
        if (scout->retired && scout->context_id == context_id) {
            for (size_t i = 0; i < SCOUT_MODULES && scout->modules[i]; i++)
                driver.cuModuleUnload(scout->modules[i]);
            memset(scout, 0, sizeof *scout);
        }
        unused = scout->office ? unused : number;
    }
    return unused ? unused : scout_count < WIRE_SCOUTS ? ++scout_count : 0;
}

// The driver compiles the PTX, and keeps the result in its cache on disk.
static bool compile(const struct wire_scout *scout, CUdevice device, CUmodule *module, CUfunction *function)
{
    int shared_limit = STATIC_SHARED_LIMIT;
    if (!driver_compile(module, scout->text) ||
        driver.cuModuleGetFunction(function, *module, scout->patterns ? SCAN_NAME : SCOUT_NAME) != CUDA_SUCCESS)
        return false;
    driver.cuDeviceGetAttribute(&shared_limit, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device);
    driver.cuFuncSetAttribute(*function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_limit);
    return true;
}

static void set_twin(uint32_t number, const struct wire_scout *scout, CUmodule module, CUfunction function)
{
    struct loaded_scout *loaded = scouts_at(number);
    loaded->modules[loaded->modules[0] != NULL] = module;
    loaded->shared_size = scout->shared_size;
    loaded->ends_alone = scout->ends_alone;
    loaded->hindsight = scout->hindsight;
    loaded->may_stop |= scout->may_stop;
    memcpy(loaded->symbols, scout->symbols, sizeof loaded->symbols);
    memset(link_shared()->muted[number - 1], 0, sizeof *link_shared()->muted);
    loaded->twin = function;
    loaded->has_twin = true;
}

uint32_t scouts_load(const struct known_kernel *kernel, const struct wire_scout *scout)
{
    struct post_office *office = office_of(kernel->context_id);
    CUmodule module = NULL;
    CUfunction twin = NULL;
    if (!office)
        return 0;
    CUfunction *function = scout->patterns ? office_scan(office) : &twin;
    if (*scout->text && !*function && !compile(scout, (CUdevice)kernel->device, &module, function))
        return 0;
    uint32_t number = scouts_find(kernel->key, kernel->context_id);
    pthread_mutex_lock(&lock);
    number = number ? number : make_room(kernel->context_id);
    if (number) {
        struct loaded_scout *loaded = scouts_at(number);
        loaded->kernel_key = kernel->key;
        loaded->module_id = kernel->handle.module_id;
        loaded->context_id = kernel->context_id;
        loaded->office = office;
        if (scout->patterns) {
            loaded->inputs = scout->inputs;
            loaded->patterns = scout->patterns;
        } else {
            set_twin(number, scout, module, twin);
        }
    }
    pthread_mutex_unlock(&lock);
    known_forget_all();
    return number;
}

static bool launch_twin(const struct scouted_launch *launch, uint32_t number, const struct mailbox *mailbox,
                        uint32_t ticket)
{
    const struct loaded_scout *scout = scouts_at(number);
    const struct wire_shape *shape = launch->shape;
    uint64_t threads = shape_threads(shape);
    struct scout_orders orders = {mailbox->on_device, mailbox->index, ticket,
                                  .threads =
                                      threads <= SELF_COUNTED_THREADS && !scout->may_stop ? (uint32_t)threads : 0,
                                  .ledger = mailbox->ledger};
    memcpy(orders.muted, link_shared()->muted[number - 1], sizeof orders.muted);
    memcpy(orders.symbols, scout->symbols, sizeof orders.symbols);
    void *arguments[] = {(void *)launch->parameters, &orders};
    CUlaunchConfig config = {shape->grid[0],
                             shape->grid[1],
                             shape->grid[2],
                             shape->block[0],
                             shape->block[1],
                             shape->block[2],
                             shape->dynamic_shared_size + scout->shared_size,
                             .hStream = launch->stream};
    return mailbox_clear_ledger(mailbox, launch->stream) &&
           driver.cuLaunchKernelEx(&config, scout->twin, arguments, NULL) == CUDA_SUCCESS &&
           (orders.threads || mailbox_post(mailbox, launch->stream, ticket));
}

bool scouts_start(const struct scouted_launch *launch, uint32_t number, struct scout_run *run)
{
    if (!mailbox_take(scouts_at(number)->office, MAILBOX_SCOUT, &run->mailbox))
        return false;
    uint32_t ticket = next_ticket();
    if (!scouts_at(number)->ends_alone)
        patience_doubt();
    bool pushed = context_enter(launch->kernel->context), started = launch_twin(launch, number, &run->mailbox, ticket);
    context_leave(pushed);
    if (!started)
        mailbox_give_back(&run->mailbox);
    run->ticket = started ? ticket : 0;
    return started;
}

static enum scouting await_twin(const struct scouted_launch *launch, const struct mailbox *mailbox, uint32_t ticket)
{
    if (!mailbox_await(mailbox, launch->stream, ticket))
        return SCOUTING_LATE;
    if (mailbox->here->stopped)
        return SCOUTING_STOPPED;
    if (mailbox->here->notes[NOTE_RAISED]) {
        ticket = next_ticket();
        bool pushed = context_enter(launch->kernel->context),
             queued = mailbox_fetch_ledger(mailbox, launch->stream) && mailbox_post(mailbox, launch->stream, ticket);
        context_leave(pushed);
        if (!queued)
            return SCOUTING_FAILED;
        if (!mailbox_await(mailbox, launch->stream, ticket))
            return SCOUTING_LATE;
    }
    return mailbox->here->notes[NOTE_MUTED] ? SCOUTING_MUTED : SCOUTING_SEEN;
}

// Returns whether it muted flags that are not known to be harmless.
static bool take_ledger(const struct scouted_launch *launch, const struct scout_ledger *ledger,
                        struct wire_screening *screening)
{
    const struct loaded_scout *scout = scouts_at(screening->scout);
    uint64_t parts[] = {scout->kernel_key, scout->context_id, (uintptr_t)scout->twin,
                        code_hash(ledger->tallies, sizeof ledger->tallies)};
    uint64_t digest = code_hash(parts, sizeof parts);
    digest = (digest ^ digest >> 32) | UINT64_C(1) << 63;
    const struct wire_picture *known = &link_shared()->pictures[digest % WIRE_PICTURES];
    if (known->digest == digest && launch->ordinal <= known->rest.until)
        return !known->harmless;
    screening->picture = digest;
    screening->ledger = *ledger;
    return false;
}

enum scouting scouts_finish(const struct scouted_launch *launch, struct wire_screening *screening,
                            const struct scout_run *run)
{
    const struct scout_mailbox *answer = run->mailbox.here;
    enum scouting result = await_twin(launch, &run->mailbox, run->ticket);
    if (result == SCOUTING_SEEN || result == SCOUTING_MUTED) {
        screening->stale = answer->notes[NOTE_STALE];
        if (answer->notes[NOTE_RAISED] && take_ledger(launch, &answer->ledger, screening))
            result = SCOUTING_MUTED;
    }
    mailbox_give_back(&run->mailbox);
    return result;
}

// Under a budget, the wait for the program's own work is told apart from that for the scout.
static bool await_program(const struct scouted_launch *launch, struct post_office *office)
{
    struct mailbox mailbox;
    if (!mailbox_take(office, MAILBOX_SCOUT, &mailbox))
        return false;
    bool pushed = context_enter(launch->kernel->context), idle = mailbox_await_stream(&mailbox, launch->stream);
    context_leave(pushed);
    mailbox_give_back(&mailbox);
    return idle;
}

enum scouting scouts_run(const struct scouted_launch *launch, struct wire_screening *screening)
{
    const struct loaded_scout *scout = scouts_at(screening->scout);
    struct scout_run run;
    if (!scout->twin)
        return SCOUTING_SEEN;
    if (watch_options->overhead && !await_program(launch, scout->office))
        return SCOUTING_LATE;
    return scouts_start(launch, screening->scout, &run) ? scouts_finish(launch, screening, &run) : SCOUTING_FAILED;
}
