// `fpwatch engine`, which the preloaded library starts: checks the program's events until it ends.
#include "base/terminal.h"
#include "engine/compiled/compiled.h"
#include "engine/engine.h"
#include "engine/live/callsite.h"
#include "engine/live/digests.h"
#include "engine/live/exchanges.h"
#include "engine/live/publisher.h"
#include "engine/live/refusals.h"
#include "engine/live/scouts.h"
#include "engine/progress.h"
#include "kernel/image/image.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct engine {
    struct options options;
    struct watched watched;
    struct wire_shared *shared;
    struct session *session;
    struct callsites *callsites;
    struct compiled compiled;
    struct publisher publisher;
    struct scouts scouts;
    struct refusals refusals;
    struct digest_log *digests;
    bool has_opened_digests;
    struct table devices, modules;
    struct table shapes; // by slot: a launch like those that the program skips there
    struct table names;
    uint64_t events;
    struct arena arena;
};

static void take_device(struct engine *engine, const struct wire_device *message)
{
    const struct wire_device *kept = arena_copy(&engine->arena, message, sizeof *message);
    struct device device = {kept->name, kept->uuid, kept->driver_version, kept->ordinal, kept->architecture};
    *table_at(&engine->devices, device.ordinal) = arena_copy(&engine->arena, &device, sizeof device);
}

static void take_image(struct engine *engine, const uint64_t *id, size_t size)
{
    void **slot = table_at(&engine->modules, *id);
    struct module *module = *slot = *slot ? *slot : allocate(1, sizeof *module);
    struct image *images = reallocate((void *)module->images, module->image_count + 1, sizeof *images);
    size -= sizeof *id;
    images[module->image_count] = (struct image){memcpy(allocate(size + 1, 1), id + 1, size), size};
    *module = (struct module){*id, module->image_count + 1, images};
}

static void free_module(struct module *module)
{
    for (size_t i = 0; i < module->image_count; i++)
        free((void *)module->images[i].bytes);
    free((void *)module->images);
    free(module);
}

static void count_skipped(struct engine *engine, const struct launch *like, enum watch watch, uint64_t count)
{
    if (!like || !count)
        return;
    struct launch skipped = *like;
    skipped.screening = scouts_screening_of(watch, like->screening.done ? NULL : like->screening.lack);
    session_skip(engine->session, &skipped, count);
    recorder_add(engine->publisher.recorder, (struct record){.type = RECORD_SKIP, .launch = skipped, .count = count},
                 (struct handling){0});
}

static void take_time(struct engine *engine, const struct launch *like, struct time_sample sample)
{
    if (!like || !sample.launches)
        return;
    session_time(engine->session, like, sample);
    recorder_add(engine->publisher.recorder, (struct record){.type = RECORD_SKIP, .launch = *like, .timed = sample},
                 (struct handling){0});
}

// For one module's kernels, or with NULL for all.
static void collect_skipped(struct engine *engine, const struct module *module)
{
    TABLE_EACH(shape, engine->shapes) {
        struct launch *like = shape->value;
        __auto_type slot = &engine->shared->slots[shape->key];
        if (module && like->module != module)
            continue;
        for (enum watch watch = 0; watch < WATCH_COUNT; watch++)
            count_skipped(engine, like, watch, atomic_exchange(&slot->skipped[watch], 0));
        take_time(engine, like,
                  (struct time_sample){atomic_exchange(&slot->timed, 0), atomic_exchange(&slot->nanoseconds, 0)});
    }
}

static void publish_interest(struct engine *engine)
{
    engine->shared->following = session_is_following(engine->session);
    engine->shared->backstop = session_has_backstop(engine->session, TRANSFER_DOWNLOAD);
    engine->shared->backstop_waits = session_has_backstop(engine->session, TRANSFER_WAIT);
    engine->shared->wants_launches = session_wants_launches(engine->session);
}

