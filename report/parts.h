// Finds the reports of one job's processes in an output folder, which earlier jobs may have used too.
#pragma once
#include "report/report.h"

// One process's report.
struct part {
    struct report report;
    const char *folder; // empty when it has none; NULL when it had no engine to choose one
};

typedef LIST(struct part) part_list;

// Adds those of the folder and of the folders in it. A report that merges others is left out when any of those is
// there. When `strict`, a file that cannot be read is said, and makes this return false.
bool parts_find(part_list *parts, const char *folder, bool strict);
// Adds one file. Complains and returns false on failure.
bool parts_add_file(part_list *parts, const char *path);
void parts_release(part_list *parts);

// A process that begins now.
struct process describe_process(struct arena *arena, const struct job *job, pid_t pid, struct rank rank);
// Makes the process follow the one whose report it is about to replace.
void inherit_generation(struct process *process, const char *folder);
uint64_t milliseconds_since_1970(void);
