// Reads a capture file, which may be damaged or hostile.
#include "capture/codec.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

static const uint64_t LASTING_BYTES_MAX = UINT64_C(4) << 30;
static const uint64_t EVENT_PAGE_BYTES_MAX = UINT64_C(2) * SNAPSHOT_PAGES_MAX * (PAGE_BYTES + 16);

struct capture_reader {
    const uint8_t *start, *next, *end;
    const char *problem;
    struct table devices, modules;
    struct arena arena;
    uint8_t *payload;
    struct snapshot *snapshot;
    struct launch named, suspect; // have the names and the hazards of the next event
    struct arena names_arena;
    struct screening screening;
    char lack[256];
};

const char *launch_shape_problem(const struct launch *launch)
{
    // CUDA Programming Guide, "Technical Specifications per Compute Capability".
    const uint32_t threads_max = 1024, grid_max[3] = {INT32_MAX, UINT16_MAX, UINT16_MAX}, shared_max = 1 << 20;
    bool valid = launch->dynamic_shared_size <= shared_max;
    for (size_t i = 0; i < COUNT_OF(grid_max); i++)
        valid &= launch->grid[i] - 1 < grid_max[i] && launch->block[i] - 1 < threads_max;
    valid &= launch->block[0] * launch->block[1] * launch->block[2] <= threads_max;
    return valid ? NULL : "its grid, block or shared memory size is not one that CUDA allows";
}

static bool lasts(uint32_t type)
{
    return type == RECORD_RUN || type == RECORD_DEVICE || type == RECORD_MODULE || type == RECORD_EXCERPT;
}

static bool describes_event(unsigned type)
{
    return type == RECORD_NAMES || type == RECORD_HAZARDS;
}

static const char *check_frames(struct capture_reader *reader)
{
    uint64_t lasting = 0, pages = 0;
    for (const uint8_t *at = reader->next;;) {
        struct frame frame = {0};
        size_t left = (size_t)(reader->end - at), offset = (size_t)(at - reader->start);
        memcpy(&frame, at, MIN(left, sizeof frame));
        if (left < sizeof frame || frame.packed_size > left - sizeof frame)
            return arena_format(&reader->arena, "it is truncated: the record at byte %zu is cut short", offset);
        if (frame_checksum(at, frame.packed_size) != frame.checksum)
            return arena_format(&reader->arena, "it is damaged: the record at byte %zu fails its checksum", offset);
        if (frame.type < RECORD_RUN || frame.type > RECORD_HAZARDS ||
            (frame.type == RECORD_RUN) != (at == reader->next))
            return arena_format(&reader->arena, "it is damaged: the record at byte %zu has a wrong type", offset);
        lasting += lasts(frame.type) ? frame.plain_size : 0;
        pages = frame.type == RECORD_PAGES || frame.type == RECORD_SCREENING || describes_event(frame.type)
                    ? pages + frame.plain_size
                    : 0;
        if (frame.plain_size > (frame.type == RECORD_MODULE ? MODULE_BYTES_MAX : RECORD_BYTES_MAX))
            return "it is too large: the limit is 512 MiB for a module and 32 MiB for any other record";
        if (lasting > LASTING_BYTES_MAX || pages > EVENT_PAGE_BYTES_MAX)
            return "it is too large: the limit is 4 GiB of code, and 8 GiB of memory for one event";
        at += sizeof frame + frame.packed_size;
        if (frame.type == RECORD_END)
            return at == reader->end ? NULL : "it is damaged: there are bytes after its last record";
    }
}

static const char *check_file(struct capture_reader *reader, size_t size)
{
    struct file_header header;
    if (!size)
        return "it is empty";
    if (memcmp(reader->start, capture_magic, MIN(size, sizeof capture_magic)) != 0)
        return "it is not an fpwatch capture";
    if (size < sizeof header)
        return "it is truncated inside its header";
    memcpy(&header, reader->start, sizeof header);
    if (!header.version || header.version > CAPTURE_VERSION)
        return arena_format(&reader->arena, "it has format version %llu, and this fpwatch reads up to version %d",
                            (unsigned long long)header.version, CAPTURE_VERSION);
    reader->next = reader->start + sizeof header;
    reader->end = reader->start + size;
    return check_frames(reader);
}

struct capture_reader *capture_open(const void *bytes, size_t size)
{
    struct capture_reader *reader = allocate(1, sizeof *reader);
    reader->start = bytes;
    reader->problem = check_file(reader, size);
    return reader;
}

static void read_pages(struct codec *codec, struct snapshot *snapshot)
{
    while (codec->input < codec->end && !codec->problem) {
        bool after = false;
        uint64_t address = 0;
        const uint8_t *bytes = NULL;
        const void *known = NULL;
        codec_page(codec, &after, &address, &bytes, &known);
        if (bytes)
            (after ? snapshot_put_after : snapshot_put_before)(snapshot, address, bytes);
        if (bytes && known)
            snapshot_put_known(snapshot, after ? MOMENT_AFTER : MOMENT_BEFORE, address, known);
    }
}