static void answer_check(const struct engine *engine)
{
    uint32_t count = 0;
    LIST_EACH(finding, session_results(engine->session)->findings)
        count += !(*finding)->absorbed && (*finding)->severity != SEVERITY_NOTE;
    live_send(WIRE_EVENTS_FD, &count, sizeof count);
}

static void answer_report(struct engine *engine)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        lack_memory();
    publisher_write_json(&engine->publisher, out);
    fclose(out);
    live_send(WIRE_EVENTS_FD, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
    live_send(WIRE_EVENTS_FD, text, (uint32_t)size);
    free(text);
}

// The driver supplies that function, so any code that calls it has its name.
static void answer_setters(const struct engine *engine, const struct wire_module *asked)
{
    static const char name[] = "cudaGraphSetConditional";
    const struct module *module = table_get(&engine->modules, asked->id);
    struct arena arena = {0};
    code_list found = {0};
    uint32_t lacks = module != NULL;
    for (size_t i = 0; lacks && i < module->image_count; i++)
        lacks = !image_find_code(&arena, module->images[i].bytes, module->images[i].size, (unsigned)asked->architecture,
                                 &found);
    lacks = lacks && found.count;
    LIST_EACH(code, found)
        lacks = lacks && !code->beside_ir && !memmem(code->bytes, code->size, name, strlen(name));
    free(found.items);
    arena_release(&arena);
    live_send(WIRE_EVENTS_FD, &lacks, sizeof lacks);
}

static void take_unload(struct engine *engine, uint64_t id)
{
    struct module *module = table_get(&engine->modules, id);
    if (!module)
        return;
    collect_skipped(engine, module);
    session_unload(engine->session, id);
    recorder_add(engine->publisher.recorder, (struct record){.type = RECORD_UNLOAD, .module.id = id},
                 (struct handling){0});
    scouts_unload(&engine->scouts, id);
    digest_log_unload(engine->digests, id);
    for (size_t i = engine->shapes.entries.count; i--;) {
        struct table_entry shape = engine->shapes.entries.items[i];
        if (((const struct launch *)shape.value)->module == module) {
            free(shape.value);
            table_remove(&engine->shapes, shape.key);
        }
    }
    table_remove(&engine->modules, id);
    free_module(module);
}

static struct launch unpack_launch(struct engine *engine, const struct wire_launch *message)
{
    const struct wire_shape *shape = &message->shape;
    const uint8_t *parameters = (const uint8_t *)(message + 1);
    void **name = table_at(&engine->names, shape->name_hash);
    if (!*name)
        *name = arena_text(&engine->arena, (const char *)parameters + message->parameters_size);
    struct launch launch = {.event = ++engine->events,
                            .ordinal = message->ordinal,
                            .device = table_get(&engine->devices, shape->device),
                            .module = table_get(&engine->modules, shape->module),
                            .kernel = *name,
                            .dynamic_shared_size = shape->dynamic_shared_size,
                            .cooperative = shape->cooperative,
                            .clustered = shape->cluster[0] * shape->cluster[1] * shape->cluster[2] > 1,
                            .parameters = parameters,
                            .parameters_size = message->parameters_size,
                            .screening = {.after_skips = message->after_skips, .has_run = message->has_run},
                            .obstacle = problem_texts[shape->obstacle % PROBLEM_COUNT],
                            .call = callsites_find(engine->callsites, &message->call, *name),
                            .order = &message->order,
                            .tensors = message->tensors,
                            .tensor_count = MIN(message->tensor_count, WIRE_TENSORS)};
    memcpy(launch.grid, shape->grid, sizeof launch.grid);
    memcpy(launch.block, shape->block, sizeof launch.block);
    memcpy(launch.cluster, shape->cluster, sizeof launch.cluster);
    compiled_name(&engine->compiled, &message->call.names, &launch);
    launch.screening.economy = session_economy(engine->session, &launch, engine->options.overhead);
    if (!launch.obstacle)
        launch.obstacle = launch_shape_problem(&launch);
    return launch;
}

