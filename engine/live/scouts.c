#include "engine/live/scouts.h"

#include "engine/budgets.h"
#include "engine/live/exchanges.h"
#include "engine/live/flags.h"
#include "scout/scan.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

struct loaded {
    struct flags flags;
    bool tried_births, tried_scan;
};

// Why a kernel has no scout.
struct refusal {
    uint64_t module_id;
    const char *text;
    bool hopeless; // it has no scan either
    double due;    // of one that is dear to compile: when it is to be tried again
};

static const char too_dear[] = "its screen would take long to compile, for a run that has been so short";

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// The driver compiles while the program waits, and takes more than proportionally longer over a long text. Returns the
// time from which the run has earned that.
static double when_affordable(struct scouts *scouts, const char *text)
{
    double size = text ? (double)strlen(text) / SCOUT_BYTES_IN_A_SECOND : 0, seconds = size * (1 + size / 2);
    scouts->began = scouts->began > 0 ? scouts->began : seconds_now();
    return seconds <= SECONDS_FOR_ANY_SCOUT ? 0 : scouts->began + seconds * RUN_FOR_A_DEAR_SCOUT;
}

static uint64_t kernel_key(const struct launch *launch)
{
    return hash_pair(hash_pair(launch->module ? launch->module->id : 0, launch->device ? launch->device->ordinal : 0),
                     hash_text(launch->kernel));
}

// Frees the scout's text. Returns NULL, or why it was not loaded.
static const char *load(struct scouts *scouts, struct live_event *event, struct scout scout, uint32_t patterns,
                        struct wire_screening *screening)
{
    struct wire_scout *message = (struct wire_scout *)scouts->shared->window;
    size_t size = scout.text ? strlen(scout.text) : 0;
    if (scout.refusal || size >= WIRE_WINDOW_BYTES - sizeof *message) {
        free(scout.text);
        return scout.refusal ? scout.refusal : "its screen would be too large";
    }
    message->shared_size = scout.shared_size;
    message->may_stop = scout.may_stop;
    message->ends_alone = session_ends_alone(scouts->session, event->launch);
    message->patterns = patterns;
    message->inputs = patterns ? session_scan_inputs(scouts->session, event->launch) : (struct argument_set){0};
    message->hindsight = scout.hindsight;
    memcpy(message->symbols, scout.symbols, sizeof scout.symbols);
    memcpy(message->text, scout.text ? scout.text : "", size + 1);
    free(scout.text);
    uint64_t nanoseconds;
    bool loaded = live_load_scout(event, screening, &nanoseconds);
    scouts->are_cold |= nanoseconds > CACHED_SCOUT_NANOSECONDS;
    return loaded ? NULL : "the driver did not load its screen";
}

static void precompile(struct scouts *scouts, struct scout_request request, bool births)
{
    request.births = births;
    struct scout scout = scout_write(&request);
    if (scout.text && !scout.refusal && when_affordable(scouts, scout.text) <= 0)
        precompiler_add(&scouts->precompiler, scout.text);
    free(scout.text);
}

// An overhead budget would have to pay for writing scouts that may never be used.
static bool works_ahead(const struct scouts *scouts, const struct launch *launch)
{
    return scouts->are_cold && session_kernel_count(scouts->session) >= MANY_KERNELS &&
           launch->screening.economy != ECONOMY_OVERHEAD;
}

// Returns NULL, or why the kernel gets no scout.
static const char *load_scout(struct scouts *scouts, struct live_event *event, const struct scout_request *request,
                              struct wire_screening *screening, double *due)
{
    struct scout scout = scout_write(request);
    if (due && (*due = when_affordable(scouts, scout.text)) > seconds_now())
        scout.refusal = too_dear;
    // A NaN that spreads would otherwise wait for the compiler in every kernel on its way.
    if (scout.text && !scout.refusal && !request->births && works_ahead(scouts, event->launch))
        precompile(scouts, *request, true);
    const char *refusal = load(scouts, event, scout, 0, screening);
    if (refusal)
        return refusal;
    void **loaded = table_at(&scouts->loaded, screening->scout);
    *loaded = *loaded ? *loaded : allocate(1, sizeof(struct loaded));
    *(struct loaded *)*loaded = (struct loaded){.tried_births = request->births};
    return NULL;
}

static bool load_scan(struct scouts *scouts, struct live_event *event, const struct launch *launch,
                      const struct kernel *kernel, struct wire_screening *screening)
{
    uint32_t patterns = scan_choose(kernel, launch->parameters, launch->parameters_size);
    return patterns && !load(scouts, event, (struct scout){.text = scan_write()}, patterns, screening);
}

// Loads the kernel's scout, or failing that the scan.
static void provide_first(struct scouts *scouts, struct live_event *event, const struct launch *launch,
                          const struct scout_request *request, struct wire_screening *screening)
{
    double due = 0;
    const char *refusal =
        launch->clustered ? "it runs in thread block clusters" : load_scout(scouts, event, request, screening, &due);
    if (!refusal)
        return;
    void **slot = table_at(&scouts->refusals, kernel_key(launch));
    struct refusal *kept = *slot = *slot ? *slot : allocate(1, sizeof *kept);
    *kept = (struct refusal){launch->module ? launch->module->id : 0, refusal,
                             !load_scan(scouts, event, launch, request->kernel, screening), due};
    // The number may have been an unloaded kernel's.
    free(table_get(&scouts->loaded, screening->scout));
    table_remove(&scouts->loaded, screening->scout);
}

