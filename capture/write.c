// Writes a capture file: each record is compressed, and framed with its checksum.
#include "capture/codec.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

// A small module is most of its capture, so it is worth slow compression. A library's would hold up the program's exit.
enum { QUICK_LEVEL = 1, THOROUGH_LEVEL = 17, THOROUGH_BYTES_MAX = 256 << 10 };

void capture_write_payload(FILE *file, enum record_type type, const void *bytes, size_t size)
{
    size_t room = ZSTD_compressBound(size);
    struct frame *frame = reallocate(NULL, sizeof *frame + room, 1);
    int level = type == RECORD_MODULE && size <= THOROUGH_BYTES_MAX ? THOROUGH_LEVEL : QUICK_LEVEL;
    size_t packed_size = ZSTD_compress(frame + 1, room, bytes, size, level);
    // Only a lack of memory makes it fail. An empty payload is then refused by the reader.
    if (ZSTD_isError(packed_size))
        packed_size = 0;
    *frame = (struct frame){0, type, (uint32_t)packed_size, (uint32_t)MIN(size, UINT32_MAX)};
    frame->checksum = frame_checksum(frame, packed_size);
    fwrite(frame, 1, sizeof *frame + packed_size, file);
    free(frame);
}

static void flush(FILE *file, enum record_type type, struct codec *codec)
{
    if (codec->output.count)
        capture_write_payload(file, type, codec->output.items, codec->output.count);
    codec->output.count = 0;
}

static void write_pages(FILE *file, struct codec *codec, const struct table *pages, bool after)
{
    TABLE_EACH(entry, *pages) {
        struct page page = *(const struct page *)entry->value;
        if (!page.wanted)
            continue;
        uint8_t trimmed[PAGE_BYTES];
        for (unsigned offset = 0; page.known && offset < PAGE_BYTES; offset++)
            trimmed[offset] = byte_set_has(page.known, offset) ? page.bytes[offset] : 0;
        codec_page(codec, &after, &(uint64_t){entry->key}, &(const uint8_t *){page.known ? trimmed : page.bytes},
                   &(const void *){page.known});
        if (codec->output.count >= (size_t)PAGES_IN_A_RECORD * PAGE_BYTES)
            flush(file, RECORD_PAGES, codec);
    }
}

void capture_write(FILE *file, struct record record)
{
    struct codec codec = {0};
    struct references references = {0};
    if (record.snapshot) {
        write_pages(file, &codec, &record.snapshot->before, false);
        write_pages(file, &codec, &record.snapshot->after, true);
        flush(file, RECORD_PAGES, &codec);
    }
    const struct screening *screening = &record.launch.screening;
    bool launches = record.type == RECORD_LAUNCH || record.type == RECORD_SKIP;
    if (launches && (screening->done || screening->economy || screening->after_skips || screening->lack ||
                     screening->scanned || screening->afterwards || screening->has_run)) {
        codec_record(&codec, &(struct record){.type = RECORD_SCREENING, .launch = record.launch}, &references);
        flush(file, RECORD_SCREENING, &codec);
    }
    struct launch named = {.call = launches                         ? record.launch.call
                                   : record.type == RECORD_TRANSFER ? record.transfer.call
                                                                    : (struct host_call){0}};
    named.fused = launches ? record.launch.fused : NULL;
    named.fused_count = launches ? record.launch.fused_count : 0;
    if (names_are_known(&named.call.names)) {
        codec_record(&codec, &(struct record){.type = RECORD_NAMES, .launch = named}, &references);
        flush(file, RECORD_NAMES, &codec);
    }
    if (record.type == RECORD_LAUNCH || record.type == RECORD_TRANSFER) {
        named.hazards = launches ? record.launch.hazards : record.transfer.hazards;
        named.hazard_count = launches ? record.launch.hazard_count : record.transfer.hazard_count;
    }
    if (named.hazard_count) {
        codec_record(&codec, &(struct record){.type = RECORD_HAZARDS, .launch = named}, &references);
        flush(file, RECORD_HAZARDS, &codec);
    }
    if (launches)
        references =
            (struct references){record.launch.device->ordinal, record.launch.module ? record.launch.module->id : 0};
    codec_record(&codec, &record, &references);
    flush(file, record.type, &codec);
    free(codec.output.items);
}

void capture_write_start(FILE *file, struct run_facts run)
{
    struct file_header header = {.version = CAPTURE_VERSION};
    memcpy(header.magic, capture_magic, sizeof header.magic);
    fwrite(&header, 1, sizeof header, file);
    capture_write(file, (struct record){.type = RECORD_RUN, .run = run});
}

void capture_write_end(FILE *file)
{
    capture_write(file, (struct record){.type = RECORD_END, .count = (uint64_t)ftello(file)});
}
