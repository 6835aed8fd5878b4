// One command, one verdict: the end of a job, which its leader sees to.
#pragma once
#include "engine/job/registry.h"
#include "interpose/options.h"

// A watched process, as the library names it to `fpwatch engine` and `fpwatch conclude`.
struct watched {
    pid_t pid;
    const char *program;
    struct job job;
    bool speaks; // standard error is the command's own, and not some test's capture
};

// Reads the arguments, goes to where the command was typed, and lets go of all that belongs to the program. False when
// the library did not start this process.
bool watched_read(struct watched *watched, int argc, char **argv);

// Prints the errors and gaps that members have come to have since `*since`.
void job_announce(const struct job *job, uint64_t *since);
// Gathers the members' reports, writes the command's, prints one summary and removes the registry. The report is also
// left for `outer`, unless that is NULL. Returns whether exitcode= applies.
bool job_conclude(const struct watched *leader, const struct options *options, const struct job *outer);
