// Reports and suppressions that are read from disk, and how a command ends that has made a report.
#pragma once
#include "interpose/options.h"
#include "report/suppressions.h"

// A zeroed struct is empty.
struct loaded {
    struct report report; // of all the parts
    LIST(struct report) parts;
};

// Each path is a report.json, a folder with one, or a folder of such folders. Complains and returns false on failure.
bool reports_load(struct loaded *loaded, char **paths, size_t count, bool always_merge);
void reports_release(struct loaded *loaded);

// Does nothing for an empty path. Returns NULL, or a sentence about the file.
const char *suppressions_load(struct suppressions *suppressions, const char *path);
// Reads a report.json into an empty report. Returns NULL, or why it cannot.
const char *report_load(struct report *report, const char *path);
// A report names its captures from its own folder. This makes them start from here.
void report_locate_captures(struct report *report, const char *folder);
// Writes the reports. Failure becomes one of the report's gaps.
bool report_save(struct report *report, const char *folder);
// The text for the terminal, which names the folder's HTML report unless that is NULL.
void report_print(struct report *report, const char *folder);
// Applies the suppressions, and publishes as `options` say. Returns the command's exit status.
int report_conclude(struct report *report, const struct suppressions *suppressions, const struct options *options);
