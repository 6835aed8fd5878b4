// Names the line that lost an output's digits: the one whose repair brings them back.
#pragma once
#include "blame/digits/digits.h"
#include "blame/judge.h"

struct culprit {
    uint32_t site;                 // NO_SITE for a conversion in an earlier launch, whose trail the output has
    const struct output *output;   // the first of the changes
    double repaired_digits;        // of that output
    bool alone;                    // no other line had to be repaired with it
    const struct witness *witness; // for a cancellation
    struct changes changes;
    const bool *sites; // that were repaired
};

// Whether some output has lost its digits in this launch, and no finding explains it yet.
bool has_suspects(struct trial *trial);
// Calls `report` for each guilty line.
void find_culprits(struct trial *trial, enum loss loss, void (*report)(struct trial *, const struct culprit *));
// Whether the changes are more than a warning's: an integer, a NaN or an infinity.
bool changes_are_grave(const struct changes *changes);
// Replays with the remedy at the culprit's conversions. True when no output beside the culprit's is then left without
// its digits; `fewest` is of the changed ones.
bool try_remedy(struct trial *trial, const struct culprit *culprit, struct remedy remedy, double *fewest);
// Adds the output's digits, and what wider types made of the changes in the replay. Returns the narrowest that helped
// them all, if any.
enum type describe_loss(struct trial *trial, struct finding *finding, const struct culprit *culprit);
// The `follow` of a kind whose findings are such losses.
void follow_lost_digits(struct trial *trial, struct chain *chain);
