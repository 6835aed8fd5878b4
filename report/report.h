// Turns results into what people and scripts read. Every format is written to a stream; failures show in ferror().
#pragma once
#include "blame/finding.h"
#include "interpose/job.h"
#include "report/sources.h"

#define FPWATCH_VERSION "0.1.0"

enum { TERMINAL_FINDINGS_MAX = 50 };

// A watched process, and the GPUs that it launched on.
struct process {
    const char *host; // NULL when unknown
    struct rank rank;
    const struct device *devices;
    size_t device_count;
    // These tell one job's reports from another's, and are 0 when unknown.
    pid_t pid;
    uint64_t id, job;
    uint64_t started, ended; // in milliseconds since 1970
    uint64_t generation;     // how many reports its folder has held before
};

// That a process had a finding, and on which GPU it first did.
struct sighting {
    size_t process;
    const struct device *device; // NULL when unknown
    uint64_t count;
};

struct entry {
    const struct finding *finding;
    const char *capture;             // the file that shows it again, or NULL
    uint64_t id;                     // see report_identify()
    uint64_t nameless_id;            // the id that it has in a run that learns no names; 0 when that is the same
    bool announced;                  // the terminal has shown it already
    LIST(struct sighting) sightings; // only in a merged report
};

enum { CURVE_POINTS_MAX = 224 };

// What `fpwatch compare` looked at. It counts launches, and the transfers outside operators.
struct compared_runs {
    const char *names[2];
    uint64_t compared;
    uint64_t tolerated, unsettled; // among those: they differ a little; they have no digest, or one that is in doubt
    uint64_t alone[2];
    double tolerance; // 0 without one
    size_t point_count;
    struct gap_point {
        uint64_t launch;
        double gap; // the largest since the point before
    } points[CURVE_POINTS_MAX];
};

enum expected_ranks { RANKS_NONE, RANKS_OF_HOST, RANKS_ALL };

// A zeroed struct is an empty report. What it points to is the caller's, unless it is in `arena`.
struct report {
    const char *program;
    LIST(struct entry) entries;
    LIST(const struct kernel_coverage *) kernels;
    LIST(struct process) processes;
    LIST(const char *) gaps;              // that its processes met
    enum expected_ranks ranks;            // of its processes' launchers
    uint64_t suppressed;                  // errors and warnings
    const struct compared_runs *compared; // or NULL
    struct sources sources;
    struct arena arena;
};

struct totals {
    uint64_t findings[SEVERITY_ERROR + 1];
    uint64_t launches, scouted, scanned, replayed, verdicts[VERDICT_COUNT];
    uint64_t sampled, words_compared, words_uncompared;
    struct gpu_time time;
};

// Takes every finding that stands on its own, and every kernel.
void report_add(struct report *report, const struct results *results);
// Gives each entry without one an id that survives edits elsewhere in the source, and another run, build or machine.
void report_identify(struct report *report);
// A step of a chain as the finding that it would be on its own, and its id.
struct finding link_finding(const struct link *link);
uint64_t link_id(struct sources *sources, const struct link *link);
uint64_t link_nameless_id(struct sources *sources, const struct link *link);
// Puts errors first, then warnings, then notes. Among those, what fewer processes had is first, and then the earliest.
void report_rank(struct report *report);
struct totals report_totals(const struct report *report);
void report_release(struct report *report);

// For the terminal: the errors and warnings that were not announced, and the coverage line, which names the HTML report
// unless that is NULL. These two use colour where the stream and the environment allow it.
void report_write_terminal(struct report *report, FILE *out, const char *html_path);
void report_announce(struct report *report, const struct entry *entry, FILE *out);
// The errors and warnings, and the coverage of each kernel.
void report_write_text(struct report *report, FILE *out);
void report_write_html(struct report *report, FILE *out);
void report_write_json(struct report *report, FILE *out);
void report_write_sarif(struct report *report, FILE *out);

// Reads what report_write_json() wrote into an empty report. Returns NULL, or why it cannot.
const char *report_read_json(struct report *report, const char *text, size_t size);
// Adds the reports of other processes to an empty one. Findings with one id, and kernels with one name, become one.
// The parts must outlive it.
void report_merge(struct report *merged, struct report *parts, size_t part_count);
