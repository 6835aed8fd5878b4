// What a watched program did, as the engine sees it. An event looks the same from a live process and from a capture.
// Events and what they point to last for the call they are passed to; devices and modules last for the run.
#pragma once
#include "base/files.h"

#include "event/hazard.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct source_line {
    const char *file; // NULL when unknown
    uint32_t line, column;
};

static inline bool is_same_line(struct source_line first, struct source_line second)
{
    return first.line == second.line &&
           (first.file == second.file || (first.file && second.file && !__builtin_strcmp(first.file, second.file)));
}

// What a framework calls the work. Texts and files are NULL when unknown.
struct names {
    const char *op;     // "aten::log", "SqrtBackward0"
    const char *module; // "blocks.7.up"
    struct source_line
        origin; // where it was written, unless that is the call's line: a forward line, or a compiled one
    struct source_line package; // the line of an installed model's code, inside the user's
    bool has_step;
    uint64_t step;      // optimiser steps completed
    uint64_t operation; // tells this call of the operator from all others, or is 0
    uint64_t peaks;     // the address of the operator's struct peak_history, or 0
};

static inline bool names_are_known(const struct names *names)
{
    return names->has_step || names->module || names->origin.file;
}

// With what is known better of a part of the work. Its line and its package's go together.
static inline struct names names_refined(struct names names, const struct names *part)
{
    names.op = part->op ? part->op : names.op;
    names.module = part->module ? part->module : names.module;
    names.package = part->origin.file || part->package.file ? part->package : names.package;
    names.origin = part->origin.file ? part->origin : names.origin;
    return names;
}

// What a part of a generated kernel was made from.
struct fused_line {
    uint32_t line;
    // For a kernel with no lines, the part is every site that does this: the name of an operation or a math function.
    const char *deed;
    struct names names;
};

// A driver call, and the program's own line that led to it.
struct host_call {
    const char *name; // as the program would know it: "cudaMemcpy"
    struct source_line source;
    const char *function; // NULL when unknown
    const char *range;    // of a launch: the NVTX ranges that it was made in, or NULL
    struct names names;
};

enum { HAZARDS_MAX = 16, HAZARD_RUNS = 64 };

// A reason to suspect an event of stale data.
struct hazard {
    enum hazard_kind kind;
    struct byte_run array; // the allocation or tensor, for the first two kinds
    // What made the array, or else the other work. For a refusal, only the name is set, and tells why.
    struct host_call call;
    const char *kernel;            // of the other work; NULL for a copy or a fill
    uint32_t stream, other_stream; // their numbers
    bool is_cut;                   // there are more bytes than these
    size_t run_count;
    struct byte_run runs[HAZARD_RUNS];
};

enum { TENSOR_RANK_MAX = 8 };

// One that an operator has returned. It comes after the operation's launches.
struct tensor {
    uint64_t event, operation;
    uint64_t address, storage_end;
    uint64_t storage_start; // only in the program
    char dtype[8];          // "f16"
    uint8_t element_size, rank;
    uint64_t shape[TENSOR_RANK_MAX], strides[TENSOR_RANK_MAX]; // in elements
};

// In bytes, from its first element to the end of its last.
static inline uint64_t tensor_extent(const struct tensor *tensor)
{
    uint64_t last = 0;
    for (unsigned axis = 0; axis < tensor->rank; axis++) {
        if (!tensor->shape[axis])
            return 0;
        last += (tensor->shape[axis] - 1) * tensor->strides[axis];
    }
    return (last + 1) * tensor->element_size;
}

struct device {
    const char *name, *uuid, *driver_version;
    unsigned ordinal;
    unsigned architecture; // 90 for sm_90
};

// What one load call, or one link, gave the driver.
struct module {
    uint64_t id; // never reused in a run
    size_t image_count;
    const struct image *images; // each a fatbin, a cubin or PTX text
};

enum { MAX_NOMINATED = 16 };

// Where the scan after a launch found a NaN or an infinity that had not been there before.
struct scan_hit {
    uint64_t place;
    unsigned pattern; // a row of SCAN_PATTERNS
    bool inherited;   // the launch's inputs may have held such values
};

// Why a launch gets less replay than usual.
enum economy {
    ECONOMY_NONE,
    ECONOMY_OVERHEAD,  // the run has an overhead budget
    ECONOMY_ALLOWANCE, // replay has used up its share of the run for now
    ECONOMY_FLOOD      // the launch is handed NaNs or infinities of a finding that has been followed long enough
};

