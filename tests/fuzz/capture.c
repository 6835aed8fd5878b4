// All of `fpwatch replay`. Every input is a capture file, so one that fails can be given to that command.
#include "capture/codec.h"
#include "engine/playback.h"
#include "report/report.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum { GROWTH = 64, ONE_RAW_MUTATION_IN = 16, PAYLOAD_MAX = 1 << 22 };

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

// False at the end record, and at one that is cut short.
static bool frame_at(const uint8_t *bytes, size_t size, size_t offset, struct frame *frame)
{
    if (offset + sizeof *frame > size)
        return false;
    memcpy(frame, bytes + offset, sizeof *frame);
    return frame->type != RECORD_END && frame->packed_size <= size - offset - sizeof *frame;
}

static void write_mutated(FILE *file, struct frame frame, const uint8_t *packed)
{
    size_t room = MIN(frame.plain_size, PAYLOAD_MAX) + GROWTH;
    uint8_t *plain = allocate(room, 1);
    size_t size = ZSTD_decompress(plain, room, packed, frame.packed_size);
    capture_write_payload(file, frame.type, plain, LLVMFuzzerMutate(plain, ZSTD_isError(size) ? 1 : size, room));
    free(plain);
}

// Checksums would stop nearly every plain mutation, so one record is changed inside its frame.
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
    struct frame frame;
    unsigned count = 0;
    for (size_t at = sizeof(struct file_header); frame_at(bytes, size, at, &frame); count++)
        at += sizeof frame + frame.packed_size;
    if (!count || seed % ONE_RAW_MUTATION_IN == 0)
        return LLVMFuzzerMutate(bytes, size, room);

    char *result;
    size_t result_size;
    FILE *file = open_memstream(&result, &result_size);
    fwrite(bytes, sizeof(struct file_header), 1, file);
    unsigned chosen = seed / ONE_RAW_MUTATION_IN % count;
    for (size_t at = sizeof(struct file_header), i = 0; frame_at(bytes, size, at, &frame); i++) {
        if (i == chosen)
            write_mutated(file, frame, bytes + at + sizeof frame);
        else
            fwrite(bytes + at, sizeof frame + frame.packed_size, 1, file);
        at += sizeof frame + frame.packed_size;
    }
    capture_write_end(file);
    fclose(file);
    if (result_size <= room)
        memcpy(bytes, result, size = result_size);
    free(result);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : fopen("/dev/null", "w");
    struct playback playback = {.file = {bytes, size}};
    struct report report = {0};
    if (!playback_run(&playback, 1, false, &report)) {
        report_add(&report, session_results(playback.session));
        report_identify(&report);
        report_write_sarif(&report, nowhere);
        report_write_text(&report, nowhere);
        report_write_html(&report, nowhere);
        report_write_json(&report, nowhere);
    }
    report_release(&report);
    playback_release(&playback);
    return 0;
}
