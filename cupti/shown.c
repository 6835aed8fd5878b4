#include "cupti/shown.h"
#include "cupti/order.h"
#include "cupti/peaks.h"
#include "cupti/serve.h"
#include "cupti/turn.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { SLOT_CHOICES = 8 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t slot_keys[WIRE_SHAPES];
static bool device_sent[WIRE_DEVICES];
static atomic_bool skipped_any;

// With the lock held. Returns the shape's key. Two shapes that shared a slot would send a message at every turn.
static uint64_t choose_slot(struct wire_launch *launch)
{
    uint64_t key = code_hash(&launch->shape, sizeof launch->shape);
    for (unsigned choice = 0; choice < SLOT_CHOICES; choice++) {
        launch->slot = (uint32_t)(((key ^ key >> 32) + choice) % WIRE_SHAPES);
        if (!slot_keys[launch->slot] || slot_keys[launch->slot] == key)
            break;
    }
    return key;
}

bool is_only_counted(const struct wire_launch *launch)
{
    return problem_lapses[launch->shape.obstacle] == LAPSE_LEFT_OUT || launch->shape.obstacle == PROBLEM_PROFILER;
}

void shown_note_skip(void)
{
    if (!skipped_any)
        skipped_any = true;
}

bool shown_only_if_flagged(struct watched_launch *watched)
{
    struct wire_launch *launch = &watched->message;
    pthread_mutex_lock(&lock);
    uint64_t key = choose_slot(launch);
    bool is_known = slot_keys[launch->slot] == key;
    pthread_mutex_unlock(&lock);
    return is_known && !engine_wants_launches() && link_shared()->slots[launch->slot].skippable;
}

// The engine needs to see one launch of each shape that is only counted, however busy it is.
bool try_to_skip(struct watched_launch *watched, bool flagged)
{
    struct wire_launch *launch = &watched->message;
    bool unwatched = is_only_counted(launch);
    pthread_mutex_lock(&lock);
    uint64_t key = choose_slot(launch);
    __auto_type slot = &link_shared()->slots[launch->slot];
    flagged |= slot->stands_in && launch->screening.watch != WATCH_SCOUTED;
    bool skipped =
        slot_keys[launch->slot] == key && (unwatched || (!flagged && !engine_wants_launches() && slot->skippable));
    if (skipped && !unwatched)
        slot->skippable--;
    if (!skipped)
        engine_expect_launch();
    else
        skipped_any = true;
    if (skipped)
        order_note_unseen();
    watched->tally = skipped ? &slot->skipped[launch->screening.watch] : NULL;
    pthread_mutex_unlock(&lock);
    return skipped;
}

static bool send_launch(struct wire_launch *launch, const char *name, uint8_t *parameters)
{
    pthread_mutex_lock(&lock);
    if (!device_sent[launch->shape.device]) {
        struct wire_device device = driver_describe_device((CUdevice)launch->shape.device);
        device_sent[launch->shape.device] = link_send(MESSAGE_DEVICE, &(struct iovec){&device, sizeof device}, 1);
    }
    uint64_t key = choose_slot(launch);
    launch->timed = timing_take(launch->slot, slot_keys[launch->slot] != key);
    slot_keys[launch->slot] = key;
    for (unsigned watch = 0; watch < WATCH_COUNT; watch++)
        launch->skipped[watch] = atomic_exchange(&link_shared()->slots[launch->slot].skipped[watch], 0);
    launch->after_skips = atomic_exchange(&skipped_any, false);
    struct iovec parts[] = {
        {launch, sizeof *launch}, {parameters, launch->parameters_size}, {(char *)name, strnlen(name, WIRE_NAME_MAX)}};
    bool sent = link_send(MESSAGE_LAUNCH, parts, sizeof parts / sizeof *parts);
    pthread_mutex_unlock(&lock);
    return sent;
}

// Returns whether the event is held. One that is watched from afar is held only when the engine needs the GPU.
static bool hold(struct wire_launch *launch, const struct known_kernel *kernel)
{
    bool from_afar = is_watched_from_afar(launch->shape.obstacle);
    bool wanted = !from_afar ? !launch->shape.obstacle
                             : launch->sighting.sent ||
                                   (!(launch->ordinal & (launch->ordinal - 1)) && !late_scans_are_loaded(kernel));
    launch->held = wanted && turn_take();
    if (wanted && !launch->held && !from_afar)
        launch->shape.obstacle = PROBLEM_OVERLAP;
    if (!launch->held)
        turn_give_back();
    else if (!from_afar)
        code_send(&kernel->handle);
    return launch->held;
}

void show_sightings(void)
{
    for (struct late_sighting *seen; (seen = late_scans_read()); free(seen)) {
        engine_expect_launch();
        seen->message.held = false;
        bool held = context_lives((struct context_identity){seen->kernel.whole, seen->kernel.context_id}) &&
                    hold(&seen->message, &seen->kernel);
        if (send_launch(&seen->message, "", seen->parameters) && held)
            serve_event(seen->kernel.whole, NULL);
    }
}

void describe_launch(const struct call *call, struct watched_launch *watched)
{
    struct wire_launch *launch = &watched->message;
    if (watched->has_call)
        return;
    watched->has_call = true;
    // No finding will ask where a launch that is left out was made.
    (is_only_counted(launch) ? call_name : call_describe)(call, &launch->call);
    launch->tensor_count = 0;
    if (!launch->shape.obstacle)
        torch_describe_tensors(launch, watched->parameters);
    launch->call.names.peaks = is_only_counted(launch) ? 0 : peaks_address(&watched->kernel);
}

bool show(const struct call *call, struct watched_launch *watched)
{
    struct wire_launch *launch = &watched->message;
    hold(launch, &watched->kernel);
    describe_launch(call, watched);
    bool sent = send_launch(launch, watched->kernel.name, watched->parameters);
    tensors_release(launch->call.names.operation);
    return sent && launch->held && serve_event(watched->kernel.context, launch->sighting.sent ? NULL : watched);
}
