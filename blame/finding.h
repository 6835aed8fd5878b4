// What a run found and how much of it was checked: all that a report needs.
#pragma once
#include "base/memory.h"
#include "blame/kind.h"
#include "blame/picture.h"
#include "event/event.h"

enum severity { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR };
enum fault { FAULT_PROGRAM, FAULT_LIBRARY, FAULT_BUILD_FLAG, FAULT_UNDEFINED_BEHAVIOUR, FAULT_TOOLCHAIN };

// A place in device code.
struct place {
    const char *kernel;        // mangled
    struct source_line source; // the innermost line that is the user's, or else the innermost line
    bool in_library;           // no device line is the user's
    const char *instruction;   // as written in the kernel's code
    struct names names;
};

// The line to look at first. Where no device line is the user's, that is the one on which the work was written, or else
// the one that launched it. Its file is NULL when there is none.
static inline struct source_line users_line(const struct place *place, struct source_line launched_at)
{
    struct source_line host = place->names.origin.file ? place->names.origin : launched_at;
    return (place->in_library || !place->source.file) && host.file ? host : place->source;
}

// One step on a value's way, in order from the first cause.
struct step {
    const char *text;   // "0 / 0 made a NaN"
    struct place place; // kernel is NULL for a step on the host, which has only `source`
    struct value value; // what came out
    bool passes;        // the launch only passed the value on
};

// A labelled line of the explanation: "inputs", "10 x +inf (float)".
struct detail {
    const char *label, *text;
};

// The operations behind a finding, in the order in which they ran.
struct trace {
    const struct step *steps;
    size_t count;
    bool cut_short; // the block ran on for longer than was followed
};

// A later or an earlier step of a finding's chain, which could have been a finding itself.
struct link {
    const struct kind *kind;
    struct place place;
    struct source_line launched_at;
    uint64_t id;          // the one that it would have as a finding, once it has been read from a report
    uint64_t nameless_id; // see struct entry
};

// Why two runs part. DIFFERENCE_UNKNOWN has no name.
enum difference_cause {
    DIFFERENCE_UNKNOWN,
    DIFFERENCE_ORDER,
    DIFFERENCE_CODE,
    DIFFERENCE_SHAPE,
    DIFFERENCE_INPUT,
    DIFFERENCE_RACE,
    DIFFERENCE_UNINITIALISED,
    DIFFERENCE_HARDWARE,
    DIFFERENCE_CAUSES
};

// Each pair is of the two runs. Sizes are shares of the output's norm, and NaNs where they were not measured.
struct run_difference {
    enum difference_cause cause;
    uint64_t launches[2]; // their numbers among all of their process's; 0 in a run that does not make it
    struct value values[2];
    double size, errors[2];
};

struct finding {
    unsigned number; // from 1, in the order found; never reused
    const struct kind *kind;
    enum severity severity;
    enum fault fault;
    bool absorbed; // it became a step of another finding, and is not reported itself
    const char *message, *fix;
    struct place place;
    uint64_t count;        // outputs that moved, over all launches
    uint64_t launch_count; // launches in which it was seen

    // The first occurrence.
    struct value gpu, reference;
    const char *gpu_remark, *reference_remark; // "FLT_MAX, set at app.cu:12"; or NULL
    struct value operands[3];                  // of the blamed instruction
    uint64_t address;                          // of the output; 0 when it was printed, or is not known
    bool thread_known;
    uint32_t block[3], thread[3];
    uint64_t launch_ordinal, kernel_launches; // "launch 1 of 4"; the second is 0 until the run ends
    const struct device *device;
    struct host_call launched_by;
    struct host_call read_by; // name is NULL when the host did not read it
    LIST(struct detail) details;
    LIST(struct step) path;
    LIST(struct link) links;
    const struct picture *picture;           // of a first occurrence that changed an output; or NULL
    const struct tensor_view *tensor;        // or NULL
    const struct growth *growth;             // or NULL
    const struct run_difference *difference; // only for runs-differ
    struct trace trace;                      // see session_options.traced

    bool arrived; // its value came from another rank
    struct sending {
        const char *kernel; // NULL when none of its values is known to have gone to other ranks
        uint64_t ordinal;
    } sent; // the first launch that took some there

    LIST(uint64_t) events; // ascending: the slice of the run that shows this finding again
};

// A module's name, which in a plain sequence starts with a number, as part of a sentence. NULL for NULL.
const char *module_words(struct arena *arena, const char *module);
// Whether a finding of a running session is an error, or will be one when the host reads what it changed.
bool judge_expects_error(const struct finding *finding);

enum verdict { VERDICT_EXACT, VERDICT_BOUNDED, VERDICT_DIVERGED, VERDICT_UNCHECKED, VERDICT_COUNT };

struct reason {
    const char *text;
    uint64_t launches;
};

typedef LIST(struct reason) reason_list;

// In nanoseconds, estimated from a sample of launches.
struct gpu_time {
    uint64_t all;
    uint64_t watched;    // in launches that were replayed, screened or scanned
    uint64_t replayable; // in kernels of which some launch was replayed, or screened by a scout
    uint64_t untimed;    // launches that are in none of these, since no launch of their kernel was timed
};

static inline void gpu_time_add(struct gpu_time *sum, struct gpu_time more)
{
    *sum = (struct gpu_time){sum->all + more.all, sum->watched + more.watched, sum->replayable + more.replayable,
                             sum->untimed + more.untimed};
}

struct kernel_coverage {
    const char *kernel; // mangled
    uint64_t launches, scouted;
    uint64_t scanned; // unchecked launches whose output was scanned for NaNs and infinities
    uint64_t verdicts[VERDICT_COUNT];
    uint64_t sampled;                 // replayed launches of which only some blocks were replayed
    uint64_t blocks, blocks_replayed; // over the replayed launches
    uint64_t words_compared, words_uncompared;
    struct gpu_time time;
    reason_list reasons;         // for the unchecked launches
    reason_list limits;          // what was left open in replayed launches, such as a search that was cut short
    struct digits_table *digits; // NULL unless the run asked for it
};

typedef LIST(struct finding *) finding_list;
typedef LIST(struct kernel_coverage *) coverage_list;

struct results {
    finding_list findings;
    coverage_list kernels;
};
