#include "cupti/launches.h"
#include "cupti/budget.h"
#include "cupti/digests.h"
#include "cupti/order.h"
#include "cupti/peaks.h"
#include "cupti/refusals.h"
#include "cupti/serve.h"
#include "cupti/turn.h"
#include "interpose/host.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// A stopped or stale scout asks the engine for a scan, which can only be loaded while the GPU is idle.
enum { SLOT_CHOICES = 8, STOPS_SHOWN = 8 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t slot_keys[WIRE_SHAPES];
static pthread_once_t key_made = PTHREAD_ONCE_INIT;
static pthread_key_t launch_key;
static _Thread_local struct watched_launch *own_launch;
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

static bool is_only_counted(const struct wire_launch *launch)
{
    return problem_lapses[launch->shape.obstacle] == LAPSE_LEFT_OUT || launch->shape.obstacle == PROBLEM_PROFILER;
}

// The engine needs to see one launch of each shape that is only counted, however busy it is.
static bool try_to_skip(struct watched_launch *watched, bool flagged)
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

enum watch launch_watch_from_afar(struct watched_launch *watched, const char *scan)
{
    struct wire_launch *launch = &watched->message;
    if (!launch->shape.obstacle) {
        watched->kernel.history->exchanges = true;
        launch->shape.obstacle = PROBLEM_EXCHANGE;
    }
    if (!watched->late && late_scans_load(&watched->kernel, scan))
        watched->late = late_scan_begin(&watched->scouted, &launch->screening.watch);
    return launch->screening.watch;
}

bool launch_screen(struct watched_launch *watched)
{
    struct wire_screening *screening = &watched->message.screening;
    screening->watch = WATCH_NONE;
    if (watched->message.parameters_size > SCOUTED_PARAMETERS_MAX)
        return false;
    struct loaded_scout *scout = scouts_at(screening->scout);
    enum scouting result = scout->has_twin ? scouts_run(&watched->scouted, screening) : SCOUTING_STOPPED;
    screening->stopped = scout->has_twin && result == SCOUTING_STOPPED;
    if (result == SCOUTING_LATE)
        watched->message.shape.obstacle = PROBLEM_BUSY;
    if (result != SCOUTING_STOPPED && !screening->stale) {
        screening->watch = result == SCOUTING_SEEN    ? WATCH_SCOUTED
                           : result == SCOUTING_MUTED ? WATCH_MUTED
                                                      : WATCH_NONE;
        return screening->picture;
    }
    if (!scout->patterns)
        return screening->picture || (scout->stops_shown < STOPS_SHOWN && ++scout->stops_shown);
    screening->watch =
        watched->scan.scout ? watched->scan.watch : scan_begin(&watched->scan, &watched->scouted, screening->scout);
    return screening->picture;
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

void launches_show_sightings(void)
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

// Returns whether the engine waits for the launch's outcome.
static bool show(const struct call *call, struct watched_launch *watched)
{
    struct wire_launch *launch = &watched->message;
    hold(launch, &watched->kernel);
    // No finding will ask where a launch that is left out was made.
    (is_only_counted(launch) ? call_name : call_describe)(call, &launch->call);
    launch->tensor_count = 0;
    if (!launch->shape.obstacle)
        torch_describe_tensors(launch, watched->parameters);
    launch->call.names.peaks = is_only_counted(launch) ? 0 : peaks_address(&watched->kernel);
    return send_launch(launch, watched->kernel.name, watched->parameters) && launch->held &&
           serve_event(watched->kernel.context, launch->sighting.sent ? NULL : watched);
}

static enum problem obstacle_to(struct watched_launch *watched, const struct attempt *attempt)
{
    const struct known_kernel *kernel = &watched->kernel;
    if (!attempt->shape.obstacle && attempt->afar != PROBLEM_DEVICE_LAUNCH && !streams_are_capturing() &&
        known_to_be_refused(kernel, &attempt->shape))
        return PROBLEM_REFUSED;
    enum problem left_out = budget_admit(kernel, attempt->shape.obstacle);
    if (left_out)
        return left_out;
    bool packed = code_pack_parameters(&kernel->handle, attempt->arguments, attempt->extra, watched->parameters,
                                       sizeof watched->parameters, &watched->message.parameters_size);
    if (streams_are_capturing())
        return PROBLEM_CAPTURING;
    enum problem afar = kernel->history->exchanges ? PROBLEM_EXCHANGE : attempt->afar;
    if (!afar && patience_is_spent())
        return PROBLEM_BUSY;
    return packed ? afar : PROBLEM_PARAMETERS;
}

static void free_launch(void *launch)
{
    own_launch = NULL;
    free(launch);
}

static void make_key(void)
{
    pthread_key_create(&launch_key, free_launch);
}

// NULL without memory.
static struct watched_launch *this_threads_launch(void)
{
    if (own_launch)
        return own_launch;
    pthread_once(&key_made, make_key);
    pthread_setspecific(launch_key, own_launch = calloc(1, sizeof *own_launch));
    return own_launch;
}

static struct shortcut *shortcut_for(struct watched_launch *watched, CUfunction function)
{
    return &watched->shortcuts[(uintptr_t)function / sizeof(void *) % SHORTCUTS];
}

// Under a budget nearly every launch ends here, so this asks the driver nothing and takes no lock.
static bool take_shortcut(struct watched_launch *watched, const struct attempt *attempt)
{
    const struct shortcut *shortcut = shortcut_for(watched, attempt->function);
    if (shortcut->function != attempt->function || shortcut->generation != known_generation() ||
        (!attempt->only_counted && timing_is_due(shortcut->slot)) ||
        !budget_passes_over(shortcut->history, attempt->shape.obstacle))
        return false;
    timing_pass_over(shortcut->slot);
    late_scans_meet(attempt->stream, NULL, 0);
    shortcut->history->launches++;
    patience_queue(&shortcut->history->work, attempt->stream, false);
    watched->tally = shortcut->tally;
    if (!skipped_any)
        skipped_any = true;
    return true;
}

// Returns whether the engine has to see the launch. It sees all that may send a finding's values elsewhere.
static bool look_at(struct watched_launch *watched)
{
    struct wire_launch *launch = &watched->message;
    bool from_afar = is_watched_from_afar(launch->shape.obstacle), flagged = from_afar;
    if (launch->screening.scout) {
        // This thread may wait for a kernel that waits for another thread, which may be waiting to take its turn.
        turn_leave();
        flagged = launch_screen(watched);
        turn_enter();
    } else if (!launch->shape.obstacle && late_scans_are_unread()) {
        late_scans_await_stream(watched->scouted.stream);
    }
    launches_show_sightings();
    late_scans_meet(watched->scouted.stream, !launch->shape.obstacle || from_afar ? watched->parameters : NULL,
                    launch->parameters_size);
    if (from_afar)
        watched->late = late_scan_begin(&watched->scouted, &launch->screening.watch);
    return flagged;
}

// Nothing is put in the stream of a launch that the user has left out, or that cannot be watched for the GPU's state.
static void start_timer(struct watched_launch *watched, const struct attempt *attempt)
{
    const struct wire_launch *launch = &watched->message;
    enum problem obstacle = launch->shape.obstacle;
    if (attempt->only_counted || !watched->kernel.context || streams_are_capturing() ||
        (obstacle != PROBLEM_BUDGET && (is_only_counted(launch) || obstacle == PROBLEM_BUSY)))
        return;
    if (timing_is_due(launch->slot))
        watched->timer =
            timing_begin(launch->slot, (struct context_identity){watched->kernel.whole, watched->kernel.context_id},
                         attempt->stream);
    else
        timing_pass_over(launch->slot);
}

void launch_begin(const struct call *call, const struct attempt *attempt)
{
    struct watched_launch *watched = this_threads_launch();
    if (!watched)
        return;
    if (torch_has_names_to_learn()) {
        turn_leave();
        torch_learn_names();
        turn_enter();
    }
    // A captured launch only adds a node to a graph.
    bool captured = stream_is_capturing(attempt->stream);
    watched->captured_threads = captured && names_are_capturable() ? shape_threads(&attempt->shape) : 0;
    watched->capturing = attempt->stream;
    watched->is_described = false;
    if (!captured && digests_are_on())
        digests_begin_launch(call, attempt, watched);
    if (captured || digests_are_on() || (watch_options->overhead && take_shortcut(watched, attempt)))
        return;
    uint64_t start = watch_options->overhead ? nanoseconds() : 0, generation = known_generation();
    const struct known_kernel *kernel = &watched->kernel;
    struct wire_launch *launch = &watched->message;
    watched->kernel =
        known_kernel(attempt->function, attempt->stream,
                     (attempt->shape.obstacle || attempt->afar) && !attempt->function ? "(CUDA graph)" : "(unknown)");
    *launch = (struct wire_launch){.shape = attempt->shape, .ordinal = ++kernel->history->launches};
    launch->shape.device = kernel->device;
    launch->shape.context = kernel->context_id;
    launch->shape.name_hash = kernel->history->name_hash;
    launch->shape.module = kernel->handle.module_id;
    launch->shape.obstacle = obstacle_to(watched, attempt);
    watched->is_described = !attempt->only_counted;
    watched->doomed = launch->shape.obstacle == PROBLEM_REFUSED;
    if (watched->doomed) {
        kernel->history->launches--;
        return;
    }
    launch->order = order_enqueue(attempt->stream);
    if (!launch->shape.obstacle)
        peaks_note_launch(kernel, attempt->stream);
    launch->screening.scout = launch->shape.obstacle ? 0 : kernel->scout;
    watched->scouted = (struct scouted_launch){
        kernel, attempt->stream, &launch->shape, watched->parameters, launch->parameters_size, launch->ordinal};
    bool flagged = look_at(watched);
    watched->awaited = !try_to_skip(watched, flagged) && show(call, watched);
    if (attempt->afar == PROBLEM_EXCHANGE || kernel->history->exchanges) {
        patience_note_exchange();
        // Its peers wait for it, and write to this GPU.
        order_await_all();
        order_note_outsider();
    }
    patience_queue(&kernel->history->work, attempt->stream,
                   !launch->shape.obstacle && link_shared()->slots[launch->slot].ends_alone);
    if (watched->tally && launch->shape.obstacle == PROBLEM_BUDGET)
        *shortcut_for(watched, attempt->function) =
            (struct shortcut){attempt->function, generation, kernel->history, watched->tally, launch->slot};
    start_timer(watched, attempt);
    if (start)
        budget_charge(nanoseconds() - start);
}

void launch_count(const struct call *call, CUfunction function, CUstream stream, enum problem reason)
{
    launch_begin(call, &(struct attempt){function, stream, .shape.obstacle = reason, .only_counted = true});
    launch_end(call, true);
}

// A launch that the driver refuses is not counted.
static void count(const struct call *call, struct watched_launch *watched, bool succeeded)
{
    if (watched->doomed && succeeded) {
        watched->message.shape.obstacle = PROBLEM_UNFORESEEN;
        order_await_all();
        watched->kernel.history->launches++;
        if (!try_to_skip(watched, false))
            show(call, watched);
    }
    if (watched->tally && succeeded)
        ++*watched->tally;
    watched->doomed = false;
    watched->tally = NULL;
}

// The new node is the one that the stream's next will follow.
static void name_captured(const struct watched_launch *watched)
{
    const CUgraphNode *nodes;
    const CUgraphEdgeData *edges;
    size_t count = 0;
    if (driver.cuStreamGetCaptureInfo_v3(watched->capturing, &(CUstreamCaptureStatus){0}, NULL, NULL, &nodes, &edges,
                                         &count) == CUDA_SUCCESS &&
        count == 1)
        names_capture((struct graph_key){*nodes, watched->captured_threads});
}

void launch_end(const struct call *call, bool succeeded)
{
    struct watched_launch *watched = this_threads_launch();
    if (!watched)
        return;
    if (watched->captured_threads && succeeded)
        name_captured(watched);
    watched->captured_threads = 0;
    if (digests_are_on())
        digests_end_launch(succeeded);
    if (!succeeded && watched->is_described)
        refusals_note(call, &watched->kernel, &watched->message.shape);
    timing_end(watched->timer, succeeded);
    watched->timer = NULL;
    late_scan_end(watched->late, call, &watched->message, succeeded);
    watched->late = NULL;
    count(call, watched, succeeded);
    if (!watched->awaited && !watched->scan.scout)
        return;
    uint64_t start = nanoseconds();
    if (watched->awaited)
        serve_outcome(succeeded);
    watched->awaited = false;
    if (watched->scan.scout) {
        turn_leave();
        bool shown = scan_end(&watched->scan, &watched->message.sighting);
        turn_enter();
        if (shown && succeeded) {
            engine_expect_launch();
            show(call, watched);
        }
    }
    budget_charge(nanoseconds() - start);
}
