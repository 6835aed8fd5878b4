// Scans around a launch that nothing may wait for, such as one that waits for other ranks. The answer is read at some
// later call. Other streams go on meanwhile, so a value counts only in an array that none of them has been handed.
#pragma once
#include "cupti/scans.h"

struct late_scan;

// What the engine is shown when a late scan has seen something.
struct late_sighting {
    struct known_kernel kernel;
    struct wire_launch message;
    uint8_t parameters[SCOUTED_PARAMETERS_MAX];
};

// Only while the context is idle and current.
bool late_scans_load(const struct known_kernel *kernel, const char *text);
bool late_scans_are_loaded(const struct known_kernel *kernel);
// These bracket the launch. NULL when it cannot be scanned, which late_scan_end() takes too.
struct late_scan *late_scan_begin(const struct scouted_launch *launch, enum watch *watch);
void late_scan_end(struct late_scan *scan, const struct call *call, const struct wire_launch *message, bool launched);

bool late_scans_are_unread(void);
// Reads the answers that have come, up to the first that the engine has to see. The caller frees that. NULL for none.
struct late_sighting *late_scans_read(void);
// Work that is about to be queued may write behind these words; with NULL, anywhere.
void late_scans_meet(CUstream stream, const void *words, size_t size);
// While scans are unread, waits until the deadline for the work that is queued in this stream.
void late_scans_await_stream(CUstream stream);
