// Runs a command under the option digests=, and reads what its processes recorded.
#pragma once
#include "engine/compare/recording.h"

struct recorded_process {
    const char *path;
    const char *suffix; // that tells it from the command's other processes: "", ".2", ".rank3"
    struct recording recording;
};

// A zeroed struct is empty.
struct recorded_run {
    LIST(struct recorded_process) processes;
    LIST(const char *) gaps; // that are no single process's
    bool was_interrupted;
    struct arena arena;
};

// LD_PRELOAD has to be set. The folder is made, and is left to the caller. `wanted` is as WANTED_VARIABLE has it: a run
// that captures shows none of its output. Complains and returns false when the command cannot be started.
bool run_record(struct recorded_run *run, char **command, const char *folder, bool sketches, const char *wanted);
// Complains and returns false on failure.
bool run_add_file(struct recorded_run *run, const char *path, const char *suffix);
// NULL when there is none.
const struct recorded_process *run_process(const struct recorded_run *run, const char *suffix);
void run_release(struct recorded_run *run);

// A new folder for such runs' folders. Complains and returns NULL on failure.
const char *scratch_make(struct arena *arena);
void scratch_remove(const char *folder);