static const char *resolve(struct capture_reader *reader, struct launch *launch, struct references references)
{
    launch->device = table_get(&reader->devices, references.device);
    if (!launch->device)
        return "its device was never described";
    launch->module = table_get(&reader->modules, hash_pair(references.module, launch->device->architecture));
    if (references.module && !launch->module)
        return "its module was never described";
    if (!launch->obstacle)
        launch->obstacle = launch_shape_problem(launch);
    return NULL;
}

static const char *take_in(struct capture_reader *reader, struct record *record, struct references references,
                           size_t offset)
{
    if (record->type == RECORD_DEVICE)
        *table_at(&reader->devices, record->device.ordinal) =
            arena_copy(&reader->arena, &record->device, sizeof record->device);
    if (record->type == RECORD_MODULE)
        *table_at(&reader->modules, hash_pair(record->module.id, record->architecture)) =
            arena_copy(&reader->arena, &record->module, sizeof record->module);
    if (record->type == RECORD_SCREENING) {
        reader->screening = record->launch.screening;
        reader->screening.lack = reader->screening.lack ? reader->lack : NULL;
        snprintf(reader->lack, sizeof reader->lack, "%s", reader->screening.lack ? record->launch.screening.lack : "");
    }
    if (record->type == RECORD_NAMES)
        reader->named = record->launch;
    if (record->type == RECORD_HAZARDS)
        reader->suspect = record->launch;
    if (record->type == RECORD_TRANSFER) {
        record->transfer.call.names = reader->named.call.names;
        record->transfer.hazards = reader->suspect.hazards;
        record->transfer.hazard_count = reader->suspect.hazard_count;
    }
    if (record->type == RECORD_LAUNCH || record->type == RECORD_SKIP) {
        record->launch.call.names = reader->named.call.names;
        record->launch.fused = reader->named.fused;
        record->launch.fused_count = reader->named.fused_count;
        record->launch.hazards = reader->suspect.hazards;
        record->launch.hazard_count = reader->suspect.hazard_count;
        record->launch.screening = reader->screening;
        return resolve(reader, &record->launch, references);
    }
    return record->type == RECORD_END && record->count != offset ? "records before it are missing" : NULL;
}

static const char *read_record(struct capture_reader *reader, struct record *record, size_t offset)
{
    struct frame frame;
    memcpy(&frame, reader->next, sizeof frame);
    const uint8_t *packed = reader->next + sizeof frame;
    reader->next = packed + frame.packed_size;
    if (ZSTD_getFrameContentSize(packed, frame.packed_size) != frame.plain_size)
        return "it does not decompress";
    uint8_t *plain = reader->payload = reallocate(reader->payload, frame.plain_size + 1, 1);
    if (ZSTD_decompress(plain, frame.plain_size, packed, frame.packed_size) != frame.plain_size)
        return "it does not decompress";
    if (frame.type == RECORD_RUN || frame.type == RECORD_DEVICE)
        plain = arena_copy(&reader->arena, plain, frame.plain_size);

    if (describes_event(frame.type))
        plain = arena_copy(&reader->names_arena, plain, frame.plain_size);

    struct codec codec = {.input = plain,
                          .end = plain + frame.plain_size,
                          .arena = describes_event(frame.type) ? &reader->names_arena : &reader->arena};
    struct references references = {0};
    memset(record, 0, sizeof *record);
    record->type = frame.type;
    if (frame.type == RECORD_LAUNCH || frame.type == RECORD_TRANSFER)
        record->snapshot = reader->snapshot;
    if (frame.type == RECORD_PAGES)
        read_pages(&codec, reader->snapshot);
    codec_record(&codec, record, &references);
    return codec.problem ? codec.problem : take_in(reader, record, references, offset);
}

bool capture_read(struct capture_reader *reader, struct record *record)
{
    snapshot_free(reader->snapshot);
    reader->snapshot = snapshot_create();
    reader->screening = (struct screening){0};
    reader->named = reader->suspect = (struct launch){0};
    arena_release(&reader->names_arena);
    while (!reader->problem && reader->next < reader->end) {
        size_t offset = (size_t)(reader->next - reader->start);
        const char *problem = read_record(reader, record, offset);
        if (problem)
            reader->problem =
                arena_format(&reader->arena, "it is damaged: in the record at byte %zu, %s", offset, problem);
        else if (record->type != RECORD_PAGES && record->type != RECORD_SCREENING && !describes_event(record->type))
            return record->type != RECORD_END;
    }
    return false;
}

const char *capture_problem(const struct capture_reader *reader)
{
    return reader->problem;
}

void capture_close(struct capture_reader *reader)
{
    if (!reader)
        return;
    snapshot_free(reader->snapshot);
    table_release(&reader->devices);
    table_release(&reader->modules);
    arena_release(&reader->arena);
    free(reader->payload);
    arena_release(&reader->names_arena);
    free(reader);
}
