#include "cupti/digests.h"
#include "cupti/budget.h"
#include "cupti/digest_sites.h"
#include "cupti/digest_targets.h"
#include "cupti/order.h"
#include "cupti/serve.h"
#include "cupti/turn.h"
#include "interpose/torch_results.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { OPEN_OPERATORS = 8, CALL_TRANSFERS = 16 };

// Where work was queued.
struct venue {
    CUcontext context;
    struct station *station;
    CUstream stream;
    uint32_t device;
};

struct open_work {
    struct wire_work work;
    struct venue venue;
    int depth; // of its operator
};

struct recording_thread {
    uint32_t number;
    struct targets targets;
    struct open_work operators[OPEN_OPERATORS]; // that have launched something, and not returned yet
    unsigned operator_count;
    // The launch or the transfers of the call that the thread is in.
    struct open_work call;
    struct batch batch;
    bool has_batch, is_held, is_launching;
    struct transfer transfers[CALL_TRANSFERS];
    unsigned transfer_count;
};

static _Thread_local struct recording_thread *self;
static pthread_key_t thread_key;
static _Atomic uint64_t launches;
static atomic_bool has_managed;

static void free_thread(void *thread)
{
    free(self->targets.items);
    free(thread);
    self = NULL;
}

static void make_key(void)
{
    pthread_key_create(&thread_key, free_thread);
}

static bool have_thread(void)
{
    static pthread_once_t made = PTHREAD_ONCE_INIT;
    static _Atomic uint32_t threads;
    if (self)
        return true;
    pthread_once(&made, make_key);
    pthread_setspecific(thread_key, self = calloc(1, sizeof *self));
    if (self)
        self->number = threads++;
    else
        report_gap("the program had no memory left, so some of the run has no digests");
    return self;
}

static struct targets *fresh_targets(const struct venue *venue)
{
    self->targets.count = 0;
    self->targets.is_partial = false;
    self->targets.device = venue->device;
    return &self->targets;
}

static bool begin_batch(struct batch *batch, const struct open_work *open)
{
    struct wire_work work = open->work;
    work.output_count = self->targets.count;
    work.stream = open->venue.stream == CU_STREAM_PER_THREAD ? ~(uint64_t)self->number
                  : open->venue.stream == CU_STREAM_LEGACY   ? 0
                                                             : (uintptr_t)open->venue.stream;
    work.is_partial |= self->targets.is_partial || !work.output_count;
    *batch = (struct batch){open->venue.station, open->venue.stream, .count = 0};
    return batch_begin(batch, work, self->targets.items);
}

// For work that has been queued, once its targets are chosen.
static void record(const struct open_work *open, bool waits)
{
    struct batch batch;
    if (!begin_batch(&batch, open))
        return;
    batch_digest(&batch, self->targets.items, false);
    if (waits && batch_await(&batch))
        targets_note_pointers();
    batch_end(&batch, true);
    if (waits)
        queue_collect();
}

static void record_without_digests(const struct open_work *open)
{
    fresh_targets(&open->venue);
    record(open, false);
}

// Outside the program's driver calls, except for a graph's node.
static void take_results(int depth, const struct tensor_list *results)
{
    if (!self || !self->operator_count || self->operators[self->operator_count - 1].depth != depth || !link_is_up())
        return;
    struct open_work *open = &self->operators[--self->operator_count];
    bool was_own_call = is_own_call;
    is_own_call = true;
    if (!was_own_call)
        turn_enter();
    // A library may have made the last launch in a stream of its own, and may have destroyed that since.
    if (depth != NODE_DEPTH)
        torch_current_stream(open->venue.device, (void **)&open->venue.stream);
    struct targets *targets = fresh_targets(&open->venue);
    bool can_digest = open->venue.station && !streams_are_capturing();
    bool pushed = can_digest && context_enter(open->venue.context);
    for (uint32_t i = 0; can_digest && i < results->count; i++)
        targets_add_tensor(targets, &results->items[i], i);
    targets->is_partial |= results->is_partial;
    record(open, false);
    context_leave(pushed);
    if (!was_own_call)
        turn_leave();
    is_own_call = was_own_call;
}

// An operator's launches get one set of digests, of what it returns. So its workspaces do not count, and neither does
// how many kernels it takes.
static void join_operator(const struct open_work *launch)
{
    struct open_work *open = self->operator_count ? &self->operators[self->operator_count - 1] : NULL;
    if (!open || open->depth != launch->depth) {
        if (self->operator_count == OPEN_OPERATORS) {
            record_without_digests(launch);
            return;
        }
        self->operators[self->operator_count++] = *launch;
        results_await(launch->depth, take_results);
        return;
    }
    struct wire_work *work = &open->work;
    work->launch_count += work->launch_count < WORK_LAUNCHES;
    work->launches[work->launch_count - 1] = launch->work.launches[0];
    work->deed = launch->work.deed;
    work->number = launch->work.number;
    open->venue = launch->venue;
}

