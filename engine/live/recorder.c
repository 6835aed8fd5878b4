#include "engine/live/recorder.h"
#include "base/terminal.h"
#include "engine/writer.h"
#include "report/folder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RECENT_TRANSFERS = 1 << 16, RECENT_TENSORS = 1 << 14, SLICES_MAX = 100, COPY_BYTES = 1 << 16 };
static const off_t SPOOL_BYTES_MAX = (off_t)4 << 30;
static const char whole_name[] = "all.fpw";

// An event's records in the spool.
struct spooled {
    off_t start, end;
    const struct device *device; // NULL for a transfer
    const struct module *module; // NULL too once the program has unloaded it
    const struct spooled *unloaded_module;
};

struct recorder {
    enum capture_choice choice;
    struct run_facts run;
    const struct session *session;
    struct capture_writer whole;
    FILE *spool;
    struct table spooled; // by event
    // Programs make transfers without end, and any may come to be listed. Only the recent ones can be.
    LIST(struct transfer) recent;
    LIST(struct tensor) tensors; // likewise
    struct arena arena;
};

// False when the file, which may be NULL, was not written in full. That is said.
static bool close_file(struct recorder *recorder, FILE *file, const char *folder, const char *name)
{
    const char *problem = folder_close_file(&recorder->arena, file, folder, name);
    return !problem || !complain("%s", problem);
}

struct recorder *recorder_create(enum capture_choice choice, struct run_facts run, const char *folder,
                                 struct session *session)
{
    struct recorder *recorder = allocate(1, sizeof *recorder);
    run.whole = choice == CAPTURE_ALL;
    *recorder = (struct recorder){.choice = choice, .run = run, .session = session};
    if (choice != CAPTURE_NONE)
        session_expect_captures(session, choice == CAPTURE_ALL);
    if (choice != CAPTURE_ALL)
        return recorder;
    FILE *file = folder_create_file(folder, whole_name);
    if (file)
        recorder->whole = writer_start(file, run);
    else
        close_file(recorder, NULL, folder, whole_name);
    return recorder;
}

static FILE *open_spool(struct arena *arena)
{
    const char *folder = getenv("TMPDIR");
    char *path = arena_format(arena, "%s/fpwatch-XXXXXX", folder && *folder ? folder : P_tmpdir);
    int descriptor = mkostemp(path, O_CLOEXEC);
    return descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w+") : NULL;
}

static void spool(struct recorder *recorder, uint64_t event, struct record record)
{
    if (!recorder->spool)
        recorder->spool = open_spool(&recorder->arena);
    FILE *file = recorder->spool;
    if (!file || ferror(file) || ftello(file) > SPOOL_BYTES_MAX || table_get(&recorder->spooled, event))
        return;
    struct spooled spooled = {.start = ftello(file)};
    capture_write(file, record);
    spooled.end = ftello(file);
    if (record.type == RECORD_LAUNCH || record.type == RECORD_SKIP) {
        spooled.device = record.launch.device;
        spooled.module = record.launch.module;
    }
    if (fflush(file) == 0 && !ferror(file))
        *table_at(&recorder->spooled, event) = arena_copy(&recorder->arena, &spooled, sizeof spooled);
}

// Both start with their event.
static int compare_event(const void *event, const void *transfer_or_tensor)
{
    uint64_t a = *(const uint64_t *)event, b = *(const uint64_t *)transfer_or_tensor;
    return (a > b) - (a < b);
}

#define FIND_EVENT(list, event) \
    ((list).count ? bsearch(event, (list).items, (list).count, sizeof *(list).items, compare_event) : NULL)

