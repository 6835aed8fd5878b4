// Whether a run was looked at. Only a run with no gap is clean.
#pragma once
#include "report/report.h"

enum run_outcome { OUTCOME_CLEAN, OUTCOME_INCOMPLETE, OUTCOME_FINDINGS };
static const char *const outcome_names[] = {"clean", "incomplete", "findings"};

// The first is what a process met. The others follow from the whole report, so a merge may close them.
enum gap_cause { GAP_PROCESS, GAP_RANK, GAP_KERNEL, GAP_NOTHING };
static const char *const gap_cause_names[] = {"process", "rank", "kernel", "nothing"};

struct gap {
    enum gap_cause cause;
    const char *text;
};

// It lives in the arena.
struct judgement {
    enum run_outcome outcome;
    bool has_errors;
    LIST(struct gap) gaps; // in the order of their causes
};

struct judgement report_judge(struct arena *arena, const struct report *report);
// Whether exitcode= applies. With `one_of_many`, having checked nothing is no gap.
bool report_fails(const struct report *report, bool one_of_many);
// Copies the text, unless the report has it.
void report_add_gap(struct report *report, const char *text);
// "the first gap (and 2 more gaps)".
const char *gap_words(struct arena *arena, const struct judgement *judgement);
// The outcome and the coverage: "1 error. 1 launch: 1 replayed, 0 only screened for special values, 0 unchecked."
const char *summary_words(struct arena *arena, const struct report *report);
// The reason that most unchecked launches had, or NULL.
const char *unchecked_words(struct arena *arena, const struct report *report);
// Coverage by GPU time, as sentences; NULL when no launch was timed.
const char *gpu_time_words(struct arena *arena, const struct report *report);
// "99.4%". It is rounded down, so that only the whole is 100%.
const char *share_words(struct arena *arena, uint64_t part, uint64_t whole);
const char *duration_words(struct arena *arena, uint64_t nanoseconds);
