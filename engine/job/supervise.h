// Runs a command as the child of `fpwatch run`, which otherwise stands aside: signals reach the command once each.
#pragma once
#include "interpose/job.h"

// Becomes the command. Returns a shell's status for why it could not, which has been said.
int become_command(char **command);
// Announces the job's errors while the command runs. Returns false when it did not start, with the same in `status`;
// otherwise that is as wait() has it.
bool supervise(char **command, const struct job *job, int *status);
// Dies of the command's signal, or returns its exit status.
int end_like_command(int status);
