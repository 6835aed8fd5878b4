// Holds the two sides of a launch against each other: what they stored, what they were given, and where they part.
#pragma once
#include "engine/compare/align.h"
#include "engine/compare/side.h"

// From here on, so many bytes of the two runs' memory stand for each other.
struct landmark {
    uint64_t at[RUNS], size;
};

// Set the sides, which both have replays, and add landmarks. It is all in the first side's order.
struct both_sides {
    struct run_side *sides[RUNS];
    LIST(struct landmark) landmarks;

    // compare_stores() sets these.
    uint64_t compared_bytes;
    bool is_lopsided;     // one side stored where the other did not, or where nothing stands for it
    uint64_t first[RUNS]; // the first element that the GPUs left different; or 0
    struct writer writers[RUNS];
    struct value values[RUNS];
    bool replays_agree;           // on that element
    uint64_t elements, differing; // of its array, that both replays stored
    double gap;                   // over those, as a share of their norm; a NaN for integers
};

// For two launches of one kernel, whose pointers stand for each other.
void add_pointers_as_landmarks(struct both_sides *both);
// 0 when nothing stands for the address.
uint64_t translate(const struct both_sides *both, uint64_t address);
// `type` is that of the elements; with TYPE_NONE, the stores tell.
void compare_stores(struct both_sides *both, enum type type);

// experiments.c: for two launches of one kernel, the first is replayed with some of the second's inputs.
bool arguments_matter(const struct both_sides *both);
// Returns an address at which the first side loads other bytes, if those change what it stores; or else 0.
uint64_t memory_that_matters(const struct both_sides *both);
// The first site that reads the address, or NO_SITE.
uint32_t reader_of(struct run_side *side, uint64_t address);

// parting.c: this follows the blocks that stored the first differing element.
struct parting {
    struct writer where; // its site is NO_SITE when this side has no such step, or it was not found
    struct value result;
    uint64_t sources[MAX_SOURCES];
};

// On each side, the first operation on the way to that element whose result the other side never has.
void find_parting(const struct both_sides *both, struct parting partings[RUNS]);