// Harmless NaNs or infinities would hide a new one behind them, even in the launch where they first show. So a kernel
// that raises a flag gets a scout that tests births, at once.
static struct loaded *lacking_births(const struct scouts *scouts, const struct wire_screening *screening)
{
    struct loaded *loaded = table_get(&scouts->loaded, screening->scout);
    return loaded && !loaded->tried_births && screening->picture ? loaded : NULL;
}

// For the launches in which its scout stops, or is stale.
static struct loaded *lacking_scan(const struct scouts *scouts, const struct wire_screening *screening)
{
    struct loaded *loaded = table_get(&scouts->loaded, screening->scout);
    return loaded && (screening->stopped || screening->stale) && !loaded->tried_scan && !screening->watch ? loaded
                                                                                                          : NULL;
}

static void provide(struct scouts *scouts, struct live_event *event, struct snapshot *snapshot,
                    const struct launch *launch, struct wire_screening *screening)
{
    struct refusal *refusal = table_get(&scouts->refusals, kernel_key(launch));
    bool lifted =
        refusal && ((refusal->text == scout_awaits_agreement && session_has_agreed(scouts->session, launch)) ||
                    (refusal->text == too_dear && refusal->due <= seconds_now()));
    bool first = lifted || (!screening->scout && !(refusal && refusal->hopeless));
    if (!first && !lacking_births(scouts, screening) && !lacking_scan(scouts, screening))
        return;
    struct scout_request request;
    enum scout_need need = !first || lifted ? SCOUT_NOW : works_ahead(scouts, launch) ? SCOUT_SOON : SCOUT_NOT_YET;
    need = session_plan_scout(scouts->session, launch, snapshot, need, &request);
    if (need == SCOUT_SOON)
        precompile(scouts, request, false);
    if (need != SCOUT_NOW)
        return;
    if (lifted)
        refusal->text = NULL;
    if (first)
        provide_first(scouts, event, launch, &request, screening);
    struct loaded *loaded = lacking_births(scouts, screening);
    if (loaded) {
        request.births = loaded->tried_births = true;
        load_scout(scouts, event, &request, screening, NULL);
    }
    loaded = lacking_scan(scouts, screening);
    if (loaded) {
        loaded->tried_scan = true;
        load_scan(scouts, event, launch, request.kernel, screening);
    }
}

static const char *lack_of(const struct scouts *scouts, const struct launch *launch,
                           const struct wire_screening *screening)
{
    const struct refusal *refusal = table_get(&scouts->refusals, kernel_key(launch));
    if (screening->stale)
        return "it reads back what it stores, which its screen cannot follow";
    if (screening->stopped)
        return "it may steer by what it has stored, which its screen cannot follow";
    return table_get(&scouts->loaded, screening->scout) ? "its screen could not be run"
           : refusal                                    ? refusal->text
                                                        : NULL;
}

static void take_sighting(const struct wire_sighting *sighting, struct screening *result)
{
    result->afterwards = true;
    for (unsigned pattern = 0; pattern < SCAN_PATTERN_COUNT && result->sighting_count < MAX_NOMINATED; pattern++)
        if (sighting->finished && sighting->places[pattern])
            result->sightings[result->sighting_count++] =
                (struct scan_hit){sighting->places[pattern], pattern, sighting->inherited[scan_class(pattern)]};
}

struct screening scouts_screening_of(enum watch watch, const char *lack)
{
    static const char *const lacks[WATCH_COUNT] = {
        [WATCH_MUTED] = "its screen raised a flag that was muted, since it kept coming",
        [WATCH_SCANNED_IN_PART] = "it can have none; and the scan was cut short, to save time in a large pool"};
    return (struct screening){.done = watch == WATCH_SCOUTED || watch == WATCH_MUTED,
                              .lack = lacks[watch] || watch == WATCH_SCOUTED ? lacks[watch] : lack,
                              .scanned = watch == WATCH_SCANNED};
}

void scouts_before(struct scouts *scouts, struct live_event *event, struct snapshot *snapshot, struct launch *launch,
                   struct wire_launch *message)
{
    struct screening *result = &launch->screening;
    struct wire_screening *screening = &message->screening;
    if (message->sighting.sent)
        take_sighting(&message->sighting, result);
    else if (event->held && !exchanges_take(scouts->session, event, snapshot, launch, &screening->watch))
        provide(scouts, event, snapshot, launch, screening);
    struct screening watched = scouts_screening_of(screening->watch, lack_of(scouts, launch, screening));
    result->done = watched.done;
    result->scanned = watched.scanned;
    result->lack = watched.lack;
    struct loaded *loaded = table_get(&scouts->loaded, screening->scout);
    if (loaded && screening->picture && !message->sighting.sent)
        flags_nominate(&loaded->flags, &screening->ledger, launch);
}

uint64_t scouts_after(struct scouts *scouts, const struct launch *launch, const struct wire_screening *screening,
                      struct handling handling)
{
    struct loaded *loaded = table_get(&scouts->loaded, screening->scout);
    return loaded ? flags_mute(&loaded->flags, scouts->shared, launch, screening, handling) : UINT64_MAX;
}

void scouts_unload(struct scouts *scouts, uint64_t module_id)
{
    for (size_t i = scouts->refusals.entries.count; i--;) {
        struct table_entry entry = scouts->refusals.entries.items[i];
        if (((const struct refusal *)entry.value)->module_id == module_id) {
            free(entry.value);
            table_remove(&scouts->refusals, entry.key);
        }
    }
}

void scouts_release(struct scouts *scouts)
{
    TABLE_EACH(entry, scouts->loaded)
        free(entry->value);
    TABLE_EACH(entry, scouts->refusals)
        free(entry->value);
    table_release(&scouts->loaded);
    table_release(&scouts->refusals);
    precompiler_release(&scouts->precompiler);
}
