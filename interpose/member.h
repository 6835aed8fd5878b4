// This process as a member of its job: where its command was typed, and whether it has a terminal to speak to.
#pragma once
#include "interpose/job.h"

// Before main(): joins the job in the environment, or founds one.
void member_join(void);
// As setenv(), before main().
void set_variable(const char *name, const char *value);
// For a forked child.
void member_forget_terminal(void);

const struct job *member_job(void);
bool member_leads(void);
// Where relative paths in the options start.
const char *member_start_folder(void);
// The standard error that the command was given, or -1 when this process leaves the talking to the leader.
int member_terminal(void);
// Tells the leader what no engine can. The gap may be empty. False when the leader will not learn of it.
bool member_leave_note(const char *gap);
// The first process of a rank leaves a note as it ends, so that a rank with no kernels is not taken for a lost one.
bool member_heads_rank(void);
// For a leader that has no engine to do it.
void member_remove_note(void);
