// One process's digests, and the file that holds them. docs/compare.md has the format.
#pragma once
#include "base/table.h"
#include "event/digest.h"

#include <stdio.h>

enum { RECORDING_VERSION = 1 };
#define RECORDING_MAGIC "fpwatch digests "
// `fpwatch compare` tells the engines of its runs with this: "", or the launches to capture.
#define WANTED_VARIABLE "FPWATCH_WANTED"

// A place in the program, with the kernel and shape that it launches, or the transfer that it makes.
struct launch_site {
    enum deed deed;
    const char *kernel; // for a transfer, its call's name
    uint32_t grid[3], block[3];
    uint64_t code;             // a hash of the kernel's instructions; 0 when they were not read
    bool is_generated;         // by a framework's compiler
    bool has_atomics;          // whose results depend on their order
    struct source_line atomic; // the first of those
    struct host_call call;
    uint64_t mark; // a hash of the text of its lines, which survives edits elsewhere; 0 when it has no line
    uint64_t kernel_hash,
        layer_hash; // once it has been read: of its kernel, or else its deed; of its operator and module
};

struct sketch {
    uint64_t bag, specials;
    double squares, buckets[SKETCH_BUCKETS];
};

// See struct wire_output.
struct digest {
    uint64_t size, value, addresses, layout;
    uint64_t before;
    uint64_t garbage; // the digest of what the array held that the program did not put there, as far as is known
    uint64_t address; // only in a run that captures
    const struct sketch *sketch; // or NULL
    uint32_t place;
    char type[8];
    bool has_before, is_unsure;
};

// See struct wire_work.
struct work_record {
    const struct turn_at_site *launches;
    const struct digest *outputs;
    uint32_t launch_count, output_count, thread;
    uint64_t number, step, arguments;
    uint64_t position; // in the file
    bool is_partial;
    bool
        is_crowded; // work in another stream uses one of its arrays, one of the two changes it, and nothing orders them
};

// A zeroed struct is empty.
struct recording {
    const char *program;
    const struct device *device; // the first, or NULL
    LIST(struct launch_site) sites;
    LIST(struct work_record) works; // in the order of their last launches
    LIST(const char *) gaps;
    bool has_sketches;
    struct arena arena;
};

static inline bool is_changed(const struct digest *digest)
{
    return !digest->has_before || digest->before != digest->value;
}

static inline const struct launch_site *site_of_launch(const struct recording *recording, struct turn_at_site launch)
{
    return &recording->sites.items[launch.site - 1];
}

// Of the last launch, which leaves the results.
static inline const struct launch_site *site_of_work(const struct recording *recording, const struct work_record *work)
{
    return site_of_launch(recording, work->launches[work->launch_count - 1]);
}

// The same in every run of one program.
uint64_t site_identity(const struct launch_site *site);
// Where the engine that writes these digests leaves a launch that it has captured.
const char *capture_path(struct arena *arena, const char *digests, uint64_t identity, uint64_t turn);

// recording_read.c. These return NULL, or why the file cannot be read. One that is cut short has a gap.
const char *recording_read(struct recording *recording, const char *text, size_t size);
const char *recording_load(struct recording *recording, const char *path);
void recording_release(struct recording *recording);

// recording_write.c. Set the file, and zero the rest. Failures show in ferror().
struct recording_writer {
    FILE *file;
    LIST(uint32_t) turns; // the latest at each site
    uint64_t works, step;
    uint32_t thread;
};

void recording_start(struct recording_writer *writer, const char *program, bool has_sketches);
void recording_add_device(struct recording_writer *writer, const struct device *device);
// Returns its number.
uint32_t recording_add_site(struct recording_writer *writer, const struct launch_site *site);
// Returns its position.
uint64_t recording_add_work(struct recording_writer *writer, const struct work_record *work);
void recording_mark_crowded(struct recording_writer *writer, uint64_t position);
void recording_add_gap(struct recording_writer *writer, const char *text);
// Leaves the file open.
void recording_finish(struct recording_writer *writer);

static const char *const deed_names[DEED_COUNT] = {"launch", "upload", "download", "copy", "fill"};
