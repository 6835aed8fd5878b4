// `fpwatch engine PID PROGRAM`, which the preloaded library starts: checks the program's events until it ends.
#include "cli/alerts.h"
#include "cli/callsite.h"
#include "cli/commands.h"
#include "cli/folder.h"
#include "cli/live.h"
#include "cli/progress.h"
#include "cli/recorder.h"
#include "cli/reports.h"
#include "cli/scouts.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

struct engine {
    struct options options;
    const char *program, *folder;
    struct wire_shared *shared;
    struct session *session;
    struct recorder *recorder;
    struct callsites *callsites;
    struct suppressions suppressions;
    struct report report;
    struct alerts alerts;
    struct scouts scouts;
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
    struct module *module = *slot = *slot ? *slot : arena_allocate(&engine->arena, 1, sizeof *module);
    struct image *images = reallocate((void *)module->images, module->image_count + 1, sizeof *images);
    images[module->image_count] =
        (struct image){arena_copy(&engine->arena, id + 1, size - sizeof *id), size - sizeof *id};
    *module = (struct module){*id, module->image_count + 1, images};
}

static void count_skipped(struct engine *engine, struct launch *like, enum watch watch, uint64_t count)
{
    if (!like || !count)
        return;
    like->screening = (struct screening){
        .done = watch == WATCH_SCOUTED, .lack = like->screening.lack, .scanned = watch == WATCH_SCANNED};
    session_skip(engine->session, like, count);
    recorder_add(engine->recorder, (struct record){.type = RECORD_SKIP, .launch = *like, .count = count},
                 (struct handling){0});
}

// For one module's kernels, or with NULL for all.
static void collect_skipped(struct engine *engine, const struct module *module)
{
    TABLE_EACH(shape, engine->shapes) {
        struct launch *like = shape->value;
        for (enum watch watch = 0; watch < WATCH_COUNT && (!module || like->module == module); watch++)
            count_skipped(engine, like, watch, atomic_exchange(&engine->shared->slots[shape->key].skipped[watch], 0));
    }
}

static void publish_interest(struct engine *engine)
{
    engine->shared->following = session_is_following(engine->session);
    engine->shared->wants_launches = session_wants_launches(engine->session);
}

static void answer_check(const struct engine *engine)
{
    uint32_t count = 0;
    LIST_EACH(finding, session_results(engine->session)->findings)
        count += !(*finding)->absorbed && (*finding)->severity != SEVERITY_NOTE;
    live_send(WIRE_EVENTS_FD, &count, sizeof count);
}

static void take_unload(struct engine *engine, uint64_t id)
{
    const struct module *module = table_get(&engine->modules, id);
    if (!module)
        return;
    collect_skipped(engine, module);
    session_unload(engine->session, id);
    recorder_add(engine->recorder, (struct record){.type = RECORD_UNLOAD, .module.id = id}, (struct handling){0});
}

static enum economy economy_of(const struct engine *engine, const struct launch *launch)
{
    if (session_is_flooded(engine->session, launch))
        return ECONOMY_FLOOD;
    if (engine->options.overhead)
        return ECONOMY_OVERHEAD;
    return session_is_overdrawn(engine->session) ? ECONOMY_ALLOWANCE : ECONOMY_NONE;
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
                            .clustered = shape->clustered,
                            .parameters = parameters,
                            .parameters_size = message->parameters_size,
                            .screening = {.after_skips = message->after_skips},
                            .obstacle = problem_texts[shape->obstacle % PROBLEM_COUNT],
                            .call = callsites_find(engine->callsites, &message->call, *name)};
    memcpy(launch.grid, shape->grid, sizeof launch.grid);
    memcpy(launch.block, shape->block, sizeof launch.block);
    launch.screening.economy = economy_of(engine, &launch);
    if (!launch.obstacle)
        launch.obstacle = launch_shape_problem(&launch);
    return launch;
}

