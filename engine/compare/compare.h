// `fpwatch compare`: records or reads two runs, finds their first difference, and explains it.
#pragma once
#include "interpose/options.h"

struct compare_request {
    char **files;
    size_t file_count;
    char **commands[2]; // each ends with NULL. With the files, there are two runs; or more, if all are files
    bool has_tolerance;
    double tolerance;              // 0: as the types have it
    const struct options *options; // for its `out`
};

// Writes the reports. Returns 0 when the runs agree, 1 when they differ, and 2 when it could not tell.
int compare_runs(const struct compare_request *request);