static const char *why_unscanned(const struct launch *launch, const struct wire_launch *message,
                                 struct snapshot *snapshot)
{
    if (!message->sighting.sent)
        return NULL;
    if (!is_watched_from_afar(message->shape.obstacle))
        return message->sighting.finished
                   ? NULL
                   : "a kernel faulted or did not finish before the deadline, so its output was not scanned";
    return message->sighting.finished && !exchanges_lost_sight(launch, snapshot)
               ? NULL
               : "a scan that nothing waited for saw a NaN, but other work may have made it, or has overwritten it";
}

static void take_tensor(struct engine *engine, struct tensor *tensor)
{
    tensor->event = ++engine->events;
    session_tensor(engine->session, tensor);
    recorder_add(engine->publisher.recorder, (struct record){.type = RECORD_TENSOR, .tensor = *tensor},
                 (struct handling){0});
    publish_interest(engine);
}

static void take_generated_outputs(struct engine *engine, const struct wire_launch *message,
                                   const struct launch *launch)
{
    enum { OUTPUTS_MAX = 16 };
    struct tensor outputs[OUTPUTS_MAX];
    for (size_t i = 0, count = compiled_outputs(&engine->compiled, &message->call.names, launch, outputs, OUTPUTS_MAX);
         i < count; i++)
        take_tensor(engine, &outputs[i]);
}

static void take_launch(struct engine *engine, struct wire_launch *message)
{
    struct launch launch = unpack_launch(engine, message);
    uint32_t slot = message->slot % WIRE_SHAPES;
    void **like = table_at(&engine->shapes, slot);
    for (enum watch watch = 0; watch < WATCH_COUNT; watch++)
        count_skipped(engine, *like, watch, message->skipped[watch]);
    take_time(engine, *like, message->timed);
    struct launch *kept = *like = *like ? *like : allocate(1, sizeof launch);
    *kept = launch;
    kept->call.range = NULL;
    kept->call.names = (struct names){0};
    kept->fused_count = kept->tensor_count = 0;
    kept->order = NULL;
    kept->parameters = NULL;
    kept->parameters_size = 0;

    struct live_event event = {
        .shared = engine->shared, .launch = &launch, .held = message->held, .may_halt = engine->options.halt};
    struct snapshot *snapshot = live_snapshot(&event);
    progress_show(&launch);
    scouts_before(&engine->scouts, &event, snapshot, &launch, message);
    kept->screening = launch.screening;
    if (event.held)
        engine->shared->slots[slot].ends_alone = session_ends_alone(engine->session, &launch);
    struct handling handling = session_launch(engine->session, &launch, snapshot);
    const char *unscanned = why_unscanned(&launch, message, snapshot);
    progress_end();
    // Before the release, so that the program's next launch can already be skipped.
    uint64_t quiet = scouts_after(&engine->scouts, &launch, &message->screening, handling);
    if (!message->sighting.sent) {
        engine->shared->slots[slot].skippable = MIN(handling.skippable, quiet);
        engine->shared->slots[slot].stands_in = handling.stands_in;
        engine->shared->slots[slot].needs_foresight = handling.needs_foresight;
    }
    publish_interest(engine);
    engine->shared->launches_handled++;
    live_release(&event, event.may_halt && event.held && publisher_calls_for_halt(&engine->publisher));
    recorder_add(engine->publisher.recorder,
                 (struct record){.type = RECORD_LAUNCH, .launch = launch, .snapshot = snapshot}, handling);
    snapshot_free(snapshot);
    take_generated_outputs(engine, message, &launch);
    if (unscanned)
        publisher_add_gap(&engine->publisher, unscanned);
}

