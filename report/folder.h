// The output folder. fpwatch replaces only files that it wrote, and what it makes is private to its owner.
#pragma once
#include "report/report.h"

// Replaces %p, %r, %h and %%. NULL for any other use of %.
const char *folder_name(struct arena *arena, const char *pattern, pid_t pid, struct rank rank);
// Where a process's reports go: `out` as folder_name() has it, or the default when that is empty. In a job of several
// ranks, a name that does not tell them apart gets the rank.
const char *folder_of_process(struct arena *arena, const char *out, const char *program, pid_t pid, struct rank rank);
// Where they go when that folder is taken.
const char *folder_inside(struct arena *arena, const char *folder, const char *program, pid_t pid);
// Whether fpwatch chose this name for a folder.
bool folder_is_named_by_fpwatch(const char *name);

// Makes the folder and its parents. Returns NULL, or why nothing can be written there.
const char *folder_make(const char *folder);
// The name of a file in the way of fpwatch's own, which it did not write; or NULL.
const char *folder_foreign_file(struct arena *arena, const char *folder);
// Keeps other commands out of one folder, until the next call or the end of this process. False when one is using it.
bool folder_lock(const char *folder);
void folder_unlock(void);
// Moves fpwatch's reports and captures to another folder, or with NULL removes them.
void folder_empty(const char *folder, const char *to);

// A new file. Sets errno and returns NULL on failure.
FILE *folder_create_file(const char *folder, const char *name);
// Closes such a file, which may be NULL. Returns NULL, or a sentence about why it was not written in full.
const char *folder_close_file(struct arena *arena, FILE *file, const char *folder, const char *name);
// These replace their files in one step, and return the same.
const char *folder_write_json(const char *folder, const char *name, struct report *report);
const char *folder_write_reports(const char *folder, struct report *report);