static void take_launch(struct engine *engine, struct wire_launch *message)
{
    struct launch launch = unpack_launch(engine, message);
    uint32_t slot = message->slot % WIRE_SHAPES;
    void **like = table_at(&engine->shapes, slot);
    for (enum watch watch = 0; watch < WATCH_COUNT; watch++)
        count_skipped(engine, *like, watch, message->skipped[watch]);
    struct launch *kept = *like = *like ? *like : arena_allocate(&engine->arena, 1, sizeof launch);
    *kept = launch;
    kept->call.range = NULL;
    kept->parameters = NULL;
    kept->parameters_size = 0;

    struct live_event event = {
        .shared = engine->shared, .launch = &launch, .held = message->held, .may_halt = engine->options.halt};
    struct snapshot *snapshot = live_snapshot(&event);
    progress_show(&launch);
    scouts_before(&engine->scouts, &event, snapshot, &launch, message);
    kept->screening = launch.screening;
    struct handling handling = session_launch(engine->session, &launch, snapshot);
    progress_end();
    // Before the release, so that the program's next launch can already be skipped.
    uint64_t quiet = scouts_after(&engine->scouts, &launch, &message->screening, handling);
    if (!message->sighting.sent)
        engine->shared->slots[slot].skippable = MIN(handling.skippable, quiet);
    publish_interest(engine);
    engine->shared->launches_handled++;
    live_release(&event, event.may_halt && event.held && alerts_call_for_halt(&engine->alerts));
    recorder_add(engine->recorder, (struct record){.type = RECORD_LAUNCH, .launch = launch, .snapshot = snapshot},
                 handling);
    snapshot_free(snapshot);
}

static void take_transfer(struct engine *engine, const void *body, size_t size)
{
    struct wire_transfer whole = {0};
    const struct wire_transfer *message = memcpy(&whole, body, MIN(size, sizeof whole));
    struct transfer transfer = message->transfer;
    transfer.event = ++engine->events;
    transfer.call = callsites_find(engine->callsites, &message->call, NULL);
    struct live_event event = {.shared = engine->shared, .held = message->held};
    struct snapshot *snapshot = event.held ? live_snapshot(&event) : NULL;
    struct handling handling = session_transfer(engine->session, &transfer, snapshot);
    publish_interest(engine);
    live_release(&event, false);
    recorder_add(engine->recorder, (struct record){.type = RECORD_TRANSFER, .transfer = transfer, .snapshot = snapshot},
                 handling);
    snapshot_free(snapshot);
}

// False when the program is exiting, has crashed or was killed.
static bool take_message(struct engine *engine)
{
    struct wire_header header;
    alerts_wait(&engine->alerts, WIRE_EVENTS_FD);
    if (!live_receive(WIRE_EVENTS_FD, &header, sizeof header) || header.type >= MESSAGE_FINISH)
        return false;
    void *body = allocate(header.size + 1, 1); // the NUL ends a kernel's name
    bool whole = live_receive(WIRE_EVENTS_FD, body, header.size);
    switch (whole ? header.type : MESSAGE_FINISH) {
    case MESSAGE_DEVICE: take_device(engine, body); break;
    case MESSAGE_IMAGE: take_image(engine, body, header.size); break;
    case MESSAGE_UNLOAD: take_unload(engine, *(const uint64_t *)body); break;
    case MESSAGE_LAUNCH: take_launch(engine, body); break;
    case MESSAGE_CHECK: answer_check(engine); break;
    case MESSAGE_TRANSFER: take_transfer(engine, body, header.size); break;
    default: break;
    }
    free(body);
    return whole;
}

static bool folder_is_always_made(const struct engine *engine)
{
    return *engine->options.out || engine->options.capture == CAPTURE_ALL;
}

static struct process describe_process(struct engine *engine)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    struct device *devices = arena_allocate(&engine->arena, engine->devices.entries.count, sizeof *devices);
    size_t count = 0;
    TABLE_EACH(device, engine->devices)
        devices[count++] = *(const struct device *)device->value;
    return (struct process){arena_text(&engine->arena, host), job_rank(), devices, count};
}

static void publish(struct engine *engine)
{
    struct report *report = &engine->report;
    collect_skipped(engine, NULL);
    session_finish(engine->session);
    report_add(report, session_results(engine->session));
    LIST_ADD(report->processes, describe_process(engine));
    report_identify(report);
    suppressions_apply(&engine->suppressions, report);
    alerts_finish(&engine->alerts);
    struct totals totals = report_totals(report);
    bool wanted = folder_is_always_made(engine) || totals.findings[SEVERITY_ERROR] || totals.findings[SEVERITY_WARNING];
    const char *problem = wanted ? folder_make(engine->folder) : NULL;
    if (problem)
        complain("cannot write to %s: %s", engine->folder, problem);
    const char *folder = wanted && !problem ? engine->folder : NULL;
    if (folder)
        recorder_finish(engine->recorder, folder, report);
    folder_publish(folder, report);
}