static void take_transfer(struct engine *engine, const void *body, size_t size)
{
    struct wire_transfer whole = {0};
    const struct wire_transfer *message = memcpy(&whole, body, MIN(size, sizeof whole));
    struct transfer transfer = message->transfer;
    transfer.event = ++engine->events;
    transfer.call = callsites_find(engine->callsites, &message->call, NULL);
    transfer.order = transfer.kind == TRANSFER_WAIT ? NULL : &message->order;
    transfer.hazards = &(const struct hazard){HAZARD_REFILLED, .run_count = 0};
    transfer.hazard_count = message->is_refilled;
    struct live_event event = {.shared = engine->shared, .held = message->held};
    struct snapshot *snapshot = event.held ? live_snapshot(&event) : NULL;
    struct handling handling = session_transfer(engine->session, &transfer, snapshot);
    publish_interest(engine);
    live_release(&event, false);
    recorder_add(engine->publisher.recorder,
                 (struct record){.type = RECORD_TRANSFER, .transfer = transfer, .snapshot = snapshot}, handling);
    snapshot_free(snapshot);
}

static void take_for_digests(struct engine *engine, enum message_type type, const void *body)
{
    if (!engine->has_opened_digests)
        engine->digests = digest_log_open(&engine->publisher, engine->shared);
    engine->has_opened_digests = true;
    struct launch launch =
        type == MESSAGE_SITE || type == MESSAGE_WANTED ? unpack_launch(engine, body) : (struct launch){0};
    if (type == MESSAGE_SITE)
        live_send(WIRE_EVENTS_FD, &(uint32_t){digest_log_site(engine->digests, &engine->compiled, body, &launch)},
                  sizeof(uint32_t));
    else if (type == MESSAGE_WANTED)
        digest_log_capture(engine->digests, body, &launch);
    else
        digest_log_take(engine->digests, type, body);
}

// Until the program ends, it may still ask.
static void report_refusals(struct engine *engine)
{
    LIST_EACH(refusal, engine->refusals.unasked) {
        if (!refusal->was_passed)
            continue;
        struct hazard hazard = {HAZARD_REFUSED, .call.name = refusal->reason, .kernel = refusal->kernel};
        struct transfer nothing = {++engine->events, TRANSFER_NOTHING, .call = refusal->call, .hazards = &hazard,
                                   .hazard_count = 1};
        struct handling handling = session_transfer(engine->session, &nothing, NULL);
        recorder_add(engine->publisher.recorder, (struct record){.type = RECORD_TRANSFER, .transfer = nothing},
                     handling);
    }
}

// Returns its type, which is MESSAGE_NONE when the link has ended.
static enum message_type take_message(struct engine *engine)
{
    struct wire_header header;
    publisher_wait(&engine->publisher, WIRE_EVENTS_FD);
    if (!live_receive(WIRE_EVENTS_FD, &header, sizeof header) || header.type > MESSAGE_FINISH)
        return MESSAGE_NONE;
    if (header.type < MESSAGE_CHECK)
        publisher_begin(&engine->publisher);
    void *body = allocate(header.size + 1, 1); // the NUL ends a kernel's name
    enum message_type type =
        live_receive(WIRE_EVENTS_FD, body, header.size) ? (enum message_type)header.type : MESSAGE_NONE;
    switch (type) {
    case MESSAGE_DEVICE: take_device(engine, body); break;
    case MESSAGE_IMAGE: take_image(engine, body, header.size); break;
    case MESSAGE_UNLOAD: take_unload(engine, *(const uint64_t *)body); break;
    case MESSAGE_LAUNCH: take_launch(engine, body); break;
    case MESSAGE_CHECK: answer_check(engine); break;
    case MESSAGE_REPORT: answer_report(engine); break;
    case MESSAGE_SETTERS: answer_setters(engine, body); break;
    case MESSAGE_TRANSFER: take_transfer(engine, body, header.size); break;
    case MESSAGE_TENSOR: take_tensor(engine, body); break;
    case MESSAGE_GRAPH:
    case MESSAGE_FUSION: compiled_take(&engine->compiled, type, body, header.size); break;
    case MESSAGE_REFUSAL: refusals_take(&engine->refusals, engine->callsites, body); break;
    case MESSAGE_SITE:
    case MESSAGE_WANTED:
    case MESSAGE_WORK:
    case MESSAGE_OUTPUT:
    case MESSAGE_FRESH: take_for_digests(engine, type, body); break;
    case MESSAGE_GAP: publisher_add_gap(&engine->publisher, body); break;
    default: break;
    }
    free(body);
    return type;
}

