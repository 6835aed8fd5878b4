// Runs a command as the child of `fpwatch run`, which otherwise stands aside: signals reach the command once each.
#pragma once
#include "base/memory.h"
#include "interpose/job.h"

// These set the environment for a command: one more "name=value" in FPWATCH_OPTIONS, which overrides any of its name;
// and the job that it is to join.
void options_add(struct arena *arena, const char *pair);
void share_job(const struct job *job);

// Becomes the command. Returns a shell's status for why it could not, which has been said.
int become_command(char **command);
// Announces the job's errors while the command runs. Returns false when it did not start, with the same in `status`;
// otherwise that is as wait() has it.
bool supervise(char **command, const struct job *job, int *status);
// Dies of the command's signal, or returns its exit status.
int end_like_command(int status);