// A graph's nodes know only the first results of an operator, and those only at its last launch.
static void close_nodes(uint64_t operation)
{
    static _Thread_local uint64_t latest;
    if (self->operator_count && self->operators[self->operator_count - 1].depth == NODE_DEPTH && operation != latest)
        record_without_digests(&self->operators[--self->operator_count]);
    latest = operation;
}

// Begins `self->call`. NULL when its site cannot be recorded.
static const struct digest_site *open_call(const struct call *call, enum deed deed, const struct known_kernel *kernel,
                                           const struct wire_shape *shape)
{
    struct torch_place place = torch_place();
    const struct digest_site *site = site_of_call(call, deed, kernel, shape, &place);
    close_nodes(place.depth == NODE_DEPTH ? place.operation : 0);
    if (!site) {
        static atomic_bool said;
        if (!atomic_exchange(&said, true))
            report_gap("the program has more places and shapes of launches than digests can be recorded for");
        return NULL;
    }
    self->call = (struct open_work){{{site_take_turn(site)},
                                     deed,
                                     1,
                                     .thread = self->number,
                                     .number = deed == DEED_LAUNCH ? ++launches : launches},
                                    .depth = place.depth};
    torch_steps(&self->call.work.step);
    return site;
}

// Shows the engine the launch, which then fetches what it needs to replay it.
static bool hold(const struct call *call, struct watched_launch *watched)
{
    struct wire_launch *launch = &watched->message;
    if (!turn_take())
        return false;
    code_send(&watched->kernel.handle);
    call_describe(call, &launch->call);
    launch->held = true;
    launch->slot = self->call.work.launches->site;
    launch->ordinal = self->call.work.launches->turn;
    struct iovec parts[] = {{launch, sizeof *launch},
                            {watched->parameters, launch->parameters_size},
                            {(char *)watched->kernel.name, strnlen(watched->kernel.name, WIRE_NAME_MAX)}};
    return link_send(MESSAGE_WANTED, parts, sizeof parts / sizeof *parts) &&
           serve_event(watched->kernel.context, watched);
}

static void aim_at_arguments(const struct digest_site *site, const struct watched_launch *watched)
{
    struct targets *targets = &self->targets;
    uint32_t size = watched->message.parameters_size;
    for (uint32_t i = 0; i < site->output_count; i++) {
        struct tensor output = site->outputs[i];
        uint64_t offset = output.address * sizeof output.address;
        if (offset + sizeof output.address <= size) {
            memcpy(&output.address, watched->parameters + offset, sizeof output.address);
            targets_add_tensor(targets, &output, i);
        }
    }
    if (site->output_count)
        return;
    self->call.work.arguments = targets_add_arguments(targets, watched->parameters, size, site->format);
    for (uint32_t i = 0; i < site->variable_count && i < PLAN_VARIABLES; i++)
        targets_add_variable(targets, site->variables[i], i, site->format);
    targets->is_partial |= site->variable_count > PLAN_VARIABLES;
}

// Its stream is not the one in which the program goes on to use its results.
static bool is_exchange(const struct attempt *attempt)
{
    const char *op = attempt->afar ? NULL : torch_operator_name();
    return attempt->afar || (op && (strstr(op, "c10d") || strstr(op, "param_comms")));
}

void digests_begin_launch(const struct call *call, const struct attempt *attempt, struct watched_launch *watched)
{
    const struct known_kernel *kernel = &watched->kernel;
    struct wire_launch *launch = &watched->message;
    watched->kernel = known_kernel(attempt->function, attempt->stream, "(CUDA graph)");
    enum problem obstacle = budget_admit(kernel, attempt->shape.obstacle);
    struct order order = order_enqueue(attempt->stream);
    struct wire_shape shape = known_shape(kernel, attempt->shape);
    shape.obstacle = PROBLEM_NONE;
    const struct digest_site *site = problem_lapses[obstacle] != LAPSE_LEFT_OUT && have_thread()
                                         ? open_call(call, DEED_LAUNCH, kernel, &shape)
                                         : NULL;
    if (!site)
        return;
    struct open_work *open = &self->call;
    self->is_launching = true;
    open->work.order = order;
    open->venue = (struct venue){kernel->context, NULL, attempt->stream, kernel->device};
    bool is_wanted_now = is_wanted(*open->work.launches);
    if (obstacle || attempt->only_counted || !kernel->context || is_exchange(attempt))
        return;
    bool pushed = context_enter(kernel->context);
    open->venue.station = station_of(kernel->context, kernel->context_id);
    if (!open->depth || is_wanted_now) {
        *launch = (struct wire_launch){.shape = shape};
        bool packed = code_pack_parameters(&kernel->handle, attempt->arguments, attempt->extra, watched->parameters,
                                           sizeof watched->parameters, &launch->parameters_size);
        fresh_targets(&open->venue);
        if (packed && !open->depth)
            aim_at_arguments(site, watched);
        self->has_batch = !open->depth && begin_batch(&self->batch, open);
        if (self->has_batch)
            batch_digest(&self->batch, self->targets.items, true);
        self->is_held = packed && is_wanted_now && hold(call, watched);
    }
    context_leave(pushed);
}

