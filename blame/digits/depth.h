// A second, deeper look, for a launch in which more cancels than 100 bits can tell. Each result is computed again in
// DEEP_BITS, and once more for each drift, since a drift cancels as much as the value does.
#pragma once
#include "blame/digits/precise.h"

struct depth;

// It lasts for so many operations. Later ones keep their 100 bits.
struct depth *depth_create(uint64_t operations);
void depth_free(struct depth *depth);

// Corrects the operation's value and doubt, and gives it drifts. `function` is NULL for the instruction's own meaning,
// and both are NULL for a conversion. `serial` is the one that its result will have.
void deepen(struct depth *depth, const struct instruction *instruction, const struct exact_function *function,
            uint32_t serial, struct precise_step *operation);
