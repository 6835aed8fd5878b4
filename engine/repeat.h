// Runs a recorded launch again on a GPU. A process of its own does it, since the kernel may fault or never end.
#pragma once
#include "capture/file.h"
#include "event/snapshot_parts.h"

// The same launch, with the other GPU as its device and that GPU's results in its snapshot.
struct repetition {
    struct record record;
    struct capture_reader *reader;
    struct image file;
    char problem[256];
};

// Returns NULL, or why there is no result. Release the repetition either way.
const char *repeat_launch(const struct launch *launch, struct snapshot *snapshot, unsigned ordinal,
                          struct repetition *repetition);
void repetition_release(struct repetition *repetition);

struct difference {
    uint64_t words;              // of 32 bits
    uint64_t address;            // of the first
    uint32_t recorded, repeated; // its values
    bool printed;
};

struct difference repetition_compare(const struct repetition *repetition, const struct snapshot *recorded);
