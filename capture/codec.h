// The layout of a capture's records. One function describes each record for both directions, so they cannot disagree.
#pragma once
#include "capture/file.h"
#include "event/snapshot_parts.h"

static const char capture_magic[8] = {'F', 'P', 'W', 'A', 'T', 'C', 'H', '\n'};

enum {
    PAGES_IN_A_RECORD = 2048,
    RECORD_BYTES_MAX = 32 << 20,
    MODULE_BYTES_MAX = 512 << 20,
    MODULE_IMAGES_MAX = 1 << 16,
    ALLOCATIONS_MAX = 1 << 20,
    SYMBOLS_MAX = 1 << 12
};

struct file_header {
    char magic[sizeof capture_magic];
    uint64_t version;
};

struct frame {
    uint64_t checksum; // of the rest of the frame and the packed payload
    uint32_t type, packed_size, plain_size;
} __attribute__((packed));

uint64_t frame_checksum(const void *frame, size_t packed_size);

// Writes to `output` unless `input` is set. Reading never passes `end`, gives zeros once there is a problem, and leaves
// texts and bytes pointing into the input.
struct codec {
    LIST(uint8_t) output;
    const uint8_t *input, *end;
    struct arena *arena;
    const char *problem;
};

// What a launch refers to.
struct references {
    unsigned device;
    uint64_t module; // 0 for none
};

// When reading, the record's snapshot is the one that the pages before it went into.
void codec_record(struct codec *codec, struct record *record, struct references *references);
// `known` is a byte_set, which need not be aligned, or NULL for the whole page.
void codec_page(struct codec *codec, bool *after, uint64_t *address, const uint8_t **bytes, const void **known);