static void spool_listed_transfers(struct recorder *recorder)
{
    LIST_EACH(finding, session_results(recorder->session)->findings) {
        LIST_EACH(event, (*finding)->events) {
            const struct transfer *transfer = FIND_EVENT(recorder->recent, event);
            const struct tensor *tensor = FIND_EVENT(recorder->tensors, event);
            if (transfer)
                spool(recorder, *event, (struct record){.type = RECORD_TRANSFER, .transfer = *transfer});
            if (tensor)
                spool(recorder, *event, (struct record){.type = RECORD_TENSOR, .tensor = *tensor});
        }
    }
}

static void keep_latest_half(struct recorder *recorder, void *items, size_t *count, size_t item_size)
{
    spool_listed_transfers(recorder);
    *count /= 2;
    memcpy(items, (char *)items + *count * item_size, *count * item_size);
}

static void remember_transfer(struct recorder *recorder, const struct transfer *transfer)
{
    LIST_ADD(recorder->recent, *transfer);
    recorder->recent.items[recorder->recent.count - 1].hazard_count = 0;
    if (recorder->recent.count == (size_t)2 * RECENT_TRANSFERS)
        keep_latest_half(recorder, recorder->recent.items, &recorder->recent.count, sizeof *transfer);
}

static void remember_tensor(struct recorder *recorder, const struct tensor *tensor)
{
    LIST_ADD(recorder->tensors, *tensor);
    if (recorder->tensors.count == (size_t)2 * RECENT_TENSORS)
        keep_latest_half(recorder, recorder->tensors.items, &recorder->tensors.count, sizeof *tensor);
}

// The engine is about to free the module, so the events that need it find it in the spool.
static void spool_module(struct recorder *recorder, uint64_t id)
{
    struct table by_architecture = {0};
    TABLE_EACH(entry, recorder->spooled) {
        struct spooled *event = entry->value;
        if (!event || !event->module || event->module->id != id)
            continue;
        void **copy = table_at(&by_architecture, event->device->architecture);
        struct spooled range = {.start = ftello(recorder->spool)};
        if (!*copy && range.start <= SPOOL_BYTES_MAX) {
            writer_write_module(recorder->spool, event->module, event->device->architecture);
            range.end = ftello(recorder->spool);
            if (fflush(recorder->spool) == 0 && !ferror(recorder->spool))
                *copy = arena_copy(&recorder->arena, &range, sizeof range);
        }
        event->module = NULL;
        event->unloaded_module = *copy;
        entry->value = *copy ? event : NULL;
    }
    table_release(&by_architecture);
}

void recorder_add(struct recorder *recorder, struct record record, struct handling handling)
{
    if (record.type == RECORD_LAUNCH) {
        record.launch.hazards = handling.hazards;
        record.launch.hazard_count = handling.hazard_count;
    } else if (record.type == RECORD_TRANSFER) {
        record.transfer.hazards = handling.hazards;
        record.transfer.hazard_count = handling.hazard_count;
    }
    if (!handling.examined)
        record.snapshot = NULL;
    if (!handling.examined && record.type == RECORD_LAUNCH) {
        record.type = RECORD_SKIP;
        record.count = 1;
    }
    if (record.snapshot && (recorder->whole.file || handling.keep))
        snapshot_trim(record.snapshot);
    if (recorder->whole.file)
        writer_add(&recorder->whole, record);
    if (recorder->choice != CAPTURE_FINDINGS)
        return;
    if (record.type == RECORD_UNLOAD)
        spool_module(recorder, record.module.id);
    else if (record.type == RECORD_TRANSFER && !handling.examined && !handling.keep)
        remember_transfer(recorder, &record.transfer);
    else if (record.type == RECORD_TENSOR)
        remember_tensor(recorder, &record.tensor);
    else if (handling.keep)
        spool(recorder, record.type == RECORD_TRANSFER ? record.transfer.event : record.launch.event, record);
}

static void write_lines_around(struct capture_writer *writer, struct sources *sources, struct source_line guilty)
{
    EACH_LINE_AROUND(line, guilty.line) {
        struct excerpt excerpt = {guilty.file, sources_line(sources, guilty.file, (uint32_t)line), (uint32_t)line};
        if (excerpt.text)
            writer_add(writer, (struct record){.type = RECORD_EXCERPT, .excerpt = excerpt});
    }
}

