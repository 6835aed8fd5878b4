// The outputs that an experiment moved.
#pragma once
#include "blame/trial.h"

struct change {
    uint64_t address;
    struct value gpu, reference;
    struct writer writer; // as compiled; its site is NO_SITE when only the experiment stored there
    bool slight;          // the bits differ, but see has_changed()
};

struct changes {
    LIST(struct change) words;
    bool printed;  // the text differs
    bool harmful;  // the cause counts as it is, though no output is known to move
    bool diverted; // the experiment touched other addresses
};

// An integer has changed when it differs. A float has when it moves between finite, infinite and NaN, or by more than
// 0.1% and 4 ulps unless it is zero or subnormal both ways.
bool has_changed(enum type type, uint64_t a, uint64_t b);
// Whether an integer changed, or the GPU stored a NaN or an infinity.
bool changes_class(const struct change *change);

// The format of the kernel's stores if they agree on one, and else TYPE_U32.
enum type usual_format(const struct kernel *kernel);

// Compares an experiment with the scope's own replay. Words that an earlier finding explains are left out, and so are
// those where the GPU did not store what the scope's replay did.
struct changes changes_between(struct trial *trial, const struct scope *scope, const struct replay *experiment);
// Replays the scope under an observer that changes results, and compares.
struct changes changes_observed(struct trial *trial, const struct scope *scope, struct observer *observer);
// Drops the words that fail the test.
void changes_keep(struct changes *changes, bool (*counts)(const struct change *change));
// Makes the words that fail the test slight.
void changes_weigh(struct changes *changes, bool (*counts)(const struct change *change));
// The first word that is not slight, or NULL.
const struct change *changes_first(const struct changes *changes);
bool changes_matter(const struct changes *changes);
void changes_release(struct changes *changes);