// Returns whether the program is to be watched.
static bool prepare(struct engine *engine)
{
    const struct options *options = &engine->options;
    char error[OPTION_ERROR_SIZE];
    bool valid = options_parse(&engine->options, getenv("FPWATCH_OPTIONS"), error);
    engine->session = session_create((struct session_options){.all_launches = options->all_launches,
                                                              .all_blocks = options->all_blocks,
                                                              .threads = options->threads,
                                                              .digits = options->digits});
    engine->publisher = (struct publisher){&engine->watched, options, engine->session, .devices = &engine->devices};
    engine->callsites = callsites_create(engine->watched.pid);
    engine->shared = mmap(NULL, sizeof *engine->shared, PROT_READ | PROT_WRITE, MAP_SHARED, WIRE_SHARED_FD, 0);
    engine->scouts = (struct scouts){.session = engine->session, .shared = engine->shared};
    if (!publisher_open(&engine->publisher, valid ? NULL : error))
        return false;
    if (engine->shared == MAP_FAILED)
        publisher_add_gap(&engine->publisher, "the engine cannot map the memory that it shares with the program");
    return engine->shared != MAP_FAILED;
}

// When memory runs out, the kernel is to end this process, and not the program.
static void offer_self_first(void)
{
    FILE *file = fopen("/proc/self/oom_score_adj", "we");
    if (file) {
        fputs("1000", file);
        fclose(file);
    }
}

// Some sandboxes close a dying process's files first.
static bool outlives_link(pid_t program)
{
    enum { LOOKS = 20, LOOK_MICROSECONDS = 10000 };
    for (int i = 0; i < LOOKS && process_is_running(program); i++)
        usleep(LOOK_MICROSECONDS);
    return process_is_running(program);
}

// A program that has replaced itself no longer has the shared memory.
static bool still_has_library(pid_t program)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "/proc/%d/maps", program);
    FILE *maps = fopen(line, "re");
    bool found = false;
    while (maps && !found && fgets(line, sizeof line, maps))
        found = strstr(line, "/memfd:fpwatch ");
    if (maps)
        fclose(maps);
    return found;
}

static void release(struct engine *engine)
{
    publisher_release(&engine->publisher);
    scouts_release(&engine->scouts);
    refusals_release(&engine->refusals);
    session_free(engine->session);
    compiled_release(&engine->compiled);
    callsites_free(engine->callsites);
    TABLE_EACH(module, engine->modules)
        free_module(module->value);
    TABLE_EACH(shape, engine->shapes)
        free(shape->value);
    table_release(&engine->devices);
    table_release(&engine->modules);
    table_release(&engine->shapes);
    table_release(&engine->names);
    arena_release(&engine->arena);
}

int engine_command(int argc, char **argv)
{
    static struct engine engine;
    if (!watched_read(&engine.watched, argc, argv))
        return STATUS_REFUSED;
    offer_self_first();
    live_send(WIRE_EVENTS_FD, (uint8_t[]){WIRE_VERSION, prepare(&engine)}, 2);
    enum message_type last;
    while ((last = take_message(&engine)) < MESSAGE_FINISH)
        continue;
    bool goes_on = last != MESSAGE_FINISH && outlives_link(engine.watched.pid);
    if (goes_on && still_has_library(engine.watched.pid))
        publisher_add_gap(&engine.publisher, DESCRIPTORS_CLOSED ", and the rest of the run is unchecked");
    if (engine.shared != MAP_FAILED && engine.shared->unread_scans)
        publisher_add_gap(&engine.publisher, "the program ended before the output of its last launches was scanned");
    digest_log_close(engine.digests);
    collect_skipped(&engine, NULL);
    report_refusals(&engine);
    session_finish(engine.session);
    live_send(WIRE_EVENTS_FD, &(uint8_t){publisher_finish(&engine.publisher, !goes_on)}, 1);
    release(&engine);
    return STATUS_OK;
}
