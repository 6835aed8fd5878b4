// Capture files: an ordered log of records. docs/captures.md has the layout and the limits.
#pragma once
#include "event/snapshot.h"

#include <stdio.h>

enum { CAPTURE_VERSION = 2 };

enum record_type {
    RECORD_RUN = 1,
    RECORD_DEVICE,
    RECORD_MODULE,
    RECORD_PAGES, // part of the next event's snapshot; only the reader and the writer see these
    RECORD_LAUNCH,
    RECORD_SKIP,
    RECORD_TRANSFER,
    RECORD_UNLOAD,
    RECORD_EXCERPT,
    RECORD_END,
    RECORD_SCREENING, // part of the next launch; only the reader and the writer see these
    RECORD_GAP,
    RECORD_NAMES, // part of the next launch or transfer; only the reader and the writer see these
    RECORD_TENSOR,
    RECORD_HAZARDS // as the names
};

struct run_facts {
    const char *program;
    uint64_t id; // the same in all captures of one run
    bool all_blocks;
    bool whole; // every event of the run is here, not only a slice
};

// One line of a source file.
struct excerpt {
    const char *file, *text;
    uint32_t line;
};

struct record {
    enum record_type type;
    union {
        struct run_facts run;
        struct device device;
        struct module module; // for RECORD_UNLOAD, only its id
        struct launch launch; // for RECORD_SKIP too
        struct transfer transfer;
        struct tensor tensor;
        struct excerpt excerpt;
        const char *gap; // why some of the run is not here
    };
    unsigned architecture;     // of the GPUs that a module's images were chosen for
    uint64_t count;            // of skipped launches
    struct time_sample timed;  // of launches like the skipped ones, of which there may then be none
    struct snapshot *snapshot; // a launch has one; a transfer may
};

// Failures show in ferror(). A record does not depend on its position, so its bytes may be copied between files. A
// launch's device and module must have been written before it.
void capture_write_start(FILE *file, struct run_facts run);
void capture_write(FILE *file, struct record record);
void capture_write_end(FILE *file);
// Frames any bytes as a record.
void capture_write_payload(FILE *file, enum record_type type, const void *bytes, size_t size);

struct capture_reader;

// Checks every record's frame and checksum before any is read. Never NULL. The bytes must outlive the reader.
struct capture_reader *capture_open(const void *bytes, size_t size);
// False at the end, and when the capture is refused. A record and its snapshot last until the next call; the run,
// devices and modules last as long as the reader.
bool capture_read(struct capture_reader *reader, struct record *record);
// Why the capture is refused, or NULL.
const char *capture_problem(const struct capture_reader *reader);
void capture_close(struct capture_reader *reader);

// Why no GPU would run a launch of this shape, or NULL.
const char *launch_shape_problem(const struct launch *launch);
