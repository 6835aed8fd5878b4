// The temporary folder in which a job's engines leave their reports for its leader (interpose/job.h).
#pragma once
#include "report/parts.h"

// The gap in a report that is written while the program runs.
static const char UNFINISHED[] =
    "a process was still running when its report was last written, or its engine was killed";

// Takes the output folder, which must exist, for the process and empties it. When it is another process's, or the
// user's files are in the way, takes one inside it. Returns which.
const char *registry_claim(struct arena *arena, const struct job *job, const char *folder, const char *program,
                           struct process *process);
// Enters a process whose reports go to `folder`, or with "" nowhere. The leader waits for it until registry_leave(), or
// until this program ends. Returns what to give to that, which is -1 on failure.
int registry_enter(const struct job *job, const struct process *process, const char *folder);
void registry_leave(int entry);
// Replaces the report of the process. False when the leader will not see it.
bool registry_deposit(const struct job *job, const struct process *process, struct report *report);

// What the terminal has shown: a finding, or with NULL a process's last line.
void registry_mark_shown(const struct job *job, const struct process *process, const struct entry *entry);
bool registry_was_shown(const struct job *job, const struct process *process, const struct entry *entry);

// Whether any other process has entered, or has left a note.
bool registry_has_others(const struct job *job, const struct process *process);
bool registry_has_engine_of(const struct job *job, pid_t process);
// The members so far, in the order in which they began; those whose reports have not changed since `*since` are left
// out, and that is moved on.
part_list registry_read(const struct job *job, uint64_t *since);
// Waits for the engines whose programs have ended. The job then names a registry that no engine can find.
void registry_close(struct job *job);
void registry_remove(const struct job *job);
