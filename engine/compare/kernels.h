// What an engine that records digests does with a kernel's code.
#pragma once
#include "engine/compare/recording.h"
#include "event/snapshot.h"

struct kernel_reader;

struct kernel_reader *kernels_create(void);
void kernels_free(struct kernel_reader *reader);
void kernels_unload(struct kernel_reader *reader, uint64_t module_id);
// If the code can be read, fills in the site's code and atomics, and the board's format and variables.
void kernels_describe(struct kernel_reader *reader, const struct launch *launch, struct launch_site *site,
                      struct digest_board *board);
// Replays a held launch, lets it run, and writes the capture.
void kernels_capture(struct kernel_reader *reader, const struct launch *launch, struct snapshot *snapshot, FILE *file);
