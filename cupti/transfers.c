// Turns copies, memsets, allocations, frees and waits into events.
#include "cupti/budget.h"
#include "cupti/calls.h"
#include "cupti/deferred.h"
#include "cupti/digests.h"
#include "cupti/peek.h"
#include "cupti/serve.h"
#include "cupti/shown.h"
#include "cupti/staging.h"
#include "cupti/turn.h"
#include "interpose/host.h"

#include <string.h>

// Frameworks clear memory dozens of times in each step.
enum { DESCRIBED_OF_A_KIND = 256 };

// Whether a finding may come to name the line of this transfer.
static bool is_worth_describing(const struct transfer *transfer)
{
    static _Atomic uint64_t counts[TRANSFER_FREE];
    bool is_worth = transfer->kind == TRANSFER_UPLOAD ||
                    (transfer->kind < TRANSFER_FREE && counts[transfer->kind]++ < DESCRIBED_OF_A_KIND);
    return transfer->poison_tag || (is_worth && !budget_is_spent());
}

// The driver API's "API synchronization behavior". Whether an allocation waits is left open there, so it is taken to.
static void place_in_order(const struct call *call, struct wire_transfer *message)
{
    const struct transfer *transfer = &message->transfer;
    bool waits = call->handler->flags & CALL_AWAITS_STREAM;
    if (transfer->kind == TRANSFER_WAIT)
        return;
    bool has_stream = call->handler->stream_offset, is_between_devices = !has_stream && strstr(call->name, "Peer");
    if ((transfer->kind >= TRANSFER_ALLOCATE && !has_stream) || is_between_devices)
        order_await_all();
    message->order = order_enqueue(call_stream(call));
    if (is_between_devices ||
        (transfer->kind == TRANSFER_FILL && !has_stream && find_allocation(transfer->destination).host_visible))
        order_await(call_stream(call));
    if (transfer->kind == TRANSFER_UPLOAD && !waits)
        message->is_refilled = staging_is_refilled(transfer, &message->order);
    if (transfer->kind == TRANSFER_FREE)
        staging_forget(transfer->destination, transfer->size);
    if (transfer->kind == TRANSFER_DOWNLOAD && !waits && message->order.is_known &&
        !is_pinned_memory(transfer->destination, 1))
        order_await(call_stream(call));
    else if (transfer->kind == TRANSFER_DOWNLOAD)
        staging_note_download(transfer, &message->order);
}

// The engine has to know what an exchange has brought before the host reads it, or anything overwrites it.
static void catch_up(CUstream stream, const struct transfer *transfer)
{
    if (transfer->kind == TRANSFER_DOWNLOAD)
        late_scans_await_stream(stream);
    show_sightings();
    late_scans_meet(stream, &transfer->destination, sizeof transfer->destination);
}

// The source is read once more, for the engine. That is no work of the program's, so it has no order.
static void show_what_arrived(struct call *call)
{
    struct wire_transfer message = {.held = true};
    CUcontext context = NULL;
    if (!call->succeeded || !link_is_up() || !peek_finds_nan(&message.transfer) || !link_shared()->backstop ||
        streams_are_capturing() || driver.cuCtxGetCurrent(&context) != CUDA_SUCCESS || !turn_take())
        return;
    call_describe(call, &message.call);
    if (link_send(MESSAGE_TRANSFER, &(struct iovec){&message, sizeof message}, 1))
        serve_event(context, NULL);
}

void transfers_report(const struct call *call, struct transfer transfer)
{
    CUstream stream = call_stream(call);
    catch_up(stream, &transfer);
    bool reads = transfer.kind == TRANSFER_DOWNLOAD || transfer.kind == TRANSFER_WAIT,
         searched = engine_wants_to_search(transfer.kind),
         following = reads ? searched || engine_wants_downloads() : engine_wants_launches();
    // A captured call only adds a node to a graph.
    if (!transfer.size || !transfer.rows || stream_is_capturing(stream))
        return;
    struct wire_transfer message = {.transfer = transfer};
    uint64_t start = nanoseconds();
    CUcontext context = NULL;
    place_in_order(call, &message);
    if (digests_are_on()) {
        digests_take_transfer(call, &transfer, &message.order);
        return;
    }
    if (watch_options->overhead && transfer.kind == TRANSFER_DOWNLOAD && !engine_wants_downloads() &&
        peek_later(&transfer)) {
        searched = following = false;
        if (call->handler->flags & CALL_AWAITS_STREAM)
            calls_then(show_what_arrived);
    }
    message.held = (searched || (transfer.kind == TRANSFER_DOWNLOAD && following)) && !streams_are_capturing() &&
                   driver.cuStreamGetCtx(stream, &context) == CUDA_SUCCESS && turn_take();
    bool described = following || is_worth_describing(&transfer);
    (described ? call_describe : call_name)(call, &message.call);
    struct iovec part = {&message, described ? sizeof message : offsetof(struct wire_transfer, call.range)};
    if (!following)
        link_send_later(MESSAGE_TRANSFER, part);
    else if (link_send(MESSAGE_TRANSFER, &part, 1) && message.held)
        serve_event(context, NULL);
    budget_charge(nanoseconds() - start);
}

void transfers_report_wait(const struct call *call)
{
    if (digests_are_on())
        queue_collect();
    show_sightings();
    if (watch_options->overhead)
        calls_then(show_what_arrived);
    if (engine_wants_downloads() || engine_wants_to_search(TRANSFER_WAIT))
        transfers_report(call, (struct transfer){.kind = TRANSFER_WAIT, .size = 1, .rows = 1});
}

void transfers_report_empty(struct byte_run storage)
{
    if (streams_are_capturing() || digests_are_on())
        return;
    deferred_settle();
    struct wire_transfer message = {{.kind = TRANSFER_ALLOCATE,
                                     .destination = storage.start,
                                     .size = storage.end - storage.start,
                                     .rows = 1,
                                     .is_unwritten = true,
                                     .is_of_pool = true},
                                    order_for_pool(),
                                    .call.name = "PyTorch's pool"};
    python_describe(&message.call.script);
    names_describe(&message.call.names);
    link_send_later(MESSAGE_TRANSFER, (struct iovec){&message, sizeof message});
}