// What a launch's scout or scan saw.
struct screening {
    bool done; // a scout ran, or the kernel has nothing that one would test
    enum economy economy;
    bool after_skips; // launches since the last event were only counted
    unsigned count;
    uint64_t blocks[MAX_NOMINATED]; // that raised flags
    const char *lack;               // why it was not done, or was but left something unseen; or NULL
    bool has_run;                   // memory is as it left it, so what it stored over is lost
    bool scanned;                   // its output is scanned instead
    // This event repeats a scanned launch, with memory as that left it. With no sightings, the scan did not finish.
    bool afterwards;
    unsigned sighting_count;
    struct scan_hit sightings[MAX_NOMINATED];
};

struct launch {
    uint64_t event;   // the position among all of the run's events, from 1
    uint64_t ordinal; // the position among the launches of this kernel, from 1
    const struct device *device;
    const struct module *module; // NULL when the code is unknown
    const char *kernel;          // mangled
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_size;
    bool cooperative, clustered;
    uint8_t cluster[3];        // in blocks, where the launch asks for a size; else zeros, as in older captures
    const uint8_t *parameters; // laid out as the kernel declares them
    size_t parameters_size;
    const char *obstacle; // why it cannot be checked, such as being part of a graph; or NULL
    struct host_call call;
    struct screening screening;
    const struct fused_line *fused; // for a kernel of torch.compile or XLA
    size_t fused_count;
    // A live event has the first of these. A recorded one has the hazards that were found with it.
    const struct order *order;
    const struct hazard *hazards;
    size_t hazard_count;
    const struct byte_run *tensors; // the storage behind some arguments, which only a live launch has
    size_t tensor_count;
};

// What a sample of one shape's launches took on the GPU. Each counts for as many as it stands for.
struct time_sample {
    uint64_t launches, nanoseconds;
};

static inline uint64_t launch_block_threads(const struct launch *launch)
{
    return (uint64_t)launch->block[0] * launch->block[1] * launch->block[2];
}

// Whether a scout or the scan has looked at all its blocks.
static inline bool is_watched_on_gpu(const struct launch *launch)
{
    return launch->screening.done || launch->screening.scanned;
}

// Whether a scout has seen every special value that could change an output.
static inline bool is_screened(const struct launch *launch)
{
    return launch->screening.done && !launch->screening.lack;
}

static inline bool in_flood(const struct launch *launch)
{
    return launch->screening.economy == ECONOMY_FLOOD;
}

// The words among a launch's parameters, any of which may be a pointer.
#define EACH_ARGUMENT(word, launch) \
    for (uint64_t word##_at = 0, word; word##_at + sizeof(word) <= (launch)->parameters_size && \
                                       __builtin_memcpy(&(word), (launch)->parameters + word##_at, sizeof(word)); \
         word##_at += sizeof(word))

// For a word among a launch's parameters.
static inline bool may_be_address(uint64_t word)
{
    return word >> 32 && !(word >> 48);
}

enum transfer_kind {
    TRANSFER_UPLOAD,   // the host's bytes go to `destination`
    TRANSFER_DOWNLOAD, // the host reads `source`
    TRANSFER_COPY,     // from `source` to `destination`, both on devices
    TRANSFER_FILL,     // a memset of `destination`
    TRANSFER_ALLOCATE, // `destination` is new
    TRANSFER_FREE,     // `destination` is gone
    TRANSFER_WAIT,     // the host has waited for the GPU, and may now read mapped and managed memory
    TRANSFER_NOTHING   // where the program meant a launch
};

// A change to device memory, or a read of it, by anything but a kernel.
struct transfer {
    uint64_t event;
    enum transfer_kind kind;
    uint64_t destination, source;
    uint64_t size;                                  // of one row
    uint64_t rows, destination_pitch, source_pitch; // rows is 1 for a plain range
    uint32_t poison_tag;                            // for an allocation that was filled with poison_word(tag); else 0
    struct host_call call;
    // As for a launch; and the rest is only known live.
    const struct order *order;
    const struct hazard *hazards;
    size_t hazard_count;
    bool is_unwritten;   // only work that fpwatch sees can write the new memory
    bool is_whole_array; // it is no piece of a larger one
    bool is_of_pool;     // a framework has handed it out
};

enum { POISON_TAGS = 1 << 10 };

// Poison reads as a NaN in every float type of 16 bits or more, and keeps a tag below POISON_TAGS in each 32-bit word.
static inline uint32_t poison_word(uint32_t tag)
{
    const uint32_t nan_in_both_halves = 0x7ff8ff80;
    return nan_in_both_halves | (tag & 0x7f) | (tag >> 7 & 7) << 16;
}

static inline uint32_t poison_tag(uint32_t word)
{
    return (word & 0x7f) | (word >> 16 & 7) << 7;
}