void digests_end_launch(bool succeeded)
{
    if (!self || !self->is_launching)
        return;
    if (self->is_held)
        serve_outcome(succeeded);
    if (self->has_batch) {
        bool pushed = context_enter(self->call.venue.context);
        if (succeeded)
            batch_digest(&self->batch, self->targets.items, false);
        batch_end(&self->batch, succeeded);
        context_leave(pushed);
    } else if (succeeded) {
        (self->call.depth ? join_operator : record_without_digests)(&self->call);
    }
    self->is_launching = self->has_batch = self->is_held = false;
}

// CUDA Programming Guide, "Unified Memory on Windows, WSL, and Tegra":
// there the host may not touch managed memory from any launch until it next waits, and after a copy it need not wait.
static bool may_follow_transfer(uint32_t device)
{
    int is_concurrent = 0;
    return !has_managed || (driver.cuDeviceGetAttribute(&is_concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
                                                        (CUdevice)device) == CUDA_SUCCESS &&
                            is_concurrent);
}

static struct venue venue_of(CUstream stream)
{
    struct known_kernel none = known_kernel(NULL, stream, "");
    none.context = may_follow_transfer(none.device) ? none.context : NULL;
    bool pushed = none.context && context_enter(none.context);
    struct venue venue = {none.context, none.context ? station_of(none.context, none.context_id) : NULL, stream,
                          none.device};
    context_leave(pushed);
    return venue;
}

// Once the driver has taken the call, its bounds are known to be right. Where the call waited for its stream, the
// program may go on to change the memory in any other, so the digest is waited for too.
static void end_transfers(struct call *call)
{
    struct open_work *open = &self->call;
    unsigned count = self->transfer_count;
    self->transfer_count = 0;
    if (!call->succeeded || !link_is_up())
        return;
    const struct transfer *first = self->transfers;
    open->venue = venue_of(call_stream(call));
    if (open->depth && first->kind != TRANSFER_DOWNLOAD) {
        join_operator(open);
        return;
    }
    bool pushed = open->venue.station && context_enter(open->venue.context);
    struct targets *targets = fresh_targets(&open->venue);
    for (unsigned i = 0; open->venue.station && i < count && i < CALL_TRANSFERS; i++)
        targets_add_transfer(targets, &self->transfers[i]);
    targets->is_partial |= count > CALL_TRANSFERS;
    record(open, call->handler->flags & CALL_AWAITS_STREAM ||
                     (first->kind == TRANSFER_DOWNLOAD && !is_pinned_memory(first->destination, 1)));
    context_leave(pushed);
}

void digests_take_transfer(const struct call *call, const struct transfer *transfer, const struct order *order)
{
    static const enum deed deeds[] = {[TRANSFER_UPLOAD] = DEED_UPLOAD,
                                      [TRANSFER_DOWNLOAD] = DEED_DOWNLOAD,
                                      [TRANSFER_COPY] = DEED_COPY,
                                      [TRANSFER_FILL] = DEED_FILL};
    if (transfer->kind == TRANSFER_ALLOCATE)
        queue_note_allocation(transfer->destination, transfer->size);
    if (transfer->kind == TRANSFER_ALLOCATE || transfer->kind == TRANSFER_FREE)
        targets_note_allocation(transfer, call->handler->stream_offset);
    has_managed |= transfer->kind == TRANSFER_ALLOCATE && strstr(call->name, "Managed");
    // Unlike freeing, these need not wait for the GPU.
    if (transfer->kind == TRANSFER_FREE && (strstr(call->name, "Unmap") || strstr(call->name, "Unregister")))
        queue_drain();
    // A graph's own copies and fills end with no call of theirs.
    if (transfer->kind >= TRANSFER_ALLOCATE || strstr(call->name, "Graph") || !have_thread())
        return;
    if (!self->transfer_count) {
        if (!open_call(call, deeds[transfer->kind], NULL, &(struct wire_shape){0}))
            return;
        self->call.work.order = *order;
        calls_then(end_transfers);
    }
    if (self->transfer_count++ < CALL_TRANSFERS)
        self->transfers[self->transfer_count - 1] = *transfer;
}
