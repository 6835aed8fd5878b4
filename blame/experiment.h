// The experiment that names a line: switch sites to a reference meaning, replay, and see whether an output moves.
#pragma once
#include "blame/judge.h"

struct experiment {
    unsigned events;        // the sites that raised one of these are the suspects
    unsigned meanings;      // what they are switched to, unless there is a `run`
    bool in_routines;       // a math function's sites can be suspects
    const bool *candidates; // for each site, whether it may be a suspect; NULL for all
    // What moves when these sites are switched. NULL for changes_with() alone.
    struct changes (*run)(struct trial *trial, const struct experiment *experiment, const bool *switched);
    // Called for each guilty line; and once, with changes that do not matter, when there is none.
    void (*report)(struct trial *trial, const struct occurrence *witness, const struct changes *changes);
};

void investigate(struct trial *trial, const struct experiment *experiment);

// Sites that raised no event are switched as well, so that they do not undo what the suspects now hand them.
// `decisions_moved`, unless NULL, tells whether a comparison or a rounding to an integer came out differently.
struct changes changes_with(struct trial *trial, const struct experiment *experiment, unsigned meanings,
                            const bool *switched, bool *decisions_moved);
// A `run` for meanings that nudge a result: outputs count if a decision moved, and else only as changes_class() says.
struct changes changes_beyond_digits(struct trial *trial, const struct experiment *experiment, const bool *switched);
// The same for code whose authors chose its rounding and tested it so, as in an iteration that takes another way to the
// same answer: only a NaN or an infinity that the GPU stored counts.
struct changes changes_to_specials(struct trial *trial, const struct experiment *experiment, const bool *switched);