// Returns NULL, or why the program will not be watched.
static const char *prepare(struct engine *engine, const char *pid)
{
    struct arena *arena = &engine->arena;
    const struct options *options = &engine->options;
    char error[OPTION_ERROR_SIZE];
    if (!options_parse(&engine->options, getenv("FPWATCH_OPTIONS"), error))
        return arena_format(arena, "FPWATCH_OPTIONS: %s", error);
    const char *problem = suppressions_load(&engine->suppressions, options->suppressions);
    if (problem)
        return problem;
    engine->folder = folder_of_process(arena, options->out, engine->program, pid);
    if (!engine->folder)
        return "FPWATCH_OPTIONS: in out=, % must be followed by p, r, h or %";
    problem = folder_is_always_made(engine) ? folder_make(engine->folder) : NULL;
    if (problem)
        return arena_format(arena, "cannot write to %s: %s", engine->folder, problem);
    engine->shared = mmap(NULL, sizeof *engine->shared, PROT_READ | PROT_WRITE, MAP_SHARED, WIRE_SHARED_FD, 0);
    if (engine->shared == MAP_FAILED)
        return "the engine cannot map the memory that it shares with the program";

    struct run_facts run = {.program = engine->program, .all_blocks = options->all_blocks};
    getentropy(&run.id, sizeof run.id);
    engine->session = session_create((struct session_options){
        .all_launches = options->all_launches, .all_blocks = options->all_blocks, .threads = options->threads});
    engine->report = (struct report){.program = engine->program, .sources.from_disk = true};
    engine->alerts =
        (struct alerts){.session = engine->session, .suppressions = &engine->suppressions, .report = &engine->report};
    engine->scouts = (struct scouts){.session = engine->session, .shared = engine->shared};
    engine->recorder = recorder_create(options->capture, run, engine->folder, engine->session);
    engine->callsites = callsites_create((pid_t)strtol(pid, NULL, 10));
    return NULL;
}

static void release(struct engine *engine)
{
    report_release(&engine->report);
    suppressions_release(&engine->suppressions);
    scouts_release(&engine->scouts);
    recorder_free(engine->recorder);
    session_free(engine->session);
    callsites_free(engine->callsites);
    TABLE_EACH(module, engine->modules)
        free((void *)((struct module *)module->value)->images);
    table_release(&engine->devices);
    table_release(&engine->modules);
    table_release(&engine->shapes);
    table_release(&engine->names);
    arena_release(&engine->arena);
}

int engine_command(int argc, char **argv)
{
    struct stat status;
    if (argc != 3 || fstat(WIRE_REQUESTS_FD, &status) != 0 || !S_ISSOCK(status.st_mode))
        return complain("the engine is started by libfpwatch.so; use `fpwatch run PROGRAM`");
    // The program's own pipes and locks must end when it does, and a closed stderr must not cost the report.
    closefrom(WIRE_FD_END);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    // A batch system signals every process of a job. The engine ends when the program does, with its report written.
    static const int meant_for_the_program[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < COUNT_OF(meant_for_the_program); i++)
        signal(meant_for_the_program[i], SIG_IGN);

    struct engine engine = {.program = argv[2]};
    const char *problem = prepare(&engine, argv[1]);
    if (problem)
        complain("%s; the program runs unchecked", problem);
    live_send(WIRE_EVENTS_FD, &(uint8_t){problem ? 0 : WIRE_VERSION}, 1);
    if (problem) {
        suppressions_release(&engine.suppressions);
        arena_release(&engine.arena);
        return STATUS_REFUSED;
    }
    while (take_message(&engine))
        continue;
    publish(&engine);
    live_send(WIRE_EVENTS_FD, &(uint8_t){report_fails(&engine.report)}, 1);
    release(&engine);
    return STATUS_OK;
}
