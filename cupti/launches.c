#include "cupti/launches.h"
#include "cupti/budget.h"
#include "cupti/deferred.h"
#include "cupti/digests.h"
#include "cupti/order.h"
#include "cupti/peaks.h"
#include "cupti/refusals.h"
#include "cupti/screens.h"
#include "cupti/serve.h"
#include "cupti/shown.h"
#include "cupti/turn.h"
#include "interpose/host.h"

#include <pthread.h>
#include <stdlib.h>

enum { SHORTCUTS = 509 };

// How a kernel was last counted while the overhead budget was spent.
struct shortcut {
    CUfunction function;
    uint64_t generation;
    struct kernel_history *history;
    _Atomic uint64_t *tally;
    uint32_t slot;
};

// A thread's own.
struct launcher {
    struct watched_launch launch;
    struct shortcut shortcuts[SHORTCUTS];
};

static pthread_once_t key_made = PTHREAD_ONCE_INIT;
static pthread_key_t launch_key;
static _Thread_local struct launcher *own_launcher;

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
    own_launcher = NULL;
    free(launch);
}

static void make_key(void)
{
    pthread_key_create(&launch_key, free_launch);
}

// NULL without memory.
static struct watched_launch *this_threads_launch(void)
{
    if (own_launcher)
        return &own_launcher->launch;
    pthread_once(&key_made, make_key);
    pthread_setspecific(launch_key, own_launcher = calloc(1, sizeof *own_launcher));
    return own_launcher ? &own_launcher->launch : NULL;
}

static struct shortcut *shortcut_for(CUfunction function)
{
    return &own_launcher->shortcuts[(uintptr_t)function / sizeof(void *) % SHORTCUTS];
}

// Under a budget nearly every launch ends here, so this asks the driver nothing and takes no lock.
static bool take_shortcut(struct watched_launch *watched, const struct attempt *attempt)
{
    const struct shortcut *shortcut = shortcut_for(attempt->function);
    if (shortcut->function != attempt->function || shortcut->generation != known_generation() ||
        (!attempt->only_counted && timing_is_due(shortcut->slot)) ||
        !budget_passes_over(shortcut->history, attempt->shape.obstacle))
        return false;
    timing_pass_over(shortcut->slot);
    late_scans_meet(attempt->stream, NULL, 0);
    shortcut->history->launches++;
    patience_queue(&shortcut->history->work, attempt->stream, false);
    watched->tally = shortcut->tally;
    shown_note_skip();
    return true;
}

// Returns whether the engine has to see the launch. It sees all that may send a finding's values elsewhere.
static bool look_at(struct watched_launch *watched, bool defers)
{
    struct wire_launch *launch = &watched->message;
    bool from_afar = is_watched_from_afar(launch->shape.obstacle), flagged = from_afar;
    if (launch->screening.scout && !defers) {
        // This thread may wait for a kernel that waits for another thread, which may be waiting to take its turn.
        turn_leave();
        flagged = screen_now(watched);
        turn_enter();
    } else if (!launch->shape.obstacle && late_scans_are_unread()) {
        late_scans_await_stream(watched->scouted.stream);
    }
    show_sightings();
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

static void pack_captured(struct watched_launch *watched, const struct attempt *attempt)
{
    struct kernel_handle kernel = code_find_kernel(attempt->function);
    uint32_t *size = &watched->message.parameters_size;
    if (!kernel.name || !code_pack_parameters(&kernel, attempt->arguments, attempt->extra, watched->parameters,
                                              sizeof watched->parameters, size))
        *size = 0;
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
    if (watched->captured_threads)
        pack_captured(watched, attempt);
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
    *launch =
        (struct wire_launch){.shape = known_shape(kernel, attempt->shape), .ordinal = ++kernel->history->launches};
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
        kernel,          attempt->stream,      &launch->shape, watched->parameters, launch->parameters_size,
        launch->ordinal, call_runs_graph(call)};
    watched->has_call = false;
    bool defers = launch->screening.scout && !late_scans_are_unread() && deferred_begin(watched);
    bool flagged = look_at(watched, defers);
    watched->was_skipped = !defers && try_to_skip(watched, flagged);
    watched->awaited = !defers && !watched->was_skipped && show(call, watched);
    if (attempt->afar == PROBLEM_EXCHANGE || kernel->history->exchanges) {
        patience_note_exchange();
        // Its peers wait for it, and write to this GPU.
        order_await_all();
        order_note_outsider();
    }
    // Not until its scout has been waited for, which comes before it.
    if (!watched->run.ticket)
        patience_queue(&kernel->history->work, attempt->stream,
                       !launch->shape.obstacle && link_shared()->slots[launch->slot].ends_alone);
    if (watched->tally && launch->shape.obstacle == PROBLEM_BUDGET)
        *shortcut_for(attempt->function) =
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
        watched->has_call = false;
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
                                         &count) != CUDA_SUCCESS ||
        count != 1)
        return;
    names_capture((struct graph_key){*nodes, watched->captured_threads});
    captures_keep_blocks(watched->parameters, watched->message.parameters_size);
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
    if (deferred_end(call, watched, succeeded) || (!watched->awaited && !watched->scan.scout))
        return;
    uint64_t start = nanoseconds();
    if (watched->awaited)
        serve_outcome(succeeded);
    watched->awaited = false;
    if (watched->scan.scout) {
        turn_leave();
        bool shown = scan_read(&watched->scan, &watched->message.sighting);
        turn_enter();
        if (shown && succeeded) {
            engine_expect_launch();
            show(call, watched);
        }
    }
    budget_charge(nanoseconds() - start);
}
