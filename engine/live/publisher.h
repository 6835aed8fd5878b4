// Where one watched process's results go: its folder, its job's registry and the terminal. They are written whenever
// they change, so an engine that is killed or runs out of memory loses none.
#pragma once
#include "engine/job/conclude.h"
#include "engine/live/recorder.h"
#include "engine/session.h"
#include "report/suppressions.h"

// Set the first four, and zero the rest.
struct publisher {
    const struct watched *watched;
    const struct options *options;
    struct session *session;
    const struct table *devices;
    struct suppressions suppressions;
    struct report base; // has the gaps, and the source lines that have been read
    struct process process;
    const char *folder;
    struct recorder *recorder; // NULL until the process has done something
    int entry;                 // in the registry
    uint64_t written_state, writing_time, next_look;
    struct table shown; // findings that have been printed or are suppressed
    size_t findings_shown, gaps_shown;
};

// Returns whether the program can be watched. If not, that is a gap.
bool publisher_open(struct publisher *publisher, const char *option_error);
// Before the first event: takes a folder, and enters the registry. A launcher that only counts GPUs never comes to it.
void publisher_begin(struct publisher *publisher);
void publisher_add_gap(struct publisher *publisher, const char *text);
// Returns when the descriptor can be read. Once a second until then, and once a second over many calls, it prints the
// errors that are new. So a short program's errors come at its end, when their counts are complete.
void publisher_wait(struct publisher *publisher, int descriptor);
// Prints the new findings that are errors, or will be when the host reads their values. True when there were any.
bool publisher_calls_for_halt(struct publisher *publisher);
// Writes report.json as it stands.
void publisher_write_json(struct publisher *publisher, FILE *out);
// After session_finish(). A leader that has not only replaced its program concludes its job. Returns whether
// exitcode= applies to this process.
bool publisher_finish(struct publisher *publisher, bool program_ends);
void publisher_release(struct publisher *publisher);