static void write_excerpts(struct capture_writer *writer, struct sources *sources, const struct finding *finding)
{
    write_lines_around(writer, sources, finding->place.source);
    write_lines_around(writer, sources, finding->launched_by.source);
    write_lines_around(writer, sources, finding->place.names.origin);
}

static void copy_event(struct recorder *recorder, const struct spooled *spooled, struct capture_writer *writer)
{
    char buffer[COPY_BYTES];
    if (spooled->device)
        writer_introduce(writer, spooled->device, spooled->module);
    if (spooled->unloaded_module && writer_lacks_module(writer, (uintptr_t)spooled->unloaded_module))
        copy_event(recorder, spooled->unloaded_module, writer);
    for (off_t at = spooled->start; at < spooled->end;) {
        ssize_t size = pread(fileno(recorder->spool), buffer, (size_t)MIN(spooled->end - at, COPY_BYTES), at);
        if (size <= 0)
            return;
        fwrite(buffer, 1, (size_t)size, writer->file);
        at += size;
    }
}

static bool same_events(const struct finding *first, const struct finding *second)
{
    return first->events.count == second->events.count &&
           memcmp(first->events.items, second->events.items, first->events.count * sizeof(uint64_t)) == 0;
}

// Findings with the same events share one file.
static void write_slice(struct recorder *recorder, const char *folder, struct report *report,
                        const struct finding *finding)
{
    const char *name = arena_format(&recorder->arena, "finding-%u.fpw", finding->number);
    LIST_EACH(event, finding->events) {
        if (!table_get(&recorder->spooled, *event)) {
            complain(
                "%s is left out: an event that it needs was not kept, for its size or its age, or for lack of room",
                name);
            return;
        }
    }
    FILE *file = folder_create_file(folder, name);
    if (file) {
        struct capture_writer writer = writer_start(file, recorder->run);
        LIST_EACH(event, finding->events)
            copy_event(recorder, table_get(&recorder->spooled, *event), &writer);
        LIST_EACH(entry, report->entries)
            if (same_events(entry->finding, finding))
                write_excerpts(&writer, &report->sources, entry->finding);
        writer_finish(&writer);
    }
    if (close_file(recorder, file, folder, name))
        LIST_EACH(entry, report->entries)
            if (same_events(entry->finding, finding))
                entry->capture = name;
}

static void finish_whole(struct recorder *recorder, const char *folder, struct report *report)
{
    LIST_EACH(entry, report->entries)
        write_excerpts(&recorder->whole, &report->sources, entry->finding);
    LIST_EACH(gap, report->gaps)
        writer_add(&recorder->whole, (struct record){.type = RECORD_GAP, .gap = *gap});
    writer_finish(&recorder->whole);
    if (close_file(recorder, recorder->whole.file, folder, whole_name))
        LIST_EACH(entry, report->entries)
            entry->capture = whole_name;
}

void recorder_finish(struct recorder *recorder, const char *folder, struct report *report)
{
    if (recorder->whole.file)
        finish_whole(recorder, folder, report);
    if (recorder->choice != CAPTURE_FINDINGS)
        return;
    spool_listed_transfers(recorder);
    report_rank(report);
    size_t slices = 0;
    LIST_EACH(entry, report->entries)
        if (entry->finding->severity != SEVERITY_NOTE && entry->finding->events.count && !entry->capture &&
            slices++ < SLICES_MAX)
            write_slice(recorder, folder, report, entry->finding);
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    if (recorder->spool)
        fclose(recorder->spool);
    table_release(&recorder->spooled);
    free(recorder->recent.items);
    free(recorder->tensors.items);
    arena_release(&recorder->arena);
    free(recorder);
}
