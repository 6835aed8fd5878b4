// Records a capture's events again as a live run would, after writing a secret wherever no allocation is.
// Usage: record-again CAPTURE all|findings FOLDER. Fails if the secret gets into a new capture.
#include "cli/commands.h"
#include "engine/live/recorder.h"
#include "event/snapshot_parts.h"

#include <string.h>

enum { SECRET = 0x5a };

// Counts the bytes outside every allocation that hold the secret.
static size_t visit_spare_bytes(struct snapshot *snapshot, bool plants)
{
    size_t secrets = 0;
    for (enum moment moment = MOMENT_BEFORE; snapshot && moment <= MOMENT_AFTER; moment++)
        TABLE_EACH(entry, *(moment == MOMENT_AFTER ? &snapshot->after : &snapshot->before)) {
            struct page *page = entry->value;
            struct allocation near = {0};
            // A live run's pages go into a capture only once they have been asked for.
            page->wanted = moment == MOMENT_AFTER;
            for (unsigned offset = 0; offset < PAGE_BYTES; offset++) {
                uint64_t address = entry->key + offset;
                if (address - near.base < near.size || snapshot_allocation(snapshot, address, &near))
                    continue;
                if (plants)
                    ((uint8_t *)page->bytes)[offset] = SECRET;
                secrets += page->bytes[offset] == SECRET;
            }
        }
    return secrets;
}

static size_t secrets_in(const char *path)
{
    struct image file;
    size_t secrets = map_file(path, &file) != NULL;
    struct capture_reader *reader = capture_open(file.bytes, file.size);
    for (struct record record; capture_read(reader, &record);)
        secrets += visit_spare_bytes(record.snapshot, false);
    capture_close(reader);
    unmap_file(file);
    return secrets;
}

static size_t record_events(struct capture_reader *reader, struct session *session, struct recorder *recorder,
                            struct report *report, struct arena *arena)
{
    size_t planted = 0;
    for (struct record record; capture_read(reader, &record);) {
        struct handling handling = {0};
        planted += visit_spare_bytes(record.snapshot, true);
        if (record.type == RECORD_LAUNCH) {
            handling = session_launch(session, &record.launch, record.snapshot);
        } else if (record.type == RECORD_TRANSFER) {
            struct host_call *call = &record.transfer.call;
            *call = (struct host_call){
                .name = arena_text(arena, call->name),
                .function = arena_text(arena, call->function),
                .source = {arena_text(arena, call->source.file), call->source.line, call->source.column}};
            handling = session_transfer(session, &record.transfer, record.snapshot);
        } else if (record.type == RECORD_TENSOR) {
            session_tensor(session, &record.tensor);
        } else if (record.type == RECORD_SKIP) {
            session_skip(session, &record.launch, record.count);
        } else if (record.type == RECORD_UNLOAD) {
            session_unload(session, record.module.id);
        } else {
            if (record.type == RECORD_EXCERPT)
                sources_put(&report->sources, record.excerpt.file, record.excerpt.line, record.excerpt.text);
            continue;
        }
        recorder_add(recorder, record, handling);
    }
    return planted;
}

int main(int argc, char **argv)
{
    struct image file;
    if (argc != 4 || map_file(argv[1], &file))
        return complain("usage: record-again CAPTURE all|findings FOLDER");
    struct capture_reader *reader = capture_open(file.bytes, file.size);
    struct record first;
    if (!capture_read(reader, &first))
        return complain("%s", capture_problem(reader));
    bool all = strcmp(argv[2], "all") == 0;
    struct arena arena = {0};
    struct report report = {0};
    struct session *session =
        session_create((struct session_options){.all_launches = true, .all_blocks = first.run.all_blocks});
    struct recorder *recorder = recorder_create(all ? CAPTURE_ALL : CAPTURE_FINDINGS, first.run, argv[3], session);
    size_t planted = record_events(reader, session, recorder, &report, &arena);
    session_finish(session);
    report_add(&report, session_results(session));
    recorder_finish(recorder, argv[3], &report);
    size_t leaked = all ? secrets_in(arena_format(&arena, "%s/all.fpw", argv[3])) : 0;
    LIST_EACH(entry, report.entries)
        if (!all && entry->capture)
            leaked += secrets_in(arena_format(&arena, "%s/%s", argv[3], entry->capture));
    printf("%zu\n", planted);
    report_release(&report);
    recorder_free(recorder);
    session_free(session);
    capture_close(reader);
    unmap_file(file);
    arena_release(&arena);
    return leaked ? complain("%zu secret bytes are in the new captures", leaked) : STATUS_OK;
}
